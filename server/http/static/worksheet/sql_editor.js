// CodeMirror, in a shadow root. There it adopts its style sheet, where in the page it would add a <style> element,
// which the content security policy forbids.

import { html, useLayoutEffect, useRef } from "../ui/preact.js";
import * as cm from "../vendor/codemirror.js";
import { completing } from "./completion.js";
import { language } from "./dialect.js";

const tint = (colour, percent) => `color-mix(in srgb, var(--${colour}) ${percent}%, transparent)`;
const PARSE_MILLISECONDS = 500;

const THEME = cm.EditorView.theme({
  "&": { height: "100%", fontSize: "13px" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { fontFamily: "var(--mono)", lineHeight: "1.55" },
  ".cm-content": { padding: "8px 0" },
  ".cm-gutters": { border: "none", background: "var(--sunken)", color: "var(--muted)" },
  ".cm-lineNumbers .cm-gutterElement": { minWidth: "30px", padding: "0 7px" },
  ".cm-cursor": { borderLeftColor: "var(--text)" },
  ".cm-selectionBackground": { background: `${tint("accent", 24)} !important` },
  "&.cm-focused .cm-matchingBracket": { background: tint("muted", 28) },
  ".cm-placeholder": { color: "var(--muted)" },
  ".cm-lintRange-error": { background: tint("bad", 16), textDecoration: "underline wavy var(--bad)", paddingBottom: 0 },
  ".cm-diagnostic-error": { borderLeftColor: "var(--bad)", maxWidth: "60ch" },
  ".cm-tooltip": { border: "1px solid var(--line)", borderRadius: "8px", background: "var(--surface)", boxShadow: "var(--shadow)" },
  ".cm-tooltip.cm-tooltip-autocomplete > ul": { padding: "4px", fontFamily: "var(--mono)", maxHeight: "14em" },
  ".cm-tooltip.cm-tooltip-autocomplete > ul > li": { padding: "3px 8px", borderRadius: "5px" },
  ".cm-tooltip.cm-tooltip-autocomplete > ul > li[aria-selected]": { background: tint("accent", 18), color: "inherit" },
  ".cm-completionMatchedText": { textDecoration: "none", fontWeight: 700 },
  ".cm-completionDetail": { marginLeft: "14px", color: "var(--muted)", fontStyle: "normal" },
});

const COLOURS = cm.HighlightStyle.define([
  { tag: [cm.tags.keyword, cm.tags.typeName], color: "var(--accent)", fontWeight: 600 },
  { tag: cm.tags.string, color: "var(--warn)" },
  { tag: cm.tags.special(cm.tags.string), color: "inherit" },
  { tag: [cm.tags.number, cm.tags.bool, cm.tags.null], color: "light-dark(#1d56b8, #8db8ff)" },
  { tag: cm.tags.comment, color: "var(--muted)", fontStyle: "italic" },
]);

// When Chromium itself replaces a selection, it keeps the text's colour in an inline style, which the policy refuses.
const TYPING_OVER = cm.EditorView.domEventHandlers({
  beforeinput({ inputType, data }, view) {
    const { from, to, empty } = view.state.selection.main;
    if (empty || inputType !== "insertText" || !data) return false;
    const typed = () => view.state.update(view.state.replaceSelection(data), { userEvent: "input.type", scrollIntoView: true });
    if (!view.state.facet(cm.EditorView.inputHandler).some((handle) => handle(view, from, to, data, typed))) view.dispatch(typed());
    return true;
  },
  compositionstart(_, view) {
    if (!view.state.selection.main.empty) view.dispatch(view.state.replaceSelection(""));
  },
});

/** It starts with `text`, and then keeps its own. `handle` is a ref, which is given the methods of `handleOf`. */
export function SqlEditor({ handle, text, ...props }) {
  const [host, latest] = [useRef(), useRef()];
  latest.current = props;
  useLayoutEffect(() => {
    const run = () => (cm.closeCompletion(view), latest.current.onRun(), true);
    const view = new cm.EditorView({
      parent: host.current.attachShadow({ mode: "open" }),
      doc: text,
      selection: { anchor: text.length },
      extensions: [
        ...[THEME, TYPING_OVER, language, cm.syntaxHighlighting(COLOURS), cm.EditorView.lineWrapping, cm.lineNumbers()],
        ...[cm.history(), cm.drawSelection(), cm.bracketMatching(), cm.closeBrackets()],
        cm.placeholder("SELECT …"),
        // With nothing chosen at first, Enter after a new alias breaks the line, and does not replace the alias.
        cm.autocompletion({ override: [completing(() => latest.current.schemas)], icons: false, selectOnOpen: false }),
        // Tab only accepts an offered completion. Otherwise it leaves the editor, as it does any field.
        cm.keymap.of([
          { key: "Mod-Enter", run },
          { key: "Shift-Mod-Enter", run: (view) => !selectStatement(view) || run() },
          { key: "Tab", run: (view) => cm.acceptCompletion(view) || (cm.moveCompletionSelection(true)(view) && cm.acceptCompletion(view)) },
          ...[...cm.closeBracketsKeymap, ...cm.defaultKeymap, ...cm.historyKeymap],
        ]),
        cm.EditorView.contentAttributes.of({ "aria-label": "SQL" }),
        cm.EditorView.updateListener.of(({ state, docChanged, selectionSet }) => {
          if (docChanged) (latest.current.onText(state.doc.toString()), handle.current.clearError());
          if (docChanged || selectionSet) latest.current.onSelect(!state.selection.main.empty);
        }),
      ],
    });
    handle.current = handleOf(view);
    return () => view.destroy();
  }, []);
  return html`<div class="sql-editor" ref=${host} />`;
}

function handleOf(view) {
  let marks = [];
  const mark = (all) => view.dispatch(cm.setDiagnostics(view.state, (marks = all)));
  return {
    focus: () => view.focus(),
    insert: (text) => (view.dispatch(view.state.replaceSelection(text), { scrollIntoView: true }), view.focus()),
    selectStatement: () => selectStatement(view),
    clearError: () => marks.length && mark([]),

    /** Returns what is to run: the selection, or else all. */
    toRun() {
      const { doc, selection } = view.state;
      const { from, to } = selection.main.empty ? { from: 0, to: doc.length } : selection.main;
      return { sql: doc.sliceString(from, to), from, doc };
    },

    /** Marks the word that an error points at, unless the text has changed since it ran. Returns its line and column. */
    markError(ran, position, message) {
      if (!position || !view.state.doc.eq(ran.doc)) return null;
      // The server counts code points from 1, and the editor counts UTF-16 units from 0.
      const start = [...ran.sql].slice(0, position - 1).join("").length;
      const rest = ran.sql.slice(start);
      // An error at the end of the input has no word of its own, so it gets the last one.
      const word = rest.trim() ? /^\s*(?:(?:[\p{L}\p{N}_$]+|"[^"]*"|'[^']*')\.?)+|^\s*./u.exec(rest) : /\S*\s*$/.exec(ran.sql.slice(-200));
      const from = ran.from + (rest.trim() ? start : ran.sql.length - word[0].length);
      mark([...marks, { from, to: from + word[0].trimEnd().length, severity: "error", message }]);
      view.dispatch({ effects: cm.EditorView.scrollIntoView(from) });
      const line = ran.doc.lineAt(from);
      return `Line ${line.number}, column ${[...line.text.slice(0, from - line.from)].length + 1}`;
    },
  };
}

/** Selects the statement that the cursor is in, or else the one before it. */
function selectStatement(view) {
  const { doc, selection } = view.state;
  const statements = cm.ensureSyntaxTree(view.state, doc.length, PARSE_MILLISECONDS)?.topNode.getChildren("Statement") ?? [];
  const found = statements.findLast(({ from }) => from <= selection.main.head) ?? statements[0];
  if (found) view.dispatch({ selection: { anchor: found.from, head: found.to } });
  return Boolean(found);
}
