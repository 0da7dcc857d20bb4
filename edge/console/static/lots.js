// Changing lot, calibrating size, and reports.
import { $, act, choices, element, get, lotTitle, post, request } from "./page.js";

export async function newLot(screen) {
  const [{ lot }, { recipes, varieties }] = await Promise.all([get("/api/status"), get("/api/choices")]);
  // The last lot's grower is not offered: a wrong name is worse than none.
  screen.reset();
  $("datalist", screen).replaceChildren(...varieties.map((name) => new Option(name)));
  choices($(".choices", screen), recipes, lot.recipe);
  screen.onsubmit = () => act(screen, "Opening…", async () => {
    const recipe = $(".choices [aria-pressed=true]", screen).textContent;
    await post("/api/lots", { ...Object.fromEntries(new FormData(screen)), recipe });
    location.assign("#watch");
  });
}

function millimetres(input) {
  const typed = input.value.trim();
  if (typed && !/^\d+([.,]\d{1,2})?$/.test(typed)) {
    throw new Error(`"${typed}" is not a number of millimetres, such as 70 or 67.5.`);
  }
  return typed ? Number(typed.replace(",", ".")) : null;
}

const described = (scale) => `${scale.ball_mm} mm is ${scale.ball_px} pixels.`;

export async function size(screen) {
  const { scale } = await get("/api/choices"), { ball_mm, height_mm } = screen.elements;
  [ball_mm.value, height_mm.value] = [scale?.ball_mm ?? "", scale?.height_mm ?? ""];
  screen.onsubmit = () => act(screen, "Looking for the ball, for up to 15 s…", async () => {
    const ball = { ball_mm: millimetres(ball_mm), height_mm: millimetres(height_mm) };
    return `✓ Calibrated: ${described(await post("/api/size", ball))}`;
  });
  return scale ? `Since ${scale.calibrated_utc.slice(0, 10)}, ${described(scale)}` : "Size is not calibrated.";
}

export async function reports(screen) {
  const rows = (await get("/api/lots")).map((lot) => {
    const opened = new Date(lot.opened_utc).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
    const fruit = `${lot.fruit.toLocaleString("en")} ${lot.simulated ? "simulated " : ""}fruit`;
    const about = element("small", {}, [opened, fruit, lot.recipe, lot.final ? "closed" : lot.closed_utc ? "closed, not yet final" : "open"].join(" · "));
    const link = (to, text) => element("a", { className: "button", href: `#${to}/${lot.id}` }, text);
    const title = element("p", {}, element("b", {}, lotTitle(lot)), about);
    return element("div", {}, title, link("review", "Review"), link("report", "Report"));
  });
  $(".list", screen).replaceChildren(...rows);
}

export async function report(screen, lot) {
  const frame = $("iframe", screen), path = `/api/lots/${lot}/report`;
  frame.srcdoc = "";
  $("a", screen).href = `${path}?format=csv`;
  $("#print").onclick = () => frame.contentWindow.print();
  frame.onload = () => {
    const root = frame.contentDocument.documentElement, zoom = frame.clientWidth / 850;
    root.append(element("style", {}, `@media screen { body { zoom: ${zoom} } }`));
  };
  frame.srcdoc = await (await request(path)).text();
}
