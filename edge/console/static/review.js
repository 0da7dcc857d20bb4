// Going through a lot's fruit, and correcting it.
import { get, send, useAction, useLoad, usePages } from "./asking.js";
import { Button, Choices, More, Output, Tile, go, html, pictureOf, reasonOf } from "./page.js";
import { useState } from "./vendor/hooks.js";
import { number, percent, t } from "./words.js";

const LISTS = new Map(Object.entries({ unsure: t("Recheck"), reject: t("Rejects"), passed: t("Passed"), corrected: t("Corrected") }));

export function Review({ status, id, list: asked }) {
  const [lot] = useState(id ?? status.lot.id), list = LISTS.has(asked) ? asked : "unsure";
  const lengths = useLoad(() => get(`/api/lots/${lot}/review`), []);
  const pages = usePages((from) => get(`/api/lots/${lot}/fruit?kind=${list}${from}`), []);
  const { fruit = 0, pictured = 0 } = lengths.data?.[list] ?? {};
  sessionStorage.review = `#review/${lot}/${list}`;
  return html`
    <section id="review">
      <${Choices} names=${[...LISTS.keys()]} chosen=${list} choose=${(other) => go(`review/${lot}/${other}`)} title=${(name) => LISTS.get(name)} />
      ${lengths.data && html`
        <h2>
          ${t("Lot {lot} has {count} such fruit.", { lot, count: number(fruit) })}${" "}
          ${fruit > pictured && t("Of {count} no picture is kept.", { count: number(fruit - pictured) })}${" "}
          ${pictured > 0 && t("Touch one to say what it was.")}
        </h2>`}
      <div class="tiles">
        ${pages.items?.map((one) => html`<${Tile} key=${one.id} fruit=${one} onClick=${() => go(`fruit/${one.id}/${list}`)} />`)}
      </div>
      ${pictured > 0 && html`<${More} pages=${pages} total=${pictured} />`}
      <${Output} loading=${[lengths, pages]} />
    </section>`;
}

const described = (fruit) => [
  `${fruit.variety} ${percent(fruit.confidence)}`, `${t(fruit.grade)} ${percent(fruit.grade_confidence)}`,
  fruit.ripeness, fruit.damage, fruit.diameter_mm && `${number(fruit.diameter_mm, 1)} mm`,
  fruit.size && t("size {size}", fruit), fruit.weight_g && `${number(fruit.weight_g)} g`,
  fruit.blemish_share !== null && t("{share} blemished", { share: percent(fruit.blemish_share, 1) }),
  !fruit.reason.endsWith("%") && reasonOf(fruit),
].filter(Boolean).join(" · ");

function Answers({ fruit: loaded, choices, list }) {
  const [{ correction, unanswered }, setFruit] = useState(loaded), [note, setNote] = useState(""), path = `/api/fruit/${loaded.id}`;
  const action = useAction({ queue: true, about: t("Fruit {id} was not corrected.", loaded) }), writing = useAction();
  const correct = (label) => action.run(t("Saving…"), async () => {
    const saved = await send("POST", `${path}/correction`, label), as = t(Object.values(label)[0]);
    setFruit(saved);
    setNote("");
    const kept = saved.has_picture ? t("The first decision stays on record.") : t("Without a picture it teaches nothing.");
    return `✓ ${t("Saved as {name}.", { name: as })} ${kept}`;
  });
  const withdraw = () => action.run(t("Saving…"), async () => {
    setFruit(await send("DELETE", `${path}/correction`));
    setNote("");
    return `✓ ${t("The correction is withdrawn.")}`;
  });
  const write = () => writing.run(t("Writing…"), async () => {
    // A note has to tell of the last correction, even one that is made while it is written.
    let correcting, written;
    while (correcting !== action.lastTurn()) {
      await (correcting = action.lastTurn());
      written = await send("POST", `${path}/note`);
    }
    const { text, verdict, by, why_template: isTemplate } = written;
    setNote([text, !isTemplate && t("(Worded by {by}.)", { by }), verdict && t("The arbiter said: “{reasoning}”", verdict)].filter(Boolean).join(" "));
  });
  const varieties = new Set([loaded.variety, correction.variety ?? loaded.variety, ...choices.varieties]);
  const { place } = loaded, step = (to) => go(`fruit/${to}/${list}`), wanted = (label) => (unanswered.includes(label) ? "asked" : "");
  return html`
    <div>
      ${loaded.has_picture
        ? html`
          <div class="pair">
            <img src=${pictureOf(loaded.id)} alt=${t("The fruit")} /><img src=${pictureOf(loaded.id, true)} alt=${t("With its heat map")} />
          </div>
          <small>${t("Violet is what was measured as a blemish, and where the model looked.")}</small>`
        : html`<p>${t("No picture of fruit {id} is kept.", loaded)}</p>`}
      <p id="note">${note}</p>
      <${Output} of=${writing} />
    </div>
    <div>
      <h2>${t("Fruit {id} went to {outlet}", { id: loaded.id, outlet: t(loaded.outlet) })}
        ${place && html` <small id="place">${t("{number} of {of}", place)}</small>`}</h2>
      <p id="decided">${described(loaded)}</p>
      <label class=${wanted("variety")}>${t("Its true variety")}
        <select value=${correction.variety ?? ""} onChange=${(event) => correct({ variety: event.target.value })}>
          <option value="" disabled>${t("Choose…")}</option>${[...varieties].map((name) => html`<option>${name}</option>`)}
        </select>
      </label>
      <span class=${wanted("grade")}>${t("Its true grade")}</span>
      <${Choices} names=${[...choices.grades, ...choices.own_grades]} chosen=${correction.grade} choose=${(grade) => correct({ grade })} />
      <div class="row">
        <${Button} disabled=${!place?.previous} onClick=${() => step(place.previous)}>${t("Previous")}<//>
        <${Button} id="next" disabled=${!place?.next} onClick=${() => step(place.next)}>${t("Next fruit")}<//>
        <${Button} onClick=${write}>${t("Write a note")}<//>
      </div>
      <div class="row">
        <${Output} of=${action} />
        ${Object.keys(correction).length > 0 && html`<${Button} class="fixed" onClick=${withdraw}>${t("Withdraw")}<//>`}
      </div>
    </div>`;
}

export function Fruit({ id, list: asked }) {
  const list = LISTS.has(asked) ? asked : undefined;
  const loaded = useLoad(() => Promise.all([get(`/api/fruit/${id}${list ? `?kind=${list}` : ""}`), get("/api/choices")]), []);
  if (!loaded.data) return html`<section id="fruit"><${Output} loading=${[loaded]} /></section>`;
  const [fruit, choices] = loaded.data;
  sessionStorage.review = `#review/${fruit.lot}/${list ?? "unsure"}`;
  return html`<section id="fruit" class="halves"><${Answers} fruit=${fruit} choices=${choices} list=${list} /></section>`;
}
