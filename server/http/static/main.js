import { RefusedPage } from "./acting.js";
import { followLogin, setLogin, tellOtherTabs, watchLogin, whoIs } from "./api.js";
import { LoginPage } from "./pages/login.js";
import { signInPage } from "./pages/sign_in.js";
import { html, render, useEffect, useState } from "./ui/preact.js";
import { restoreTheme } from "./ui/theme.js";
import { MainPage } from "./main_page.js";

const FOLLOW_MILLISECONDS = 15_000;

/** When a login or its grant to act ends, the page waits behind another, so that no edit is lost. A logout removes it. */
function Console() {
  const [{ me, needsLogin, refused }, setState] = useState({});
  useEffect(() => {
    watchLogin(
      (session) =>
        setState(({ me }) => (!session ? { me, needsLogin: true } : session.refusal ? { me, refused: session } : { me: session })),
      () => setState({ needsLogin: true }),
    );
    followLogin().then(tellOtherTabs);
    const follow = () => document.hidden || followLogin();
    for (const event of ["focus", "hashchange"]) addEventListener(event, follow);
    setInterval(follow, FOLLOW_MILLISECONDS);
  }, []);
  return html`${needsLogin && html`<${LoginPage} previous=${me} onLogin=${setLogin} />`}
  ${refused && html`<${RefusedPage} session=${refused} />`}
  ${me && html`<${MainPage} key=${whoIs(me)} me=${me} hidden=${Boolean(needsLogin || refused)} />`}`;
}

restoreTheme();
render(signInPage() ?? html`<${Console} />`, document.body);
