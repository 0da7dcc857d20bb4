// From a mounted camera to the first lot, a step at a time.
import { get, pause, send, useAction, useLoad } from "./asking.js";
import { Cropping, evenEdges } from "./cropping.js";
import { Button, Cameras, Choices, Field, Form, Output, Stepper, fieldsOf, html, typedNumber } from "./page.js";
import { useRef, useState } from "./vendor/hooks.js";
import { Live } from "./watch.js";
import { number, percent, said, t } from "./words.js";

const READ_EVERY_MS = 400, START_POLL_MS = 300, START_POLLS = 200;
const READINGS = { blur: t("Blur"), smear: t("Smear"), brightness: t("Brightness"), glare: t("Glare"), fruit_px: t("Fruit") };
const WAYS = { left: "←", right: "→", up: "↑", down: "↓" };
const SCENES = { fruit: t("Fruit"), card: t("Grey card"), ball: t("Ball"), nothing: t("Nothing") };

function Picture({ setup, camera, own, apply }) {
  const readings = useLoad(() => get(`/api/setup/readings?camera=${camera}`), [camera], READ_EVERY_MS), form = useRef();
  const expose = () => apply("PATCH", "", () => ({ exposure_ms: typedNumber(fieldsOf(form.current).exposure, 0.1, 1000) }));
  return html`
    <p>${t("Run some fruit at full speed, and follow the advice.")}</p>
    <div id="readings">
      ${Object.entries(readings.data ?? {}).map(([name, { value, advice }]) => html`
        <p class=${advice ? "fault" : ""}>
          ${advice ? "⚠" : "✓"} ${READINGS[name]} <b>${name === "fruit_px" ? t("{pixels} pixels", { pixels: number(value) }) : percent(value)}</b> ${advice && said(advice)}
        </p>`)}
    </div>
    ${setup.live && html`
      <${Form} class="row" form=${form}>
        <${Field} label=${t("Exposure, in ms")} name="exposure" inputmode="decimal" defaultValue=${own.exposure_ms} />
        <${Button} onClick=${expose}>${t("Save")}<//>
      <//>`}`;
}

const Colour = ({ own, apply }) => html`
  <p>${t("Stop the belt, and lay a grey card in the middle of the picture.")}</p>
  <${Button} class="main" onClick=${() => apply("POST", "/white-balance")}>${t("Balance the colours")}<//>
  <small>${t("Red is multiplied by {red}, and blue by {blue}.", { red: number(own.colour_gains[0], 2), blue: number(own.colour_gains[2], 2) })}</small>`;

const Belt = ({ camera, shape, draft, change, apply }) => html`
  <p>${t("Drag the edges, and touch the way that fruit runs.")}</p>
  <${Choices} names=${Object.keys(WAYS)} title=${(way) => WAYS[way]} chosen=${shape.direction} choose=${(direction) => change({ direction })} />
  ${camera === 1 && html`
    <${Stepper} words=${t("Lanes")} shown=${shape.lanes} value=${shape.lanes} step=${1} least=${1} most=${64}
      set=${(lanes) => change({ lanes, lane_edges: evenEdges(lanes) })} />`}
  <div class="row choices">
    <${Button} aria-pressed=${shape.rollers} onClick=${() => change({ rollers: !shape.rollers })}>${t("Rollers")}<//>
    <${Button} class="main" disabled=${!Object.keys(draft).length} onClick=${() => apply("PATCH", "", () => draft)}>${t("Save")}<//>
  </div>`;

const Places = ({ setup, apply }) => html`
  <p>${t("Run two dozen fruit past every camera, with uneven gaps.")}</p>
  <${Button} class="main" onClick=${() => apply("POST", "/align")}>${t("Find the cameras' places")}<//>
  ${setup.cameras.slice(1).map(({ offset, mirrored }, place) => html`
    <small>${t("Camera {camera} is {offset} pictures on.", { camera: place + 2, offset: number(offset, 2) })} ${mirrored && t("It is mirrored.")}</small>`)}`;

const Sizing = ({ setup }) => html`
  <p>${t("One plain ball gives a camera its millimetres. Do this after the crop.")}</p>
  ${setup.cameras.map(({ sized }, place) => html`
    <a class="button" href=${`#size/${place + 1}`}>${sized && "✓ "}${t("Calibrate camera {camera}", { camera: place + 1 })}</a>`)}`;

