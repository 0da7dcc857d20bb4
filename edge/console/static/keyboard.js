// A kiosk has no keyboard of its own. This one comes up when a finger touches a field.
import { Button, html } from "./page.js";
import { useEffect, useState } from "./vendor/hooks.js";
import { t } from "./words.js";

const BOARDS = {
  letters: [[..."1234567890", "⌫"], [..."qwertyuiop-"], ["⇧", ..."asdfghjkl."], ["é+/", ..."zxcvbnm", "Space", "Done"]],
  signs: [[..."_+/'&@#=,:;!?", "⌫"], [..."\"$%()*<>[]\\^`{|}~"], ["⇧", ..."áàâäãåçéèêëíîï"], ["abc", ..."ñóôöõøúùûüß", "Done"]],
  digits: [[..."12345", "⌫"], [..."67890."], ["Done"]],
};
// A phone or a tablet brings its own.
const HAS_OWN = /Android|iPhone|iPad|Macintosh/.test(navigator.userAgent);
const startsName = (field) => !field.value && field.type !== "password";

export function Keyboard() {
  const [{ field, capital, board }, setState] = useState({});
  useEffect(() => {
    document.addEventListener("pointerup", ({ target, pointerType }) => {
      if (HAS_OWN || pointerType !== "touch" || !target.matches("input:is(:not([type]), [type=password])")) return;
      const wanted = target.inputMode === "decimal" ? "digits" : "letters";
      // After the touch has landed, since the keyboard moves what is under the finger.
      setTimeout(() => setState({ field: target, capital: startsName(target), board: wanted }), 50);
    });
    // Not before the click that took the focus, for the same reason.
    const close = () => setState((now) => (now.field === document.activeElement ? now : {}));
    for (const event of ["click", "keyup", "hashchange"]) addEventListener(event, () => setTimeout(close, 0));
  }, []);
  useEffect(() => {
    field?.focus();
    field?.scrollIntoView({ block: "nearest" });
  }, [field]);
  if (!field?.isConnected) return null;

  function press(key) {
    const [start, end] = [field.selectionStart, field.selectionEnd];
    if (key === "Done") return field.blur();
    if (key === "⇧") return setState({ field, board, capital: !capital });
    if (key === "é+/" || key === "abc") return setState({ field, capital, board: key === "abc" ? "letters" : "signs" });
    if (key === "⌫") field.setRangeText("", Math.max(0, start - (start === end)), end, "end");
    else field.setRangeText(key === "Space" ? " " : key, start, end, "end");
    field.dispatchEvent(new Event("input", { bubbles: true }));
    setState({ field, board, capital: startsName(field) });
  }

  const cased = (key) => (capital && key.length === 1 && key !== "ß" ? key.toUpperCase() : key);
  const titles = { Space: t("Space"), Done: t("Done") };
  return html`
    <div id="keyboard" onMouseDown=${(event) => event.preventDefault()}>
      ${BOARDS[board].map((keys) => html`
        <div>${keys.map(cased).map((key) => html`<${Button} class=${key.length > 3 ? "wide" : ""} onClick=${() => press(key)}>${titles[key] ?? key}<//>`)}</div>`)}
    </div>`;
}
