// Opening a lot, and correcting one's details.
import { get, send, useAction, useLoad } from "./asking.js";
import { Button, Choices, Field, Form, Options, Output, fieldsOf, go, html } from "./page.js";
import { useRef, useState } from "./vendor/hooks.js";
import { lotTitle, t } from "./words.js";

const Details = ({ lot = {} }) => Object.entries({ name: t("Name"), grower: t("Grower"), block: t("Block") })
  .map(([name, label]) => html`<${Field} label=${label} name=${name} maxlength="200" defaultValue=${lot[name] ?? ""} />`);

// The last lot's grower is not offered: a wrong name is worse than none.
export function NewLot({ status }) {
  const choices = useLoad(() => get("/api/choices"), []), action = useAction(), form = useRef();
  const [recipe, setRecipe] = useState(status.lot.recipe), { recipes = [], varieties = [] } = choices.data ?? {};
  const open = () => action.run(t("Opening…"), async () => {
    await send("POST", "/api/lots", { ...fieldsOf(form.current), recipe });
    if (action.isShown()) go("watch");
  });
  return html`
    <${Form} id="new-lot" form=${form}>
      <div class="fields">
        <${Details} />
        <${Field} label=${t("Variety")} name="variety" maxlength="60" list="varieties" placeholder=${t("Blank: the recipe's, or mixed")} />
        <${Options} id="varieties" names=${varieties} />
      </div>
      <h2>${t("Recipe")}</h2>
      <${Choices} names=${recipes} chosen=${recipe} choose=${setRecipe} title=${String} />
      <div class="row foot">
        <${Button} class="main" disabled=${!choices.data} onClick=${open}>${t("Open lot")}<//>
        <${Output} of=${action} loading=${[choices]} />
      </div>
    <//>`;
}

export function EditLot({ id }) {
  const lot = useLoad(() => get(`/api/lots/${id}`), []), action = useAction(), form = useRef();
  const save = () => action.run(t("Saving…"), async () => {
    await send("PATCH", `/api/lots/${id}`, fieldsOf(form.current));
    lot.reload();
    return `✓ ${t("Saved.")}`;
  });
  return html`
    <${Form} id="edit-lot" form=${form}>
      ${lot.data && html`
        <h2>${lotTitle(lot.data)}</h2>
        <div class="fields"><${Details} lot=${lot.data} /></div>
        <small>${t("Its variety and its recipe have sorted its fruit. To change those, open a new lot.")}</small>`}
      <div class="row foot">
        ${lot.data && html`<${Button} class="main" onClick=${save}>${t("Save")}<//>`}
        <${Output} of=${action} loading=${[lot]} />
      </div>
    <//>`;
}
