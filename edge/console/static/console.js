// Shows the screen that the address names, such as #fruit/12, between the header and the buttons.
import { get, lateFaults, send, useAction, useLoad } from "./asking.js";
import { Keyboard } from "./keyboard.js";
import { Lessons } from "./lessons.js";
import { EditLot, NewLot } from "./lots.js";
import { Button, Choices, Output, html } from "./page.js";
import { Recipe } from "./recipe.js";
import { Report, Reports, Totals } from "./reports.js";
import { Fruit, Review } from "./review.js";
import { SetUp } from "./setup.js";
import { Size } from "./size.js";
import { Teach } from "./teach.js";
import { useEffect, useState } from "./vendor/hooks.js";
import { render } from "./vendor/preact.js";
import { Header, Watch, patiently } from "./watch.js";
import { chooseLanguage, language, languages, pageSettings, t } from "./words.js";

const STATUS_EVERY_MS = 500;
// Each screen, and the button that it belongs to.
const SCREENS = new Map(Object.entries({
  watch: [Watch, "watch"], "new-lot": [NewLot, "new-lot"], review: [Review, "review"], fruit: [Fruit, "review"],
  teach: [Teach, "teach"], lessons: [Lessons, "teach"], recipe: [Recipe, "recipe"], size: [Size, "size"],
  reports: [Reports, "reports"], report: [Report, "reports"], totals: [Totals, "reports"], lot: [EditLot, "reports"],
  more: [More, "more"], "set-up": [SetUp, "more"],
}));
const BUTTONS = {
  watch: t("Line"), "new-lot": t("New lot"), review: t("Review"), teach: t("Teach"),
  recipe: t("Recipe"), size: t("Size"), reports: t("Reports"), more: t("More"),
};

function More() {
  const action = useAction(), nameOf = (tag) => new Intl.DisplayNames(tag, { type: "language" }).of(tag);
  const signOut = () => action.run("", () => send("POST", "/sign-out").then(() => location.assign("/")));
  return html`
    <section id="more">
      <div class="row"><a class="button" href="#set-up">${t("Set-up")}</a></div>
      <h2>${t("Language")}</h2>
      <${Choices} names=${languages} chosen=${language} choose=${chooseLanguage} title=${nameOf} />
      ${language !== "en" && html`<small>${t("These words are model-translated.")}</small>`}
      ${pageSettings.signs_in && html`<div class="row"><${Button} onClick=${signOut}>${t("Sign out")}<//></div>`}
      <${Output} of=${action} />
    </section>`;
}

function Console() {
  const [[address, visit], setAddress] = useState([location.hash, 0]), [faults, setFaults] = useState([]);
  const status = useLoad(() => get("/api/status", patiently()), [], STATUS_EVERY_MS);
  const show = () => setAddress(([, earlier]) => [location.hash, earlier + 1]);
  useEffect(() => {
    addEventListener("hashchange", show);
    lateFaults.addEventListener("fault", ({ detail }) => setFaults((earlier) => [...earlier, detail]));
    show();
  }, []);
  const [name, id, list] = address.slice(1).split("/"), [Screen, button] = SCREENS.get(name) ?? SCREENS.get("watch");
  // The lot that is being reviewed stays so until another screen is chosen.
  const hrefOf = (to) => (to === "review" && button === "review" ? sessionStorage.review ?? "#review" : `#${to}`);
  return html`
    <${Header} status=${status.latest} lost=${status.fault} />
    ${faults.length > 0 && html`
      <div id="late" class="row fault" role="alert">
        <p>⚠ ${faults.join(" ")}</p><${Button} onClick=${() => setFaults([])}>${t("Dismiss")}<//>
      </div>`}
    <main class=${status.fault ? "lost" : ""}>
      ${visit > 0 && (status.latest || Screen === Watch || Screen === More
        ? html`<${Screen} key=${visit} status=${status.latest} id=${parseInt(id) || undefined} list=${list} />`
        : html`<section><${Output} loading=${[status]} /></section>`)}
    </main>
    <nav>
      ${Object.entries(BUTTONS).map(([to, title]) => html`
        <a href=${hrefOf(to)} aria-current=${to === button ? "page" : undefined}
          onClick=${(event) => event.target.hash === location.hash && show()}>${title}</a>`)}
    </nav>
    <${Keyboard} />`;
}

render(html`<${Console} />`, document.body);
