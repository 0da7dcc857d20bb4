// Finding a lot, its report, and totals over many lots.
import { download, get, request, useAction, useLoad, usePages, zone } from "./asking.js";
import { Button, Choices, Field, Form, More, Output, html } from "./page.js";
import { useEffect, useRef, useState } from "./vendor/hooks.js";
import { lotTitle, number, outletTitle, percent, t, when } from "./words.js";

const REPORT_WIDTH_PX = 850;

const aboutLot = (lot) => [
  when(lot.opened_utc), lot.simulated ? t("{count} simulated fruit", { count: number(lot.fruit) }) : t("{count} fruit", { count: number(lot.fruit) }), lot.recipe,
  lot.final ? t("closed") : lot.closed_utc ? t("closed, not yet final") : t("open"),
].join(" · ");

export function Reports() {
  const [search, setSearch] = useState(""), totals = useRef(new Map()).current;
  const pages = usePages(async (from) => {
    const response = await request(`/api/lots?search=${encodeURIComponent(search)}${from}`);
    totals.set(search, Number(response.headers.get("X-Total")));
    return response.json();
  }, [search]);
  const links = { lot: t("Edit"), recipe: t("Try"), review: t("Review"), report: t("Report") };
  return html`
    <${Form} id="reports">
      <div class="row">
        <${Field} label=${t("Search by name, grower, block, variety or date")} value=${search} onInput=${(event) => setSearch(event.target.value)} />
        <a class="button" href="#totals">${t("Totals")}</a>
      </div>
      <div class="list">
        ${pages.items?.map((lot) => html`
          <div key=${lot.id}>
            <p><b>${lotTitle(lot)}</b><small>${aboutLot(lot)}</small></p>
            ${Object.entries(links).map(([to, title]) => html`<a class="button" href=${`#${to}/${lot.id}`}>${title}</a>`)}
          </div>`)}
      </div>
      <${More} pages=${pages} total=${totals.get(search)} />
      <${Output} loading=${[pages]} />
    <//>`;
}

export function Report({ id }) {
  const path = `/api/lots/${id}/report`, frame = useRef(), action = useAction();
  const page = useLoad(async () => (await request(`${path}?zone=${zone}`)).text(), []);
  const fit = () => frame.current?.contentDocument.documentElement?.style.setProperty("--zoom", frame.current.clientWidth / REPORT_WIDTH_PX);
  useEffect(() => {
    addEventListener("resize", fit);
    return () => removeEventListener("resize", fit);
  }, []);
  const save = () => action.run(t("Saving…"), () => download(`${path}?format=csv`, `lot-${id}.csv`));
  return html`
    <section id="report">
      ${page.data && html`<iframe ref=${frame} title=${t("The lot's report")} sandbox="allow-same-origin allow-modals" srcdoc=${page.data} onLoad=${fit} />`}
      <div>
        <${Button} class="main" disabled=${!page.data} onClick=${() => frame.current.contentWindow.print()}>${t("Print")}<//>
        <${Button} onClick=${save}>CSV<//>
        <${Output} of=${action} loading=${[page]} />
      </div>
    </section>`;
}

export function Totals() {
  const [by, setBy] = useState("grower"), [days, setDays] = useState({}), action = useAction();
  const span = Object.entries(days).map(([end, day]) => (day ? `&${end}=${day}` : "")).join("");
  const path = `/api/lots/totals?by=${by}${span}&zone=${zone}`, totals = useLoad(() => get(path), [path]);
  const titles = { grower: t("Grower"), variety: t("Variety"), "grower-and-variety": t("Both") };
  const day = (end, label) => html`<${Field} label=${label} type="date" onInput=${(event) => setDays({ ...days, [end]: event.target.value })} onClick=${(event) => event.target.showPicker()} />`;
  const amount = (one) => [number(one.fruit), one.kg !== null && `${number(one.kg, 1)} kg`].filter(Boolean).join(" · ");
  return html`
    <${Form} id="totals">
      <div class="row">
        <${Choices} names=${Object.keys(titles)} chosen=${by} choose=${setBy} title=${(name) => titles[name]} />
        ${day("from", t("From"))}${day("to", t("To"))}
        <${Button} onClick=${() => action.run(t("Saving…"), () => download(`${path}&format=csv`, "totals.csv"))}>CSV<//>
      </div>
      <${Output} of=${action} loading=${[totals]} />
      ${totals.data?.length === 0 && html`<p>${t("There is no fruit on those days.")}</p>`}
      <div class="list">
        ${totals.data?.map((total) => html`
          <div><p>
            <b>${[total.grower, total.variety].filter(Boolean).join(" · ") || t("No grower")}: ${amount(total)}</b>
            <span>${total.pack_out.map((part) => `${outletTitle(part)} ${percent(part.share, 1)} (${amount(part)})`).join(", ")}</span>
          </p></div>`)}
      </div>
    <//>`;
}
