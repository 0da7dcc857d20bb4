// The line's screen, and the header and alarms that stand over every screen.
import { $, element, get, lotTitle, pause, percent, request, tile } from "./page.js";

const STATUS_EVERY_MS = 500, PICTURE_EVERY_MS = 125, STALE_AFTER_MS = 1500, PATIENCE_MS = 2500;
const NO_CONTACT = {
  stops: true,
  fault: "The grader does not answer, so these figures are old.",
  remedy: "It restarts by itself. If this lasts a minute, check its power and network.",
};
const patiently = () => ({ signal: AbortSignal.timeout(PATIENCE_MS) });
const kind = (alarm) => (alarm.stops ? "stop" : "warn");
const sign = (alarm) => (alarm.stops ? "■" : "⚠");
let picturedAt = null, hiddenAt = 0;

function showState(text, stopped, alarms) {
  Object.assign($("#state"), { textContent: text, className: stopped ? "stop" : "" });
  const lines = alarms.map((alarm) => {
    const fault = element("b", {}, `${sign(alarm)} ${alarm.fault} `);
    return element("p", { className: kind(alarm) }, fault, alarm.remedy);
  });
  if (lines.map((line) => line.textContent).join("") !== $("#alarms").textContent) {
    $("#alarms").replaceChildren(...lines);
  }
}

const bar = (share) => element("i", { style: `--share: ${share * 100}%` });

function showShares(lot) {
  const grades = Object.entries(lot.grades).flatMap(([grade, count]) => {
    const share = count / (lot.fruit || 1);
    return [element("span", {}, grade), bar(share), element("b", {}, percent(share))];
  });
  $("#grades").replaceChildren(...grades);
  const most = Math.max(...lot.sizes.map(([, count]) => count));
  const sizes = lot.sizes.map(([size, count]) =>
    element("div", {}, bar(count / most), element("b", {}, percent(count / lot.fruit)), size.replace(" mm", "")));
  $("#sizes").replaceChildren(...sizes);
  $("#sizes-caption").textContent = sizes.length ? "Sizes, as codes or in mm" : "No sizes are measured.";
  for (const [id, count] of [["#count", lot.fruit], ["#unsure", lot.unsure], ["#missed", lot.missed]]) {
    $(id).textContent = count.toLocaleString("en");
  }
}

function showParts({ parts, alarms }) {
  $("#parts").replaceChildren(...Object.entries(parts).map(([part, state]) => {
    const alarm = alarms.find((one) => one.subject === part);
    const className = alarm ? kind(alarm) : "";
    return element("p", { className }, element("b", {}, part), alarm ? `${sign(alarm)} see alarm` : state);
  }));
}

// A tile that moved under a finger would open another fruit, so each new one takes the oldest's place.
function showRejects(rejects) {
  const row = $("#rejects .tiles"), wanted = new Set(rejects.map((fruit) => `${fruit.id}`));
  if (row.matches(":active")) return;
  const gone = [...row.children].filter((shown) => !wanted.delete(shown.value));
  for (const fruit of rejects.filter((one) => wanted.has(`${one.id}`)).reverse()) {
    const made = tile(fruit, () => location.assign(`#fruit/${fruit.id}`), true);
    gone.length ? gone.shift().replaceWith(made) : row.append(made);
  }
  gone.forEach((shown) => shown.remove());
}

function showStatus(status) {
  showState(status.ready ? "● Grading" : "■ NOT READY", !status.ready, status.alarms);
  $("#simulated").hidden = !status.simulated;
  $("#lot").textContent = lotTitle(status.lot);
  $("#recipe").textContent = [status.lot.recipe, status.declared].filter(Boolean).join(" for ");
  const blind = status.alarms.some((alarm) => alarm.stops && alarm.subject === "camera");
  $("#rate").textContent = blind ? "?" : status.fruit_per_s.toFixed(1);
  showShares(status.lot);
  showParts(status);
  showRejects(status.rejects);
}

async function followStatus() {
  for (;; await pause(STATUS_EVERY_MS)) {
    try {
      showStatus(await get("/api/status", patiently()));
      document.body.className = "";
    } catch {
      showState("■ NO CONTACT", true, [NO_CONTACT]);
      document.body.className = "lost";
    }
  }
}

async function fetchPicture() {
  const response = await request("/api/picture", patiently()), picture = $("#live img");
  if (response.status === 204) return;
  const takenAt = performance.now() - response.headers.get("X-Age-Ms"), old = picture.src;
  picture.src = URL.createObjectURL(await response.blob());
  await picture.decode().finally(() => URL.revokeObjectURL(old));
  [picture.hidden, picturedAt] = [false, takenAt];
}

// Each picture is asked for, so a slow screen only gets fewer, and an unseen one costs nothing.
async function followPictures() {
  for (;;) {
    const watched = !document.hidden && !$("#watch").hidden;
    await Promise.allSettled([pause(PICTURE_EVERY_MS), watched && fetchPicture()]);
  }
}

function markStale() {
  const age = picturedAt === null ? Infinity : performance.now() - picturedAt;
  if ($("#watch").hidden) hiddenAt = performance.now();
  // On coming back from another screen, the old picture is hidden while a new one is fetched.
  const returning = performance.now() - hiddenAt < STALE_AFTER_MS;
  $("#live").className = age <= STALE_AFTER_MS ? "live" : returning ? "waiting" : "stale";
  $("#age").textContent = age === Infinity ? "" : `This one is ${Math.round(age / 1000)} s old.`;
}

export function watch() {
  followStatus();
  followPictures();
  setInterval(markStale, 100);
}
