import * as vscode from "vscode";
import type { Level, Mark } from "./protocol";

const COLOURS: Record<Level, string> = {
  normal: "editorLineNumber.foreground",
  high: "editorWarning.foreground",
  peak: "editorError.foreground",
};

/** A view's marks, drawn before the lines of its source. */
export class Margin implements vscode.Disposable {
  private readonly style = vscode.window.createTextEditorDecorationType({});
  private drawn?: { editor: vscode.TextEditor; marks: Mark[] | undefined };

  draw(editor: vscode.TextEditor | undefined, marks: Mark[] | undefined): void {
    // A kernel has thousands, and each move of the cursor asks again.
    if (!editor || (this.drawn?.editor === editor && this.drawn.marks === marks)) {
      return;
    }
    this.drawn = { editor, marks };
    editor.setDecorations(
      this.style,
      (marks ?? []).map(([line, text, level]) => ({
        range: new vscode.Range(line, 0, line, 0),
        renderOptions: { before: { contentText: text.replaceAll(" ", "\u00a0"), color: new vscode.ThemeColor(COLOURS[level]) } },
      })),
    );
  }

  dispose(): void {
    this.style.dispose();
  }
}
