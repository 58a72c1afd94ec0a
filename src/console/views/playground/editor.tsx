import { autocompletion, type CompletionContext } from "@codemirror/autocomplete";
import { yaml } from "@codemirror/lang-yaml";
import { HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { type Diagnostic, lintGutter, setDiagnostics } from "@codemirror/lint";
import { EditorView, lineNumbers } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { minimalSetup } from "codemirror";
import { type ReactNode, useEffect, useEffectEvent, useRef } from "react";
import type { DraftProblem } from "../../api/types.ts";
import { complete, type Knowledge } from "./completion.ts";

const THEME = EditorView.theme({
  // It scrolls within the window, so that the mistake under it stays in sight.
  "&": { fontSize: "12.5px", color: "var(--text)", maxHeight: "max(360px, 100vh - 260px)" },
  "&.cm-focused": { outline: "2px solid var(--accent)", outlineOffset: "-2px" },
  ".cm-scroller": { fontFamily: "var(--mono)", lineHeight: "1.65", minHeight: "360px", overflow: "auto" },
  ".cm-content": { padding: "10px 0" },
  ".cm-line": { paddingLeft: "5ch", textIndent: "-4.5ch" },
  ".cm-cursor": { borderLeftColor: "var(--text)" },
  ".cm-gutters": { background: "none", border: "none", color: "var(--muted)", paddingLeft: "8px" },
  "&.cm-focused > .cm-scroller > .cm-selectionLayer .cm-selectionBackground, .cm-selectionBackground": {
    background: "var(--accent-soft)",
  },
  ".cm-tooltip": {
    background: "var(--surface)",
    border: "1px solid var(--line-strong)",
    borderRadius: "6px",
    overflow: "hidden",
  },
  ".cm-tooltip-autocomplete ul li[aria-selected]": { background: "var(--accent-soft)", color: "var(--text)" },
  // The defaults are images in data: addresses, which the page's policy refuses.
  ".cm-lintRange-error": {
    backgroundImage: "none",
    textDecoration: "underline wavy var(--bad)",
    textUnderlineOffset: "3px",
  },
  ".cm-lint-marker-error": {
    content: "normal",
    background: "var(--bad)",
    borderRadius: "50%",
    width: "8px",
    height: "8px",
    margin: "6px 0",
  },
});

const COLORS = HighlightStyle.define([
  { tag: tags.definition(tags.propertyName), color: "var(--accent)" },
  { tag: tags.string, color: "var(--good)" },
  { tag: [tags.comment, tags.separator, tags.brace, tags.squareBracket], color: "var(--muted)" },
]);

interface EditorProps {
  text: string;
  problem: DraftProblem | undefined;
  knowledge: Knowledge;
  onChange(text: string): void;
}

export function Editor({ text, problem, knowledge, onChange }: EditorProps): ReactNode {
  const host = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(null);
  const changed = useEffectEvent(onChange);
  const offered = useEffectEvent((context: CompletionContext) => complete(context, knowledge));
  const firstText = useRef(text);

  useEffect(() => {
    // In a shadow root its styles are constructed sheets, which a strict Content-Security-Policy allows.
    const root = host.current?.shadowRoot ?? host.current?.attachShadow({ mode: "open" });
    const editor = new EditorView({
      root,
      parent: root,
      doc: firstText.current,
      extensions: [
        [
          minimalSetup,
          lineNumbers(),
          lintGutter(),
          yaml(),
          syntaxHighlighting(COLORS),
          THEME,
          EditorView.lineWrapping,
        ],
        // Nothing is selected until an arrow key is pressed, so Enter never replaces a word that was typed in full.
        autocompletion({ override: [(context) => offered(context)], icons: false, selectOnOpen: false }),
        EditorView.contentAttributes.of({ "aria-label": "Attributes and audiences", tabindex: "0" }),
        EditorView.updateListener.of(({ docChanged, state }) => docChanged && changed(state.doc.toString())),
      ],
    });
    view.current = editor;
    return () => editor.destroy();
  }, []);

  useEffect(() => {
    const editor = view.current as EditorView;
    editor.dispatch(setDiagnostics(editor.state, problem ? [diagnosticOf(editor, problem)] : []));
  }, [problem]);

  return <div ref={host} />;
}

function diagnosticOf({ state: { doc } }: EditorView, { line, message }: DraftProblem): Diagnostic {
  const { from, to, text } = doc.line(Math.min(Math.max(line, 1), doc.lines));
  return { from: from + text.length - text.trimStart().length, to, severity: "error", message };
}
