// What has been taught: each lesson with what it changed, and the ways to undo it.
import { get, send, useAction, useLoad } from "./asking.js";
import { Button, More, Output, Question, html } from "./page.js";
import { useState } from "./vendor/hooks.js";
import { said, t, when } from "./words.js";

const PAGE = 20, EVERY_MS = 1000;
const STANDINGS = { new: t("being tried"), "in force": t("in force"), held: t("NOT in force"), removed: t("removed") };

function Effect({ effect: { good, bad, before, after } }) {
  const change = (of) => `${of(before)} → ${of(after)}`;
  return html`
    <span>${t("On {good} good and {bad} bad fruit held out:", { good, bad })}${" "}
      ${t("bad passed")} <b>${bad ? change((one) => one.bad_passed) : "?"}</b>,${" "}
      ${t("good refused")} <b>${change((one) => one.good_refused)}</b>,${" "}
      ${t("rechecked")} <b>${change((one) => one.good_rechecked + one.bad_rechecked)}</b>
    </span>`;
}

function Lesson({ lesson, isLatest, change, ask }) {
  const given = lesson.fruit ? t("the correction of fruit {fruit}", lesson) : t("{photos} fruit", lesson);
  const counts = lesson.standing === "in force" || lesson.standing === "new";
  const rollBack = () => ask({
    text: t("Remove every lesson after lesson {id}?", lesson), yes: t("Roll back"), act: () => change(`${lesson.id}/roll-back`),
  });
  return html`
    <div>
      <p>
        <b>${t("Lesson {id}", lesson)}: ${[lesson.variety, lesson.grade && t(lesson.grade)].filter(Boolean).join(", ")} · ${STANDINGS[lesson.standing]}</b>
        ${lesson.effect && html`<${Effect} effect=${lesson.effect} />`}
        ${lesson.standing === "held" && html`<span class="fault">${said(lesson.why_held)}</span>`}
        <small>${[given, when(lesson.taught_utc), lesson.simulated && t("for simulated fruit only")].filter(Boolean).join(" · ")}</small>
      </p>
      ${!isLatest && html`<${Button} onClick=${rollBack}>${t("Roll back")}<//>`}
      <${Button} onClick=${() => change(`${lesson.id}/${counts ? "remove" : "take-up"}`)}>${counts ? t("Remove") : t("Take up")}<//>
    </div>`;
}

export function Lessons() {
  const [shown, setShown] = useState(PAGE), [question, ask] = useState(), action = useAction();
  const book = useLoad(() => get(`/api/lessons?latest=${shown}`), [shown], EVERY_MS), choices = useLoad(() => get("/api/choices"), []);
  const act = (method, path) => action.run(t("Saving…"), () => send(method, path).then(() => void (book.reload(), choices.reload())));
  const change = (path) => act("POST", `/api/lessons/${path}`), { lessons, count, waiting } = book.latest ?? {};
  const forget = (name) => ask({
    text: t("Forget {name}, and delete its photos?", { name }), yes: t("Forget"), act: () => act("DELETE", `/api/varieties/${encodeURIComponent(name)}`),
  });
  return html`
    <section id="lessons">
      <${Output} of=${action} loading=${[book]} />
      <div class="list">
        ${waiting && html`
          <div id="waiting">
            <p>
              <b>${waiting.variety}, ${t(waiting.grade)}: ${t("{seen} of {wanted} fruit have passed", waiting)}</b>
              <small>${t("Run only such fruit now. It is still sorted as before.")}</small>
            </p>
            <${Button} disabled=${!waiting.seen} onClick=${() => change("next/finish")}>${t("Finish now")}<//>
            <${Button} onClick=${() => act("DELETE", "/api/lessons/next")}>${t("Cancel")}<//>
          </div>`}
        ${lessons?.map((one) => html`<${Lesson} key=${one.id} lesson=${one} isLatest=${one.id === count} change=${change} ask=${ask} />`)}
      </div>
      ${count === 0 && !waiting && html`<p>${t("No grade has been taught.")}</p>`}
      ${count > PAGE && html`<${More} pages=${{ items: lessons, more: () => setShown(shown + PAGE) }} total=${count} />`}
      ${choices.data?.taught.length > 0 && html`
        <h2>${t("Taught varieties")}</h2>
        <div class="row" id="taught">
          ${choices.data.taught.map((name) => html`<${Button} onClick=${() => forget(name)}>${t("Forget {name}", { name })}<//>`)}
        </div>`}
      ${question && html`<${Question} yes=${question.yes} onYes=${question.act} onNo=${() => ask()}><p>${question.text}</p><//>`}
    </section>`;
}
