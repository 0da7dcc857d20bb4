// Moves a recipe's limits, and shows at once what that would have done to a stored lot.
import { get, send, useAction, useLoad } from "./asking.js";
import { Button, Output, Tile, go, html, Stepper } from "./page.js";
import { useRef, useState } from "./vendor/hooks.js";
import { lotTitle, number, outletTitle, percent, t } from "./words.js";

const STRICTNESS = { step: 0.5, least: -6, most: 6 };
const STEPS = { "%": 0.005, mm: 1, "mm²": 10, g: 5, "": 0.1 };
// For a new limit: the side on which fruit is turned away, and a start.
const NEW_LIMITS = {
  blemish_share: { min: 0.05 }, decay_share: { min: 0.02 }, green_share: { min: 0.2 }, red_share: { max: 0.3 },
  largest_blemish_mm2: { min: 100 }, length_over_width: { min: 1.4 }, weight_g: { max: 90 },
};

// A rule's limits, each with its words and a function that gives the rule with another value.
function limitsOf(rule, measures) {
  const sizes = Object.entries({ from_mm: t("from"), below_mm: t("under") }).filter(([key]) => key in rule)
    .map(([key, side]) => ({ words: `${t("diameter")} ${side}`, unit: "mm", value: rule[key], moved: (value) => ({ ...rule, [key]: value }) }));
  const others = Object.entries(measures).flatMap(([name, [words, unit]]) => Object.entries(rule[name] ?? {}).map(([side, value]) => ({
    words: `${t(words)} ${side === "min" ? t("from") : t("up to")}`, unit, value, signed: name === "colour_index",
    moved: (other) => ({ ...rule, [name]: { ...rule[name], [side]: other } }),
  })));
  return [...sizes, ...others];
}

function Limits({ recipe, change, choices: { measures, grades } }) {
  const rules = recipe.rules ?? [], strictness = recipe.strictness ?? 0;
  const replace = (place, ...others) => change({ ...recipe, rules: rules.toSpliced(place, 1, ...others) });
  function add({ target }) {
    const outlet = rules.find((rule) => rule.grade?.includes(grades.at(-1)))?.outlet ?? grades.at(-1);
    change({ ...recipe, rules: [{ [target.value]: NEW_LIMITS[target.value], outlet }, ...rules] });
    target.value = "";
  }
  return html`
    <${Stepper} words=${t("Strictness")} shown=${(strictness > 0 ? "+" : "") + number(strictness, 1)} value=${strictness} ...${STRICTNESS}
      set=${(value) => change({ ...recipe, strictness: value })} />
    ${rules.map((rule, place) => limitsOf(rule, measures).length > 0 && html`
      <fieldset>
        <legend>${[outletTitle(rule), ...(rule.grade ?? []).map((grade) => t(grade)), ...rule.lot_variety ?? []].join(" · ")}</legend>
        ${limitsOf(rule, measures).map(({ words, unit, value, signed, moved }) => html`
          <${Stepper} words=${words} shown=${unit === "%" ? percent(value, 1) : `${number(value, 2)} ${unit}`} value=${value}
            step=${STEPS[unit]} least=${signed ? -100 : 0} most=${unit === "%" ? 1 : 1e5} set=${(other) => replace(place, moved(other))} />`)}
        ${!rule.class && html`<${Button} onClick=${() => replace(place)}>${t("Remove")}<//>`}
      </fieldset>`)}
    <select aria-label=${t("Add a limit…")} onChange=${add}>
      <option value="">${t("Add a limit…")}</option>
      ${Object.keys(NEW_LIMITS).filter((name) => measures[name]).map((name) => html`<option value=${name}>${t(measures[name][0])}</option>`)}
    </select>`;
}

