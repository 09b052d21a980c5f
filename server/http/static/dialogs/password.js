import { call, path } from "../api.js";
import { TextField } from "../ui/controls.js";
import { useApp, useFields } from "../ui/hooks.js";
import { FormDialog } from "../ui/overlays.js";
import { html } from "../ui/preact.js";

export function PasswordDialog() {
  const app = useApp();
  const [form, set] = useFields({ password: "", again: "" });
  const differs = form.again !== "" && form.again !== form.password;
  const change = async () => {
    await call("PATCH", path`/users/${app.me.user_name}`, { password: form.password });
    await logInAgain(app, form.password);
    app.say("Your password is changed.");
  };
  const secret = { type: "password", required: true, autocomplete: "new-password" };
  return html`<${FormDialog} title="Change your password" submit="Change password" onSubmit=${change} disabled=${differs}>
    <${TextField} label="New password" ...${secret} help="Other browsers are logged out. Your tokens keep working."
      value=${form.password} onValue=${(password) => set({ password })} />
    <${TextField} label="The same again" ...${secret} error=${differs && "The two differ."} value=${form.again} onValue=${(again) => set({ again })} />
  <//>`;
}

/** A new password ends this browser's login too. */
export async function logInAgain(app, password) {
  app.onLogin(await call("POST", "/session", { user_name: app.me.user_name, password }));
}
