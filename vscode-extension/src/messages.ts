import * as vscode from "vscode";

const PATIENCE_MS = 2000;

/**
 * Keeps text that may hold a name from the file as text. Notifications turn `[a](b)` into a link,
 * which can run a command, and labels turn `$(a)` into an icon. A zero-width space stops both.
 */
export function literal(text: string): string {
  return text.replace(/([\]$])\(/g, "$1\u200b(");
}

export function describe(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function warn(message: string): void {
  void vscode.window.showWarningMessage(literal(message));
}

/** Waits for `work`. Once that takes long, shows progress and a button that calls `cancel`. */
export async function withPatience<T>(title: string, work: Promise<T>, cancel: () => void): Promise<T> {
  const timer = setTimeout(() => {
    const options = { location: vscode.ProgressLocation.Notification, title: literal(title), cancellable: true };
    void vscode.window.withProgress(options, (_, token) => {
      token.onCancellationRequested(cancel);
      return Promise.allSettled([work]);
    });
  }, PATIENCE_MS);
  try {
    return await work;
  } finally {
    clearTimeout(timer);
  }
}
