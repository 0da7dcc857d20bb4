// What every screen uses. All that comes from the grader or from a user goes in as text.

export const $ = (selector, within = document) => within.querySelector(selector);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const percent = (share) => `${Math.round(share * 100)}%`;
export const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));
export const lotTitle = (lot) => [`Lot ${lot.id}`, lot.name, lot.grower].filter(Boolean).join(" · ");

export async function request(path, options) {
  const response = await fetch(path, options).catch(() => {
    throw new Error("The grader does not answer.");
  });
  if (response.status === 401) location.assign("/");
  if (response.status === 413) throw new Error("That is too much at once. Send fewer photos.");
  if (!response.ok) {
    const refusal = await response.json().catch(() => ({}));
    throw new Error(refusal.detail ?? `The grader failed (${response.status}). See its log.`);
  }
  return response;
}

export const get = async (path, options) => (await request(path, options)).json();

export function post(path, content = {}) {
  if (content instanceof FormData) return get(path, { method: "POST", body: content });
  const headers = { "Content-Type": "application/json" };
  return get(path, { method: "POST", headers, body: JSON.stringify(content) });
}

export function tile(fruit, onclick, heat = false) {
  const src = `/api/fruit/${fruit.id}/picture?heat=${heat}`;
  const picture = element("img", { src, alt: `Fruit ${fruit.id}` });
  return element("button", { type: "button", value: fruit.id, onclick }, picture, fruit.reason);
}

// Buttons of which one is pressed.
export function choices(row, names, chosen, choose = () => {}) {
  const buttons = names.map((name) => {
    const button = element("button", { type: "button", ariaPressed: name === chosen }, name);
    button.onclick = async () => {
      if ((await choose(name)) === false) return;
      for (const other of buttons) other.ariaPressed = other === button;
    };
    return button;
  });
  row.replaceChildren(...buttons);
}

// Shows how an action goes in its screen's <output>. A second touch meanwhile does nothing.
export async function act(screen, meanwhile, action) {
  if (screen.ariaBusy === "true") return false;
  const output = $("output", screen);
  Object.assign(output, { className: "", textContent: meanwhile });
  screen.ariaBusy = true;
  try {
    output.textContent = (await action()) ?? "";
    return true;
  } catch (fault) {
    Object.assign(output, { className: "fault", textContent: `⚠ ${fault.message}` });
    return false;
  } finally {
    screen.ariaBusy = false;
  }
}
