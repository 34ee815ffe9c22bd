import * as vscode from "vscode";

/** Where a document is shown, if it is. */
export function editorOf(document: vscode.TextDocument): vscode.TextEditor | undefined {
  return vscode.window.visibleTextEditors.find((editor) => editor.document === document);
}

/** The column to the right of a source. */
export function columnBeside(source: vscode.TextDocument): vscode.ViewColumn {
  const column = editorOf(source)?.viewColumn ?? vscode.ViewColumn.One;
  return vscode.window.tabGroups.all.find((group) => group.viewColumn > column)?.viewColumn ?? vscode.ViewColumn.Beside;
}

/** Shows a file where it already is, or else beside the active editor, which it must not cover. */
export async function showBeside(uri: vscode.Uri, options: vscode.TextDocumentShowOptions): Promise<void> {
  const document = await vscode.workspace.openTextDocument(uri);
  const active = vscode.window.activeTextEditor?.document;
  const viewColumn = editorOf(document)?.viewColumn ?? (active && columnBeside(active));
  await vscode.window.showTextDocument(document, { ...options, viewColumn });
}
