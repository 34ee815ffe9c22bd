import * as vscode from "vscode";
import { literal } from "./messages";

export type Choice<T> = readonly [label: string, value: T, description?: string];

/** Lets the user pick. Dismissing the list cancels the command. */
export async function pick<T>(placeHolder: string, choices: readonly Choice<T>[]): Promise<T> {
  const items = choices.map(([label, value, description]) => ({ label: literal(label), value, description }));
  const picked = await vscode.window.showQuickPick(items, { placeHolder, matchOnDescription: true });
  if (!picked) {
    throw new vscode.CancellationError();
  }
  return picked.value;
}

export async function enter(prompt: string, placeHolder: string): Promise<string> {
  const text = (await vscode.window.showInputBox({ prompt, placeHolder }))?.trim();
  if (!text) {
    throw new vscode.CancellationError();
  }
  return text;
}
