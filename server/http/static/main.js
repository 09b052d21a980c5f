import { get, setLogin } from "./api.js";
import { LoginPage } from "./pages/login.js";
import { html, render, useEffect, useState } from "./ui/preact.js";
import { restoreTheme } from "./ui/theme.js";
import { MainPage } from "./main_page.js";

/** When a login ends, the page waits behind the form, so that no edit is lost. */
function Console() {
  const [{ me, needsLogin }, setState] = useState({});
  const askForLogin = () => setState((before) => ({ ...before, needsLogin: true }));
  const enter = (session) => {
    setLogin(session.csrf_token, askForLogin);
    setState({ me: session });
  };
  useEffect(() => void get("/session").then(enter, askForLogin), []);
  return html`${needsLogin && html`<${LoginPage} previous=${me} onLogin=${enter} />`}
  ${me && html`<${MainPage} key=${me.user_name} me=${me} hidden=${needsLogin} onLogin=${enter} />`}`;
}

restoreTheme();
render(html`<${Console} />`, document.body);
