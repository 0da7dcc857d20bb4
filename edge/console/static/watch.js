// The line's screen, and the header and alarms that stand over every screen.
import { pause, request } from "./asking.js";
import { Cameras, Tile, go, html } from "./page.js";
import { useEffect, useRef, useState } from "./vendor/hooks.js";
import { lotTitle, number, percent, said, t } from "./words.js";

const PICTURE_EVERY_MS = 125, STALE_AFTER_MS = 1500, PATIENCE_MS = 5000, MOST_SIZE_LABELS = 7;
export const patiently = () => ({ signal: AbortSignal.timeout(PATIENCE_MS) });
const kind = (alarm) => (alarm.stops ? "stop" : "warn");
const sign = (alarm) => (alarm.stops ? "■" : "⚠");

const noContact = (status) => ({
  stops: true,
  fault: t("The grader does not answer, so these figures are old."),
  remedy: status?.restarts
    ? t("After a fault it restarts by itself. If this lasts a minute, check its service, power and network.")
    : t("It has ended, or the network is down. Start it again."),
});

export function Header({ status, lost }) {
  const alarms = lost ? [noContact(status)] : status?.alarms ?? [], stopped = lost || status?.ready === false;
  const blind = alarms.some((alarm) => alarm.stops && alarm.subject === "camera");
  const state = lost ? `■ ${t("NO CONTACT")}` : stopped ? `■ ${t("NOT READY")}` : status ? `● ${t("Grading")}` : t("Connecting");
  return html`
    <header class=${lost ? "lost" : ""}>
      <strong id="state" class=${stopped ? "stop" : ""}>${state}</strong>
      ${status?.simulated && html`<span id="simulated">${t("SIMULATED")}</span>`}
      ${status && html`
        <a id="lot" href=${`#lot/${status.lot.id}`}>${lotTitle(status.lot)}</a>
        <span id="recipe">${[status.lot.recipe, status.declared].filter(Boolean).join(" · ")}</span>
        <span><b id="rate">${blind ? "?" : number(status.fruit_per_s, 1)}</b> ${t("fruit/s")}</span>`}
    </header>
    <div id="alarms" role="alert">
      ${alarms.map((alarm) => html`<p class=${kind(alarm)}><b>${sign(alarm)} ${said(alarm.fault)} </b>${said(alarm.remedy)}</p>`)}
    </div>`;
}

// Each picture is asked for, so a slow screen only gets fewer, and an unseen one costs nothing.
// What `children` draws over it stays through a late picture, or a drag would be lost.
export function Live({ path, alt, children }) {
  const picture = useRef(), [opened] = useState(performance.now()), [now, setNow] = useState(opened), takenAt = useRef(null), aspect = useRef();
  async function fetchPicture() {
    const response = await request(path, patiently()), shown = picture.current;
    if (response.status === 204) return;
    const taken = performance.now() - response.headers.get("X-Age-Ms"), old = shown.src;
    shown.src = URL.createObjectURL(await response.blob());
    await shown.decode().finally(() => URL.revokeObjectURL(old));
    takenAt.current = taken;
    aspect.current = shown.naturalWidth / shown.naturalHeight;
  }
  useEffect(() => {
    let ticker = setInterval(() => setNow(performance.now()), 100);
    (async () => {
      while (ticker) await Promise.allSettled([pause(PICTURE_EVERY_MS), !document.hidden && fetchPicture()]);
    })();
    return () => (ticker = clearInterval(ticker));
  }, []);
  const age = takenAt.current === null ? Infinity : now - takenAt.current;
  return html`
    <div id="live" class=${age <= STALE_AFTER_MS ? "live" : now - opened < STALE_AFTER_MS ? "waiting" : "stale"}>
      <img ref=${picture} alt=${alt} hidden=${age === Infinity} />
      <p><b>${t("NO LIVE PICTURE")}</b>${age < Infinity && t("This one is {seconds} s old.", { seconds: Math.round(age / 1000) })}</p>
      ${aspect.current && children?.(aspect.current)}
    </div>`;
}

// A tile that moved under a finger would open another fruit, so each new one takes the oldest's place.
function Rejects({ rejects }) {
  const row = useRef(), shown = useRef([]);
  if (!row.current?.matches(":active")) {
    const fresh = rejects.filter((one) => !shown.current.some(({ id }) => id === one.id));
    const kept = shown.current.map(({ id }) => rejects.find((one) => one.id === id) ?? fresh.pop());
    shown.current = [...kept.filter(Boolean), ...fresh.reverse()];
  }
  return html`
    <div id="rejects">
      <h2>${t("Latest rejects")}</h2>
      <div class="tiles" ref=${row}>
        ${shown.current.map((fruit) => html`<${Tile} key=${fruit.id} fruit=${fruit} heat onClick=${() => go(`fruit/${fruit.id}/reject`)} />`)}
      </div>
    </div>`;
}

const bar = (share) => html`<i style=${`--share: ${share * 100}%`} />`;

// A band is named by its start. Of many, only some are, so that no name is cut short.
function Sizes({ lot }) {
  const most = Math.max(...lot.sizes.map(([, count]) => count)), every = Math.ceil(lot.sizes.length / MOST_SIZE_LABELS);
  return html`
    <small>${lot.sizes.length ? t("Sizes, as codes or from so many mm") : t("No sizes are measured.")}</small>
    <div id="sizes">
      ${lot.sizes.map(([size, count], place) => html`
        <div class=${place % every ? "unnamed" : ""}>
          ${bar(count / most)}<b>${percent(count / lot.fruit)}</b><span>${size.replace(/-\d+ mm$/, "")}</span>
        </div>`)}
    </div>`;
}

const Figures = ({ status: { lot, parts, alarms } }) => html`
  <aside>
    <h2><b id="count">${number(lot.fruit)}</b> ${t("fruit in this lot")}</h2>
    <div id="grades">
      ${Object.entries(lot.grades).map(([grade, count]) =>
        html`<span>${t(grade)}</span>${bar(count / (lot.fruit || 1))}<b>${percent(count / (lot.fruit || 1))}</b>`)}
    </div>
    <p>${t("Recheck")}: <b id="unsure">${number(lot.unsure)}</b> ${t("unsure")}, <b id="missed">${number(lot.missed)}</b> ${t("missed")}</p>
    <${Sizes} lot=${lot} />
    <div id="parts">
      ${Object.entries(parts).map(([part, state]) => {
        const alarm = alarms.find((one) => one.subject === part);
        return html`<p class=${alarm ? kind(alarm) : ""}><b>${t(part)}</b>${alarm ? `${sign(alarm)} ${t("see alarm")}` : said(state)}</p>`;
      })}
    </div>
  </aside>`;

export function Watch({ status }) {
  const [camera, setCamera] = useState(1);
  return html`
    <section id="watch">
      <${Live} key=${camera} path=${`/api/picture?camera=${camera}`} alt=${t("The belt, with each fruit's outlet")} />
      <${Cameras} count=${status?.cameras} chosen=${camera} choose=${setCamera} />
      <${Rejects} rejects=${status?.rejects ?? []} />
      ${status && html`<${Figures} status=${status} />`}
    </section>`;
}
