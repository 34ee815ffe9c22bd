import * as vscode from "vscode";
import { describe, literal } from "./messages";
import { isSuperseded, type Server } from "./server";

const SETTLE_MS = 300;

/** The status bar's toolchain and target, for the source that `subject` gives. */
export function createStatusItem(server: Server, subject: () => vscode.TextDocument | undefined): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("lowerlens.status", vscode.StatusBarAlignment.Right, 200);
  item.name = "Lowerlens";
  item.command = "lowerlens.menu";
  let timer: NodeJS.Timeout | undefined;

  function show(text: string, problem: string | null): void {
    item.text = `${problem === null ? "$(chip)" : "$(warning)"} ${literal(text)}`;
    item.tooltip = problem ?? "Lowerlens: pick a stage, the target or the toolchain";
    item.show();
  }

  async function update(): Promise<void> {
    const document = subject();
    if (!document) {
      item.hide();
      return;
    }
    try {
      const { toolchain, target, problem } = await server.request("status", document, {});
      if (subject() === document) {
        show(`${toolchain ?? "no LLVM"} · ${target}`, problem);
      }
    } catch (error) {
      if (subject() === document && !isSuperseded(error)) {
        show("Lowerlens", describe(error));
      }
    }
  }

  function schedule(): void {
    clearTimeout(timer);
    timer = setTimeout(() => void update(), SETTLE_MS);
  }

  schedule();
  return vscode.Disposable.from(
    item,
    server.onRefresh(schedule),
    vscode.window.onDidChangeActiveTextEditor(schedule),
    // Setting a document's language opens it anew.
    vscode.workspace.onDidOpenTextDocument(schedule),
    vscode.workspace.onDidChangeTextDocument(({ document }) => {
      if (document === subject()) {
        schedule();
      }
    }),
  );
}