function Trial({ trial, isOld }) {
  const titles = [...new Set([...trial.pack_out, ...trial.as_sorted].map(outletTitle))];
  const share = (parts, title) => percent(parts.filter((part) => outletTitle(part) === title).reduce((sum, part) => sum + part.share, 0), 1);
  return html`
    <div id="trial" aria-busy=${isOld}>
      <table>
        <tr><th /><th>${t("As sorted")}</th><th>${t("Would be")}</th></tr>
        ${titles.map((title) => html`<tr><td>${title}</td><td>${share(trial.as_sorted, title)}</td><td><b>${share(trial.pack_out, title)}</b></td></tr>`)}
      </table>
      <h2 id="moved">${t("{moved} of {fruit} fruit change outlet", { moved: number(trial.moved), fruit: number(trial.fruit) })}</h2>
      <div class="tiles">
        ${trial.pictured.map((one) => html`<${Tile} key=${one.id} fruit=${one} caption=${`${t(one.was)} → ${t(one.outlet)}`} />`)}
      </div>
    </div>`;
}

function Editor({ name, lot, choices }) {
  const saved = useLoad(() => get(`/api/recipes/${encodeURIComponent(name)}`), []), action = useAction();
  const [changed, change] = useState(), [earlier, setEarlier] = useState(), recipe = changed ?? saved.data?.recipe;
  // One trial at a time, of the latest limits: quick touches must not queue work on the grader.
  const turn = useRef({ done: Promise.resolve() }).current;
  const trial = useLoad(() => {
    turn.wanted = recipe;
    const tried = turn.done.then(() => recipe && turn.wanted === recipe && send("POST", `/api/lots/${lot}/trial`, recipe));
    turn.done = tried.catch(() => {});
    return tried;
  }, [recipe, lot]);
  const save = (version, before) => action.run(t("Saving…"), async () => {
    const stored = await send("POST", "/api/recipes", version);
    change(stored.recipe);
    setEarlier(before);
    saved.reload();
    return `✓ ${t("Saved as version {version}. It counts from the next lot on.", stored)}`;
  });
  const isChanged = changed && JSON.stringify(changed) !== JSON.stringify(saved.data?.recipe);
  return html`
    <div class="halves">
      <div id="limits">${recipe && html`<${Limits} recipe=${recipe} change=${change} choices=${choices} />`}</div>
      <div>${!trial.fault && trial.latest && html`<${Trial} trial=${trial.latest} isOld=${!trial.data} />`}</div>
    </div>
    <div class="row">
      <${Button} class="main" disabled=${!isChanged} onClick=${() => save(changed, saved.data.recipe)}>${t("Save")}<//>
      ${isChanged && html`<${Button} onClick=${() => change()}>${t("Reset")}<//>`}
      ${!isChanged && earlier && html`<${Button} onClick=${() => save(earlier)}>${t("Undo")}<//>`}
      <${Output} of=${{ fault: action.fault, text: isChanged && !action.busy ? "" : action.text }} loading=${[saved, trial]} />
    </div>`;
}

export function Recipe({ id }) {
  const [chosen, choose] = useState({});
  const loaded = useLoad(() => Promise.all([get("/api/choices"), get("/api/lots"), id && get(`/api/lots/${id}`)]), []);
  if (!loaded.data) return html`<section id="recipe-screen"><${Output} loading=${[loaded]} /></section>`;
  const [choices, latest, asked] = loaded.data, first = asked ?? latest.find((one) => one.fruit) ?? latest[0];
  const lots = [first, ...latest.filter((one) => one.fruit && one.id !== first.id)];
  const { lot = first.id, name = choices.recipes.includes(first.recipe) ? first.recipe : choices.recipes[0] } = chosen;
  const chooseLot = ({ target }) => (target.value ? choose({ name, lot: Number(target.value) }) : go("reports"));
  return html`
    <section id="recipe-screen">
      <div class="fields">
        <select aria-label=${t("Recipe")} value=${name} onChange=${(event) => choose({ lot, name: event.target.value })}>
          ${choices.recipes.map((one) => html`<option>${one}</option>`)}
        </select>
        <select aria-label=${t("The lot to try it on")} value=${lot} onChange=${chooseLot}>
          ${lots.map((one) => html`<option value=${one.id}>${lotTitle(one)}</option>`)}
          <option value="">${t("Find another…")}</option>
        </select>
      </div>
      <${Editor} key=${name} name=${name} lot=${lot} choices=${choices} />
    </section>`;
}
