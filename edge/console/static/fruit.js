// Reviewing and correcting fruit, and teaching from it.
import { $, act, choices, element, get, percent, post, request, tile } from "./page.js";

const KINDS = { Recheck: "unsure", Rejects: "reject", Passed: "passed", Corrected: "corrected" };
// The fruit that "Next fruit" goes through.
let reviewed = [];

const openLot = async () => (await get("/api/status")).lot.id;

export async function review(screen, lot) {
  lot ??= await openLot();
  const list = async (kind) => {
    const latest = await get(`/api/lots/${lot}/fruit?kind=${KINDS[kind]}`);
    reviewed = latest.map((one) => one.id);
    $("h2", screen).textContent = latest.length
      ? `The latest of lot ${lot}. Touch one to say what it was.`
      : `Lot ${lot} has no pictures of such fruit.`;
    const tiles = latest.map((one) => tile(one, () => location.assign(`#fruit/${one.id}`)));
    $(".tiles", screen).replaceChildren(...tiles);
  };
  choices($(".choices", screen), Object.keys(KINDS), "Recheck", (kind) => act(screen, "", () => list(kind)));
  await list("Recheck");
}

export async function fruit(screen, id) {
  const path = `/api/fruit/${id}`;
  const [one, { varieties, grades }] = await Promise.all([get(path), get("/api/choices")]);
  screen.querySelectorAll("img").forEach((picture, withHeat) => {
    picture.src = `${path}/picture?heat=${Boolean(withHeat)}`;
  });
  $("h2", screen).textContent = `Fruit ${one.id} went to ${one.outlet}`;
  $("#decided").textContent = [
    `${one.variety} ${percent(one.confidence)}`, `${one.grade} ${percent(one.grade_confidence)}`,
    one.ripeness, one.damage, one.diameter_mm && `${one.diameter_mm} mm`, one.doubts.length && one.reason,
  ].filter(Boolean).join(" · ");
  $("#note").textContent = "";

  const correct = (correction) => act(screen, "Saving…", async () => {
    await post(`${path}/correction`, correction);
    return `✓ Saved as ${Object.values(correction)}. The first decision stays on record.`;
  });
  const select = $("select", screen), named = one.correction.variety;
  const options = [...new Set([one.variety, named ?? one.variety, ...varieties])].map((name) => new Option(name));
  select.replaceChildren(element("option", { value: "", disabled: true }, "Choose…"), ...options);
  select.value = named ?? "";
  select.onchange = async () => (await correct({ variety: select.value })) || (select.value = "");
  choices($(".choices", screen), grades, one.correction.grade, (grade) => correct({ grade }));

  $("#ask-note").onclick = () => act(screen, "Writing…", async () => {
    const { text, verdict } = await post(`${path}/note`);
    $("#note").textContent = text + (verdict ? ` The arbiter said: “${verdict.reasoning}”` : "");
  });
  const next = reviewed.includes(one.id) && reviewed[reviewed.indexOf(one.id) + 1];
  Object.assign($("#next"), { disabled: !next, onclick: () => location.assign(`#fruit/${next}`) });
}

async function showTaught(screen) {
  const forget = (name) => confirm(`Forget ${name}, and delete its photos?`) && act(screen, "", async () => {
    await request(`/api/varieties/${encodeURIComponent(name)}`, { method: "DELETE" });
    await showTaught(screen);
    return `✓ Forgot ${name}.`;
  });
  const buttons = (await get("/api/choices")).taught.map((name) =>
    element("button", { type: "button", onclick: () => forget(name) }, `Forget ${name}`));
  $("#taught").replaceChildren(...buttons);
}

export async function teach(screen) {
  const { name, photos } = screen.elements;
  const pressed = () => [...screen.querySelectorAll(".tiles [aria-pressed=true]")];
  const count = () => ($("#chosen").textContent = pressed().length + photos.files.length);
  const toggle = ({ currentTarget: button }) => {
    button.ariaPressed = button.ariaPressed !== "true";
    count();
  };
  const refresh = async () => {
    const latest = await get(`/api/lots/${await openLot()}/fruit?kind=any`);
    screen.reset();
    $(".tiles", screen).replaceChildren(...latest.map((one) => tile(one, toggle)));
    count();
    await showTaught(screen);
  };
  photos.onchange = count;
  screen.onsubmit = () => act(screen, "Learning…", async () => {
    const lesson = new FormData();
    lesson.append("name", name.value);
    for (const button of pressed()) lesson.append("fruit", button.value);
    for (const photo of photos.files) lesson.append("photos", photo);
    const taught = await post("/api/varieties", lesson);
    await refresh();
    return `✓ ${taught.name} now has ${taught.photos} pictures, and counts from the next fruit on.`;
  });
  await refresh();
}
