// Calibrating size by a ball, and weight by a few fruit.
import { get, send, useAction, useLoad } from "./asking.js";
import { Button, Cameras, Field, Form, Output, Question, fieldsOf, go, html, typedNumber } from "./page.js";
import { useRef, useState } from "./vendor/hooks.js";
import { number, percent, t, when } from "./words.js";

const described = (scale) => t("{mm} mm is {pixels} pixels.", { mm: number(scale.ball_mm, 2), pixels: number(scale.ball_px, 1) });

const Measured = ({ found, lot }) => html`
  <div class="measured">
    <img src=${`data:image/jpeg;base64,${found.picture}`} alt=${t("What was measured")} />
    <div>
      <h2>${t("Is this the ball?")}</h2>
      <p>${described(found.scale)}</p>
      ${found.looks_like_fruit && html`<p class="fault">⚠ ${t("It looks like a fruit.")}</p>`}
      ${found.change !== null && html`
        <p class=${Math.abs(found.change) > 0.02 ? "fault" : ""}>
          ${t("Every size would change by {change}, from the next fruit of lot {lot} on.", { change: (found.change > 0 ? "+" : "") + percent(found.change, 1), lot: lot.id })}
        </p>`}
    </div>
  </div>`;

export function Size({ status, id: camera = 1 }) {
  const choices = useLoad(() => get(`/api/choices?camera=${camera}`), []), sizing = useAction(), weighing = useAction(), form = useRef();
  const [found, setFound] = useState(), { scale, can_undo_scale: canUndo, grams_a_cm3: density } = choices.data ?? {};
  const measure = () => sizing.run(t("Looking for the ball, for up to 15 s…"), async () => {
    const { ball, height } = fieldsOf(form.current);
    const given = { ball_mm: typedNumber(ball, 10, 300), height_mm: height.trim() ? typedNumber(height, 20, 10000) : null };
    setFound(await send("POST", `/api/size/measure?camera=${camera}`, given));
  });
  const change = (method, path, content, done) => sizing.run(t("Saving…"), async () => {
    await send(method, `${path}?camera=${camera}`, content);
    choices.reload();
    return `✓ ${done}`;
  });
  const weigh = () => weighing.run(t("Saving…"), async () => {
    const { fruit, grams } = fieldsOf(form.current);
    await send("POST", "/api/weight", { fruit: typedNumber(fruit, 1, 1000), grams: typedNumber(grams, 1, 1e6) });
    choices.reload();
    return `✓ ${t("Weight is calibrated.")}`;
  });
  if (!choices.data) return html`<section id="size"><${Output} loading=${[choices]} /></section>`;
  const size = scale ? `${when(scale.calibrated_utc)}: ${described(scale)}` : t("Size is not calibrated.");
  return html`
    <${Form} id="size" form=${form}>
      <${Cameras} count=${status.cameras} chosen=${camera} choose=${(other) => go(`size/${other}`)} />
      <h2>${t("Take all fruit away, and lay or run one plain ball under the camera")}</h2>
      <div class="fields">
        <${Field} label=${t("The ball's diameter, in mm")} name="ball" inputmode="decimal" defaultValue=${scale?.ball_mm} />
        <${Field} label=${t("From lens to belt, in mm (if known)")} name="height" inputmode="decimal" defaultValue=${scale?.height_mm} />
      </div>
      <div class="row" id="sizing">
        <${Button} class="main" onClick=${measure}>${t("Calibrate")}<//>
        ${canUndo && html`<${Button} onClick=${() => change("POST", "/api/size/undo", undefined, t("The last calibration is undone."))}>${t("Undo")}<//>`}
        <${Output} of=${{ ...sizing, text: sizing.text ?? size }} />
      </div>
      <h2>${t("For weights, run about ten fruit, stop the belt, and weigh them together")}</h2>
      <div class="fields">
        <${Field} label=${t("How many of the latest fruit")} name="fruit" inputmode="decimal" />
        <${Field} label=${t("Their weight together, in grams")} name="grams" inputmode="decimal" />
      </div>
      <div class="row" id="weighing">
        <${Button} onClick=${weigh}>${t("Calibrate weight")}<//>
        <${Output} of=${{ ...weighing, text: weighing.text ?? (density ? t("Weight is calibrated.") : t("Weight is not calibrated.")) }} />
      </div>
      ${found && html`
        <${Question} yes=${t("Use it")} onNo=${() => setFound()}
          onYes=${() => change("PUT", "/api/size", found.scale, `${t("Calibrated:")} ${described(found.scale)}`)}>
          <${Measured} found=${found} lot=${status.lot} />
        <//>`}
    <//>`;
}
