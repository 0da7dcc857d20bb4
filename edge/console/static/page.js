// The parts that screens are made of. All that comes from the grader or a user goes in as text.
import { useEffect, useRef } from "./vendor/hooks.js";
import htm from "./vendor/htm.js";
import { h } from "./vendor/preact.js";
import { number, said, t } from "./words.js";

export const html = htm.bind(h);
export const go = (screen) => location.assign(`#${screen}`);
export const fieldsOf = (form) => Object.fromEntries(new FormData(form));

// Enter in a field submits nothing, since each of these forms has more to it than one field.
export const Form = ({ children, form, ...more }) =>
  html`<form autocomplete="off" ref=${form} onSubmit=${(event) => event.preventDefault()} ...${more}>${children}</form>`;

export const Button = ({ children, ...more }) => html`<button type="button" ...${more}>${children}</button>`;

export const Field = ({ label, ...more }) => html`<label>${label} <input ...${more} /></label>`;

export const Options = ({ id, names }) => html`<datalist id=${id}>${names.map((name) => html`<option value=${name} />`)}</datalist>`;

// Buttons of which one is pressed.
export const Choices = ({ names, chosen, choose, title = t }) => html`
  <div class="row choices">
    ${names.map((name) => html`<${Button} aria-pressed=${name === chosen} onClick=${() => choose(name)}>${title(name)}<//>`)}
  </div>`;

// Nothing, on a line of one camera.
export const Cameras = ({ count, ...choice }) => count > 1 && html`
  <div class="cameras">
    <${Choices} names=${Array.from({ length: count }, (_, place) => place + 1)} title=${(camera) => t("Camera {camera}", { camera })} ...${choice} />
  </div>`;

export function Stepper({ words, shown, value, step, least, most, set }) {
  const moved = (by) => Math.min(most, Math.max(least, Number((value + by).toFixed(4))));
  return html`
    <div class="stepper" role="group" aria-label=${words}>
      <span>${words} <b>${shown}</b></span>
      <${Button} disabled=${value <= least} onClick=${() => set(moved(-step))}>−<//>
      <${Button} disabled=${value >= most} onClick=${() => set(moved(step))}>+<//>
    </div>`;
}

// How an action goes, or how loading does.
export function Output({ of, loading = [] }) {
  const fault = of?.fault ?? loading.find((one) => one.fault)?.fault;
  const text = of?.text ?? (loading.some((one) => !one.data) ? t("Loading…") : "");
  return html`<output class=${fault ? "fault" : ""}>${fault ? `⚠ ${fault.message}` : text}</output>`;
}

// Asks before what cannot simply be undone.
export function Question({ children, yes, onYes, onNo }) {
  const dialog = useRef();
  useEffect(() => dialog.current.showModal(), []);
  return html`
    <dialog ref=${dialog} onClose=${onNo}>
      ${children}
      <div class="row">
        <${Button} autofocus onClick=${onNo}>${t("Cancel")}<//>
        <${Button} class="main" onClick=${() => (onNo(), onYes())}>${yes}<//>
      </div>
    </dialog>`;
}

export const pictureOf = (id, heat = false) => `/api/fruit/${id}/picture?heat=${heat}`;
export const reasonOf = (fruit) => fruit.reason.split(", ").map((part) => said(part.replace(/^\S+(?= \d+%$)/, (grade) => t(grade)))).join(", ");

function captionOf(fruit) {
  const answers = Object.values(fruit.correction).map((label) => t(label));
  if (!answers.length) return reasonOf(fruit);
  return fruit.unanswered.length ? `${answers.join(", ")} · ${t(fruit.unanswered[0])}?` : `✓ ${answers.join(", ")}`;
}

export const Tile = ({ fruit, heat, caption = captionOf(fruit), ...more }) => html`
  <${Button} value=${fruit.id} ...${more}>
    <img src=${pictureOf(fruit.id, heat)} alt=${t("Fruit {id}", fruit)} loading="lazy" /><i>${fruit.id}</i>${caption}
  <//>`;

// The end of a list that `usePages` loads.
export const More = ({ pages, total }) => pages.items && html`
  <div class="row">
    <p>${t("{shown} of {total} shown", { shown: number(pages.items.length), total: number(Math.max(total, pages.items.length)) })}</p>
    ${pages.items.length < total && html`<${Button} onClick=${pages.more}>${t("Show more")}<//>`}
    <${Output} of=${pages.action} />
  </div>`;

// A typed number, with a point or a comma. "1.500" could be either, and is refused.
export function typedNumber(text, least, most) {
  const value = /^\d+([.,]\d{1,2})?$/.test(text.trim()) ? Number(text.replace(",", ".")) : NaN;
  if (value >= least && value <= most) return value;
  throw new Error(t("“{text}” is not a number from {least} to {most}.", { text, least, most }));
}
