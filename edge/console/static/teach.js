// Teaching a variety or a grade: by touching fruit, from photos, or from the next fruit on the belt.
import { get, send, useAction, useLoad, usePages } from "./asking.js";
import { Button, Choices, Field, Form, More, Options, Output, Question, Tile, go, html } from "./page.js";
import { useState } from "./vendor/hooks.js";
import { t } from "./words.js";

const ADVISED = 5, NEXT_FRUIT = 50;
// No name has a slash.
const VARIETY_ONLY = "/variety", OWN_NAME = "/own";

export function Teach({ status }) {
  const [lot] = useState(status.lot.id), choices = useLoad(() => get("/api/choices"), []), action = useAction();
  const lengths = useLoad(() => get(`/api/lots/${lot}/review`), []);
  const pages = usePages((from) => get(`/api/lots/${lot}/fruit?kind=any${from}`), []);
  const [variety, setVariety] = useState(status.declared ?? ""), [kind, setKind] = useState(VARIETY_ONLY);
  const [ownName, setOwnName] = useState(""), [countsAs, setCountsAs] = useState(), [asking, setAsking] = useState(false);
  const [touched, setTouched] = useState([]), [photos, setPhotos] = useState([]), count = touched.length + photos.length;
  const { varieties = [], grades = [], own_grades: own = [] } = choices.data ?? {};
  const { unsure, reject, passed } = lengths.data ?? {};

  function lesson() {
    if (!variety.trim()) throw new Error(t("Give the variety's name."));
    if (kind !== OWN_NAME) return { variety, grade: kind };
    if (!ownName.trim() || !countsAs) throw new Error(t("Give your grade's name, and choose what it counts as."));
    return { variety, grade: ownName, counts_as: countsAs };
  }
  const teach = () => action.run(t("Learning…"), async () => {
    const form = new FormData(), fields = kind === VARIETY_ONLY ? { name: lesson().variety } : lesson();
    for (const [name, value] of Object.entries(fields)) form.append(name, value);
    for (const id of touched) form.append("fruit", id);
    for (const photo of photos) form.append("photos", photo);
    const taught = await send("POST", kind === VARIETY_ONLY ? "/api/varieties" : "/api/lessons", form);
    if (kind !== VARIETY_ONLY) return action.isShown() && go("lessons");
    setTouched([]);
    setPhotos([]);
    return `✓ ${t("{name} now has {photos} pictures, and counts from the next fruit on.", taught)}`;
  });
  const teachNext = () => action.run(t("Saving…"), async () => {
    await send("POST", "/api/lessons/next", { ...lesson(), count: NEXT_FRUIT });
    if (action.isShown()) go("lessons");
  });
  const toggle = (id) => setTouched((ids) => (ids.includes(id) ? ids.filter((other) => other !== id) : [...ids, id]));
  // Nothing may move under a finger as it loads.
  if (!choices.data) return html`<section id="teach"><${Output} loading=${[choices]} /></section>`;
  const titles = { [VARIETY_ONLY]: t("Variety only"), [OWN_NAME]: t("Own name…") };
  return html`
    <${Form} id="teach">
      <div class="row">
        <${Field} label=${t("Variety")} name="name" maxlength="60" list="varieties" value=${variety} onInput=${(event) => setVariety(event.target.value)} />
        <${Options} id="varieties" names=${varieties} />
        <${Choices} names=${[VARIETY_ONLY, ...grades, ...own, OWN_NAME]} chosen=${kind} choose=${setKind} title=${(name) => titles[name] ?? t(name)} />
      </div>
      ${kind === OWN_NAME && html`
        <div class="row">
          <${Field} label=${t("Your grade's name")} maxlength="40" value=${ownName} onInput=${(event) => setOwnName(event.target.value)} />
          <${Choices} names=${grades} chosen=${countsAs} choose=${setCountsAs} title=${(name) => t("counts as {grade}", { grade: t(name) })} />
        </div>`}
      <h2>${kind === VARIETY_ONLY ? t("Touch about five fruit of this variety") : t("Touch fruit of this grade. About 40 good and 10 bad are advised.")}</h2>
      <div class="tiles">
        ${pages.items?.map((one) => html`<${Tile} key=${one.id} fruit=${one} aria-pressed=${touched.includes(one.id)} onClick=${() => toggle(one.id)} />`)}
      </div>
      ${unsure && html`<${More} pages=${pages} total=${unsure.pictured + reject.pictured + passed.pictured} />`}
      <div class="foot">
        <${Output} of=${action} loading=${[choices, pages]} />
        <div class="row">
          <${Button} class="main" disabled=${!count} onClick=${count < ADVISED ? () => setAsking(true) : teach}>${t("Teach from {count}", { count })}<//>
          ${kind !== VARIETY_ONLY && html`<${Button} onClick=${teachNext}>${t("Teach from the next {count} fruit", { count: NEXT_FRUIT })}<//>`}
          <label class="button">${t("Add photos")}
            <input name="photos" type="file" accept="image/*,.heic" multiple
              onChange=${({ target }) => (setPhotos([...photos, ...target.files]), (target.value = ""))} />
          </label>
          <a class="button" href="#lessons">${t("Lessons")}</a>
          <p>${[variety, kind === OWN_NAME ? ownName : titles[kind] ?? t(kind)].filter(Boolean).join(", ")}</p>
        </div>
      </div>
      ${asking && html`
        <${Question} yes=${t("Teach anyway")} onYes=${teach} onNo=${() => setAsking(false)}>
          <p>${t("So few fruit teach little, and may mislead. At least {count} different ones are advised.", { count: ADVISED })}</p>
        <//>`}
    <//>`;
}
