// A kiosk has no keyboard of its own. This one comes up when a finger touches a field.
import { $, element } from "./page.js";

const LETTERS = [[..."1234567890", "⌫"], [..."qwertyuiop-"], ["⇧", ..."asdfghjkl."], [..."zxcvbnm", "Space", "Done"]];
const DIGITS = [[..."12345", "⌫"], [..."67890."], ["Done"]];

export function offerKeyboard() {
  const board = $("#keyboard");
  // A phone or a tablet brings its own.
  if (/Android|iPhone|iPad|Macintosh/.test(navigator.userAgent)) return;
  let field, capital;

  function press(key) {
    const [start, end] = [field.selectionStart, field.selectionEnd];
    if (key === "Done") return field.blur();
    if (key === "⌫") field.setRangeText("", Math.max(0, start - (start === end)), end, "end");
    else if (key !== "⇧") field.setRangeText(key === "Space" ? " " : key, start, end, "end");
    capital = key === "⇧" ? !capital : !field.value;
    draw();
  }

  function draw() {
    const rows = (field.inputMode === "decimal" ? DIGITS : LETTERS).map((keys) =>
      element("div", {}, ...keys.map((plain) => {
        const key = capital && plain.length === 1 ? plain.toUpperCase() : plain;
        return element("button", { onclick: () => press(key) }, key);
      })));
    board.replaceChildren(...rows);
  }

  board.onmousedown = (event) => event.preventDefault();
  document.addEventListener("pointerup", ({ target, pointerType }) => {
    if (pointerType !== "touch" || !target.matches("input:not([type=file])")) return;
    // After the touch has landed, since the keyboard moves what is under the finger.
    setTimeout(() => {
      [field, capital, board.hidden] = [target, !target.value, false];
      draw();
      field.focus();
      field.scrollIntoView({ block: "nearest" });
    }, 50);
  });
  document.addEventListener("focusout", ({ relatedTarget }) => {
    if (!relatedTarget?.matches("input")) setTimeout(() => (board.hidden = document.activeElement !== field), 0);
  });
}
