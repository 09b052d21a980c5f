// Dialogs and menus, on the browser's own <dialog> and popover, which see to focus and Escape.

import { Button, IconButton, submitting } from "./controls.js";
import { Failure } from "./display.js";
import { useAction, useApp } from "./hooks.js";
import { html, useId, useLayoutEffect, useRef } from "./preact.js";

/** While `isLocked`, the user cannot close it. */
export function Dialog({ title, kind, isLocked, children }) {
  const { closeDialog } = useApp();
  const [dialog, id] = [useRef(), useId()];
  useLayoutEffect(() => {
    const element = dialog.current;
    element.showModal();
    element.querySelector("[data-first], input, select")?.focus();
    return () => element.close(); // Closing gives the focus back.
  }, []);
  const onCancel = (event) => (isLocked && event.cancelable ? event.preventDefault() : closeDialog());
  return html`<dialog ref=${dialog} class=${kind} aria-labelledby=${id} closedby=${isLocked ? "none" : "closerequest"} onCancel=${onCancel}>
    <header><h2 id=${id}>${title}</h2><${IconButton} icon="close" label="Close" disabled=${isLocked} onClick=${closeDialog} /></header>
    ${children}
  </dialog>`;
}

/**
 * Closes once `onSubmit` has worked, and else shows its error.
 * A change that has been sent cannot be taken back, so Cancel is off meanwhile, unless the dialog `canAbort` it.
 */
export function FormDialog({ title, submit, kind = "primary", onSubmit, disabled, canAbort, isWide, children }) {
  const { closeDialog } = useApp();
  const action = useAction();
  // If it was closed meanwhile, another dialog may be open by now.
  const isOpen = useRef(true);
  useLayoutEffect(() => () => (isOpen.current = false), []);
  const run = () => action.run(async () => (await onSubmit(), isOpen.current && closeDialog()));
  const isLocked = action.busy && !canAbort;
  return html`<${Dialog} title=${title} kind=${isWide ? "wide" : ""} isLocked=${isLocked}>
    <form class="stack" onSubmit=${submitting(run)}>
      ${children}
      <${Failure} error=${action.error} />
      <footer>
        <${Button} onClick=${closeDialog} disabled=${isLocked} data-first=${kind === "danger" ? "" : null}>Cancel<//>
        <${Button} type="submit" kind=${kind} disabled=${disabled} aria-busy=${action.busy}>${submit}<//>
      </footer>
    </form>
  <//>`;
}

export const Confirm = ({ text, ...rest }) => html`<${FormDialog} kind="danger" ...${rest}><p>${text}</p><//>`;

/** `items` holds words, a function, and perhaps a class. A false one is left out. With an `icon`, its button shows the label. */
export function Menu({ label, icon, items }) {
  const [menu, id] = [useRef(), useId()];
  const onToggle = (event) => {
    if (event.newState !== "open") return;
    const [anchor, own] = [menu.current.previousElementSibling.getBoundingClientRect(), menu.current];
    own.style.left = `${Math.max(8, Math.min(anchor.left, innerWidth - own.offsetWidth - 8))}px`;
    own.style.top = `${Math.max(8, Math.min(anchor.bottom + 4, innerHeight - own.offsetHeight - 8))}px`;
    own.firstElementChild.focus();
  };
  const onKeyDown = (event) => {
    const buttons = [...menu.current.children];
    const at = buttons.indexOf(document.activeElement);
    const next = { ArrowDown: (at + 1) % buttons.length, ArrowUp: at - 1, Home: 0, End: -1 }[event.key];
    if (event.key === "Tab") menu.current.hidePopover();
    if (next !== undefined) (event.preventDefault(), buttons.at(next).focus());
  };
  const item = ([words, action, kind]) =>
    html`<button type="button" role="menuitem" tabindex="-1" class=${kind}
      onClick=${() => (menu.current.hidePopover(), action())}>${words}</button>`;
  const opens = { "aria-haspopup": "menu", popovertarget: id };
  return html`${icon ? html`<${Button} kind="small" icon=${icon} ...${opens}>${label}<//>` : html`<${IconButton} icon="more" label=${label} ...${opens} />`}
    <div id=${id} ref=${menu} popover="auto" class="menu" role="menu" aria-label=${label} onToggle=${onToggle} onKeyDown=${onKeyDown}>
      ${items.filter(Boolean).map(item)}
    </div>`;
}