function Gates({ setup, action }) {
  const pulse = (gate) => action.run("", () => send("POST", `/api/setup/gates/${gate}/pulse`).then(() => `✓ ${t("Gate {gate} has had a pulse.", { gate })}`));
  return html`
    <p>${setup.gates.length ? t("Run the belt empty, and keep hands clear.") : t("No gates are wired.")}</p>
    ${setup.gates.map(({ outlets, pin }, place) => html`
      <${Button} disabled=${!pin} onClick=${() => pulse(place + 1)}>
        ${t("Pulse gate {gate}", { gate: place + 1 })} <small>${pin ? outlets.map((name) => t(name)).join(", ") : t("The PLC drives it.")}</small>
      <//>`)}
    <a class="button" href="#new-lot">${t("Open the first lot")}</a>`;
}

// Each step's title, its part of the screen, and what the simulated belt has to carry for it.
const STEPS = {
  picture: [t("Picture"), Picture, "fruit"], colour: [t("Colour"), Colour, "card"], belt: [t("Belt"), Belt, "fruit"],
  size: [t("Size"), Sizing, "ball"], places: [t("Cameras"), Places, "fruit"], gates: [t("Gates"), Gates, "nothing"],
};

async function startedAgain() {
  for (let poll = 0; poll < START_POLLS; poll++) {
    await pause(START_POLL_MS);
    if ((await get("/api/setup").catch(() => ({}))).starting === false) return;
  }
  throw new Error(t("The grader does not answer."));
}

export function SetUp() {
  const loaded = useLoad(() => get("/api/setup"), []), setup = loaded.latest, action = useAction();
  const [camera, setCamera] = useState(1), [step, setStep] = useState(sessionStorage.step ?? "picture"), [draft, setDraft] = useState({});
  if (!setup) return html`<section><${Output} loading=${[loaded]} /></section>`;
  const apply = (method, path, content) => action.run(t("Saving, and starting again…"), async () => {
    await send(method, `/api/setup${path}?camera=${camera}`, content?.());
    await startedAgain();
    loaded.reload();
    setDraft({});
    return `✓ ${t("Saved.")}`;
  });
  const own = setup.cameras[camera - 1], steps = Object.keys(STEPS).filter((name) => name !== "places" || setup.cameras.length > 1);
  const shape = { ...setup.belt, crop: own.crop, ...(camera > 1 && { direction: own.direction }), ...draft };
  const edges = camera > 1 ? [] : shape.lane_edges.length ? shape.lane_edges : evenEdges(shape.lanes);
  const change = (more) => setDraft((before) => ({ ...before, ...more })), [, Step, scene] = STEPS[step];
  const across = ["up", "down"].includes(shape.direction) ? 0 : 1;
  const layOn = (shows) => html`<${Button} onClick=${() => apply("PUT", "/simulated", () => ({ shows }))}>${t("Simulate: {scene}", { scene: SCENES[shows] })}<//>`;
  return html`
    <section id="set-up">
      <${Choices} names=${steps} title=${(name) => `${steps.indexOf(name) + 1} ${STEPS[name][0]}`} chosen=${step} choose=${(name) => setStep(sessionStorage.step = name)} />
      <${Live} key=${camera} path=${`/api/setup/picture?camera=${camera}`} alt=${t("The camera's whole picture")}>
        ${(aspect) => step === "belt" && html`<${Cropping} aspect=${aspect} crop=${shape.crop} edges=${edges} across=${across} change=${change} />`}
      <//>
      <div id="step" key=${[step, camera].join()}><${Step} ...${{ setup, camera, own, shape, draft, change, apply, action }} /></div>
      <div class="row">
        <${Cameras} count=${setup.cameras.length} chosen=${camera} choose=${(other) => (setDraft({}), setCamera(other))} />
        ${setup.shows && setup.shows !== scene && layOn(scene)}
        ${setup.shows && setup.shows === scene && scene !== "fruit" && layOn("fruit")}
        ${setup.can_undo && html`<${Button} onClick=${() => apply("POST", "/undo")}>${t("Undo")}<//>`}
        <${Output} of=${action} />
      </div>
    </section>`;
}
