import * as vscode from "vscode";
import { columnBeside, editorOf } from "./editors";
import { Live, type Place } from "./live";
import { CONTROL_FLOW, type GraphResult, type Stage, type Subject } from "./protocol";
import type { Server } from "./server";
import type { FromPanel, ToPanel } from "./webview/messages";

/** The page holds nothing from the user's file: that arrives in messages and is set as text. */
function page(webview: vscode.Webview, files: vscode.Uri): string {
  const file = (name: string) => webview.asWebviewUri(vscode.Uri.joinPath(files, name)).toString();
  return `<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src ${webview.cspSource}; style-src ${webview.cspSource}">
<link rel="stylesheet" href="${file("graph.css")}">
</head>
<body><script src="${file("graph.js")}"></script></body>
</html>`;
}

/** A panel with the control-flow graph or a DAG stage of the function at the cursor. */
export class GraphPanel extends Live<GraphResult> {
  private readonly panel: vscode.WebviewPanel;
  private sent?: GraphResult;

  constructor(
    server: Server,
    place: Place,
    private readonly stage: Stage,
    extension: vscode.Uri,
  ) {
    super(server, place);
    const files = vscode.Uri.joinPath(extension, "dist", "webview");
    this.panel = vscode.window.createWebviewPanel(
      "lowerlens.graph",
      stage.title,
      { viewColumn: columnBeside(place.document), preserveFocus: true },
      { enableScripts: true, localResourceRoots: [files] },
    );
    this.panel.webview.html = page(this.panel.webview, files);
    this.subscriptions.push(
      this.panel.webview.onDidReceiveMessage((message: FromPanel) => this.receive(message)),
      this.panel.onDidDispose(() => {
        this.dispose();
      }),
    );
  }

  protected fetch(subject: Subject, token: vscode.CancellationToken): Promise<GraphResult | null> {
    const named = subject.line !== undefined || subject.function !== undefined;
    return named
      ? this.server.request("graph", this.source, { stage: this.stage.stage, ...subject }, token)
      : Promise.resolve(null);
  }

  protected draw(recentre: boolean): void {
    const { result, problem } = this;
    if (result && result !== this.sent) {
      this.sent = result;
      this.post({ kind: "graphs", graphs: result.graphs, blocks: this.stage.stage === CONTROL_FLOW, line: this.line, recentre });
    }
    // The tab already has the title.
    const parts = problem === undefined ? [this.busy && "Running…", ...this.caption.slice(1)] : [result && "Stale", problem];
    this.post({ kind: "state", caption: parts.filter(Boolean).join(" · "), stale: problem !== undefined });
  }

  protected link(): void {
    if (this.current) {
      this.post({ kind: "cursor", line: this.line });
    }
  }

  private post(message: ToPanel): void {
    void this.panel.webview.postMessage(message);
  }

  private async receive(message: FromPanel): Promise<void> {
    if (message.kind === "ready") {
      this.sent = undefined;
      this.draw(true);
    } else if (this.current) {
      const start = new vscode.Position(message.line, this.source.lineAt(message.line).firstNonWhitespaceCharacterIndex);
      const viewColumn = editorOf(this.source)?.viewColumn ?? vscode.ViewColumn.One;
      await vscode.window.showTextDocument(this.source, { viewColumn, selection: new vscode.Range(start, start) });
    }
  }
}
