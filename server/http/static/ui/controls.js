// Buttons and form fields. Each field has a label, and ties its help and its error to its input.

import { sentence } from "./format.js";
import { Icon } from "./icons.js";
import { html, useId, useLayoutEffect, useRef } from "./preact.js";

export const Button = ({ kind = "", icon, children, ...rest }) =>
  html`<button type="button" class="button ${kind}" ...${rest}>${icon && html`<${Icon} name=${icon} />`}${children}</button>`;

export const IconButton = ({ icon, label, ...rest }) =>
  html`<button type="button" class="icon-button" aria-label=${label} title=${label} ...${rest}><${Icon} name=${icon} /></button>`;

function Labelled({ label, hideLabel, help, error, control }) {
  const id = useId();
  const note = error || help;
  return html`<div class="field">
    <label for=${id} class=${hideLabel ? "offscreen" : ""}>${label}</label>
    ${control({ id, "aria-invalid": Boolean(error), "aria-describedby": note ? `${id}-note` : null })}
    <p id="${id}-note" class=${error ? "field-error" : "help"} aria-live="polite">${error ? sentence(error) : help}</p>
  </div>`;
}

export function TextField({ label, hideLabel, help, error, onValue, code, rows, ...rest }) {
  const input = { class: code ? "mono" : "", spellcheck: false, autocomplete: "off", autocapitalize: "off", ...rest };
  const onInput = (event) => onValue(event.target.value);
  const control = (ties) =>
    html`<${rows ? "textarea" : "input"} rows=${rows} onInput=${onInput} ...${ties} ...${input} />`;
  return html`<${Labelled} ...${{ label, hideLabel, help, error, control }} />`;
}

/** `options` holds pairs of a value and its words, or of a heading and a list of such pairs. */
export function Select({ label, hideLabel, help, options, onValue, ...rest }) {
  const option = ([value, words]) =>
    Array.isArray(words)
      ? words.length > 0 && html`<optgroup label=${value}>${words.map(option)}</optgroup>`
      : html`<option value=${value}>${words}</option>`;
  const onChange = (event) => onValue(event.target.value);
  const control = (ties) => html`<select onChange=${onChange} ...${ties} ...${rest}>${options.map(option)}</select>`;
  return html`<${Labelled} ...${{ label, hideLabel, help, control }} />`;
}

export function Checkbox({ label, help, onValue, ...rest }) {
  const id = useId();
  return html`<div class="check">
    <input id=${id} type="checkbox" aria-describedby=${help && `${id}-help`} onChange=${(event) => onValue(event.target.checked)} ...${rest} />
    <div><label for=${id}>${label}</label>${help && html`<p id="${id}-help" class="help">${help}</p>`}</div>
  </div>`;
}

export function Tick({ mixed, ...rest }) {
  const input = useRef();
  useLayoutEffect(() => void (input.current.indeterminate = Boolean(mixed)));
  return html`<input type="checkbox" ref=${input} ...${rest} />`;
}

/** `options` maps each value to its words and, if it has one, its explanation. */
export function Choices({ legend, options, value, onValue, disabled }) {
  const group = useId();
  const choice = ([option, [words, help]]) => {
    const id = `${group}-${option}`;
    return html`<label class="choice">
      <input type="radio" name=${group} checked=${option === value} onChange=${() => onValue(option)}
        aria-labelledby=${id} aria-describedby=${help && `${id}-help`} />
      <span><strong id=${id}>${words}</strong>${help && html`<span id="${id}-help" class="help">${help}</span>`}</span>
    </label>`;
  };
  return html`<fieldset disabled=${disabled}>
    <legend>${legend}</legend>
    <div class="choices">${Object.entries(options).map(choice)}</div>
  </fieldset>`;
}

/** `tabs` maps each value to its words. The arrow keys move between them. */
export function Tabs({ label, tabs, value, onValue }) {
  const values = Object.keys(tabs);
  const onKeyDown = (event) => {
    const step = { ArrowRight: 1, ArrowLeft: values.length - 1 }[event.key];
    if (!step) return;
    const next = (values.indexOf(value) + step) % values.length;
    event.currentTarget.children[next].focus();
    onValue(values[next]);
  };
  const tab = (each) =>
    html`<button type="button" role="tab" aria-selected=${each === value} tabindex=${each === value ? 0 : -1}
      onClick=${() => onValue(each)}>${tabs[each]}</button>`;
  return html`<div class="tabs" role="tablist" aria-label=${label} onKeyDown=${onKeyDown}>${values.map(tab)}</div>`;
}

export const submitting = (action) => (event) => (event.preventDefault(), action());
