// Asks the grader. Each answer goes to the screen that asked for it, or nowhere.
import { useEffect, useRef, useState } from "./vendor/hooks.js";
import { said, t } from "./words.js";

const RETRY_MS = 1500;

export const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));
export const zone = encodeURIComponent(Intl.DateTimeFormat().resolvedOptions().timeZone);
const passing = (message) => Object.assign(new Error(message), { passes: true });
const unanswered = () => Promise.reject(passing(t("The grader does not answer.")));

export async function request(path, options) {
  const response = await fetch(path, options).catch(unanswered);
  if (response.ok) return response;
  if (response.status === 401) location.reload();
  if (response.status === 413) throw new Error(t("That is too much at once. Send fewer photos."));
  if (response.status === 422) throw new Error(t("Something is missing or out of range. Check what was entered."));
  const { detail } = await response.json().catch(() => ({}));
  const message = detail ? said(detail) : t("The grader failed ({status}). See its log.", response);
  throw response.status === 400 ? new Error(message) : passing(message);
}

export const get = async (path, options) => (await request(path, options)).json().catch(unanswered);

export async function send(method, path, content) {
  const isJson = content && !(content instanceof FormData);
  const headers = isJson ? { "Content-Type": "application/json" } : {};
  const response = await request(path, { method, headers, body: isJson ? JSON.stringify(content) : content });
  return response.status === 204 ? null : response.json().catch(unanswered);
}

export async function download(path, name) {
  const file = await (await request(path)).blob().catch(unanswered);
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  return t("Saved as {name}.", { name });
}

// Loads afresh whenever a key changes, and goes on trying for as long as the grader is away.
// `data` is never another key's. `latest` is, for a screen that would otherwise flicker.
export function useLoad(load, keys, everyMs) {
  const key = JSON.stringify(keys), [state, setState] = useState({}), [round, setRound] = useState(0);
  useEffect(() => {
    let wanted = true;
    (async () => {
      while (wanted) {
        const found = await load().then((data) => ({ data }), (fault) => ({ fault }));
        if (wanted) setState((before) => ({ key, latest: found.data ?? before.latest, ...found }));
        if (!everyMs && !found.fault?.passes) return;
        await pause(everyMs ?? RETRY_MS);
      }
    })();
    return () => (wanted = false);
  }, [key, round]);
  return { ...(state.key === key ? state : { latest: state.latest }), reload: () => setRound((n) => n + 1) };
}

// A list that comes a page at a time. `loadPage` takes the id to go on from, as part of a query.
export function usePages(loadPage, keys) {
  const first = useLoad(() => loadPage(""), keys), [later, setLater] = useState({}), action = useAction();
  const items = first.data && [...first.data, ...(later.after === first.data ? later.items : [])];
  const more = () => action.run(t("Loading…"), async () => {
    const page = await loadPage(`&before=${items.at(-1).id}`);
    setLater({ after: first.data, items: [...items.slice(first.data.length), ...page] });
  });
  return { ...first, items, more, action };
}

// Failures that came after their screen had gone. They stand over every screen until dismissed.
export const lateFaults = new EventTarget();

// What a touch sets going. With `queue`, a second touch waits its turn; without, it does nothing.
export function useAction({ about, queue } = {}) {
  const [state, setState] = useState({}), own = useRef({ shown: true, running: 0, turn: Promise.resolve() }).current;
  useEffect(() => () => (own.shown = false), []);
  function run(meanwhile, action) {
    if (own.running && !queue) return;
    own.running++;
    setState({ busy: true, text: meanwhile });
    own.turn = own.turn.then(action).then((text) => ({ text }), (fault) => ({ fault })).then((outcome) => {
      if (!--own.running || outcome.fault) setState(outcome);
      if (!outcome.fault || own.shown) return;
      const detail = [about, outcome.fault.message].filter(Boolean).join(" ");
      lateFaults.dispatchEvent(new CustomEvent("fault", { detail }));
    });
  }
  return { ...state, run, isShown: () => own.shown, lastTurn: () => own.turn };
}
