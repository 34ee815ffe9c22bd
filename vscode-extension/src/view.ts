import * as vscode from "vscode";
import { editorOf } from "./editors";
import { Live, type Place } from "./live";
import { Margin } from "./margin";
import { OCCUPANCY, type Stage, type Subject, type ViewOptions, type ViewResult } from "./protocol";
import type { Server } from "./server";

const NOTE_WIDTH = 72;
const NOTE_LINE = new RegExp(String.raw`\S.{0,${String(NOTE_WIDTH)}}(?=\s|$)|\S+`, "g");

/** For each line, whether its link is inferred. */
type Linked = Map<number, boolean>;

function lineStyle(colour: string): vscode.TextEditorDecorationType {
  return vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    backgroundColor: new vscode.ThemeColor(colour),
    overviewRulerColor: new vscode.ThemeColor("editorOverviewRuler.rangeHighlightForeground"),
  });
}

/** The line to go to among linked ones: the first whose link is certain, or else the first. */
function best(lines: Linked): number | undefined {
  const sorted = [...lines.keys()].sort((a, b) => a - b);
  return sorted.find((line) => lines.get(line) === false) ?? sorted[0];
}

function lineRange(line: number): vscode.Range {
  return new vscode.Range(line, 0, line, 0);
}

/** One stage of a source, as a read-only document whose lines are linked to the source's. */
export class View extends Live<ViewResult> {
  options: ViewOptions;
  /** The list through which a view of one pass can step. */
  passes: Stage[] = [];
  /** The document's text: the notes, then the result. */
  text = "";
  private header = 0;
  private scrollPending = false;
  private readonly certain = lineStyle("lowerlens.linkedLine");
  private readonly inferred = lineStyle("lowerlens.inferredLine");
  private readonly margin = new Margin();
  private readonly dimmed = vscode.window.createTextEditorDecorationType({ opacity: "0.5" });

  constructor(
    server: Server,
    place: Place,
    options: ViewOptions,
    readonly uri: vscode.Uri,
    private readonly changed: (uri: vscode.Uri) => void,
  ) {
    super(server, place);
    this.options = options;
    this.subscriptions.push(
      this.certain,
      this.inferred,
      this.dimmed,
      this.margin,
      // VS Code drops a change that is announced while it is still opening the document.
      vscode.window.onDidChangeVisibleTextEditors(() => {
        this.draw(false);
      }),
      vscode.workspace.onDidChangeTextDocument(({ document }) => {
        if (document === this.editor?.document) {
          this.decorate();
        }
      }),
      vscode.window.onDidChangeTextEditorSelection(({ textEditor, kind }) => {
        // New text moves the selection too, but only the user's moves have a kind.
        if (kind !== undefined && textEditor === this.editor && textEditor === vscode.window.activeTextEditor) {
          const lines = this.linked("view", textEditor.selection.active.line);
          this.highlight(editorOf(this.source), lines, true);
          this.highlight(textEditor, this.linked("source", best(lines)), false);
        }
      }),
    );
  }

  get editor(): vscode.TextEditor | undefined {
    return vscode.window.visibleTextEditors.find(({ document }) => document.uri.toString() === this.uri.toString());
  }

  /** Why the text shown is not for the source as it is, if that is so. */
  get staleness(): string | undefined {
    return this.result && this.problem;
  }

  /** A report is read from its top, so it does not scroll with the source. */
  get isReport(): boolean {
    return this.options.stage === OCCUPANCY;
  }

  change(options: Partial<ViewOptions>): void {
    this.options = { ...this.options, ...options };
    this.renew();
  }

  step(count: number): void {
    const next = this.passes[this.passes.findIndex(({ stage }) => stage === this.options.stage) + count];
    if (next) {
      this.change({ stage: next.stage });
    }
  }

  sourceLine(viewLine: number): number | undefined {
    return best(this.linked("view", viewLine));
  }

  protected fetch(subject: Subject, token: vscode.CancellationToken): Promise<ViewResult | null> {
    return this.server.request("view", this.source, { ...this.options, ...subject }, token);
  }

  protected draw(scroll: boolean): void {
    const notes = (this.result?.notes ?? [this.problem ?? ""]).flatMap((note) => note.match(NOTE_LINE) ?? []);
    const comment = this.result?.language === "diff" ? "#" : ";";
    this.header = notes.length;
    this.text = notes.map((line) => `${comment} ${line}\n`).join("") + (this.result?.text.replace(/\r\n/g, "\n") ?? "");
    this.scrollPending ||= scroll;
    this.changed(this.uri);
    this.decorate();
  }

  protected link(): void {
    this.scrollPending = this.current !== undefined && !this.isReport;
    this.decorate();
  }

  /** The lines on the other side that are linked to a line of `side`. */
  private linked(side: "source" | "view", line: number | undefined): Linked {
    const lines: Linked = new Map();
    for (const [view, source, inferred] of this.current?.links ?? []) {
      const [from, to] = side === "source" ? [source, view + this.header] : [view + this.header, source];
      if (from === line && lines.get(to) !== false) {
        lines.set(to, inferred);
      }
    }
    return lines;
  }

  private highlight(editor: vscode.TextEditor | undefined, lines: Linked, scroll: boolean): void {
    const ranges = (inferred: boolean) => [...lines].filter((line) => line[1] === inferred).map(([line]) => lineRange(line));
    editor?.setDecorations(this.certain, ranges(false));
    editor?.setDecorations(this.inferred, ranges(true));
    const line = best(lines);
    if (scroll && line !== undefined) {
      editor?.revealRange(lineRange(line), vscode.TextEditorRevealType.InCenterIfOutsideViewport);
    }
  }

  private decorate(): void {
    const editor = this.editor;
    this.highlight(editorOf(this.source), new Map(), false);
    // While the user types, the old marks move with their lines.
    if (this.current || this.problem !== undefined) {
      this.margin.draw(editorOf(this.source), this.current?.marks);
    }
    // VS Code fetches new text later, and this is called again when it has.
    if (editor?.document.getText() !== this.text) {
      return;
    }
    const { document } = editor;
    if (this.result && document.languageId !== this.result.language) {
      void vscode.languages.setTextDocumentLanguage(document, this.result.language);
    }
    editor.setDecorations(this.dimmed, this.staleness ? [new vscode.Range(0, 0, document.lineCount, 0)] : []);
    if (this.isReport && this.scrollPending) {
      editor.revealRange(lineRange(0));
    }
    this.highlight(editor, this.linked("source", this.line), this.scrollPending && !this.isReport);
    this.scrollPending = false;
  }
}
