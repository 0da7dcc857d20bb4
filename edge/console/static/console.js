// Shows the screen that the address names, such as #fruit/12.
import { fruit, review, teach } from "./fruit.js";
import { offerKeyboard } from "./keyboard.js";
import { newLot, report, reports, size } from "./lots.js";
import { $, act } from "./page.js";
import { watch } from "./watch.js";

const SCREENS = new Map(Object.entries({ "new-lot": newLot, review, fruit, teach, size, reports, report }));

async function show() {
  const [wanted, number] = location.hash.slice(1).split("/");
  const name = SCREENS.has(wanted) ? wanted : "watch", screen = $(`#${name}`);
  for (const other of $("main").children) other.hidden = other !== screen;
  for (const link of $("nav").children) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  if (name === "watch") return;
  // Until it is filled in, it still shows the last fruit or lot, and a touch would go to that.
  [screen.inert, screen.ariaBusy] = [true, false];
  screen.inert = !(await act(screen, "Loading…", () => SCREENS.get(name)(screen, parseInt(number) || undefined)));
}

addEventListener("submit", (event) => event.preventDefault());
addEventListener("hashchange", show);
// Touching the open screen's own button loads it afresh.
$("nav").addEventListener("click", ({ target }) => target.hash === location.hash && show());
offerKeyboard();
show();
watch();
