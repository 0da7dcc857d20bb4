// Takes the console's token, and goes on to what was asked for.
import { request, useAction } from "./asking.js";
import { Keyboard } from "./keyboard.js";
import { Field, Output, html } from "./page.js";
import { render } from "./vendor/preact.js";
import { t } from "./words.js";

function SignIn() {
  const action = useAction();
  function submit(event) {
    event.preventDefault();
    const body = new FormData(event.target);
    action.run("", async () => {
      const { url } = await request("/sign-in", { method: "POST", body });
      if (url.includes("sign-in")) throw new Error(t("That is not the token. Ask whoever set this line up."));
      const asked = new URL(new URLSearchParams(location.search).get("next") ?? `/${location.hash}`, location.href);
      location.replace(asked.origin === location.origin ? asked : "/");
    });
  }
  return html`
    <form id="sign-in" onSubmit=${submit}>
      <h1>edge-grade</h1>
      <${Field} label=${t("This console's token")} name="token" type="password" autofocus required />
      <${Output} of=${action} />
      <button class="main">${t("Sign in")}</button>
    </form>
    <${Keyboard} />`;
}

render(html`<${SignIn} />`, document.body);
