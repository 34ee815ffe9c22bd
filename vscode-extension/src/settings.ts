import { accessSync, constants, statSync } from "node:fs";
import { homedir } from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";
import type { Settings } from "./protocol";

export const SECTION = "lowerlens";
const PROGRAM = process.platform === "win32" ? "lowerlens.exe" : "lowerlens";

function text(key: string): string | null {
  const value = vscode.workspace.getConfiguration(SECTION).get(key);
  return typeof value === "string" && value !== "" ? value : null;
}

/**
 * A setting that names programs to run. VS Code hides an untrusted workspace's own value, as
 * package.json asks; a path of the user's that leads into the workspace is dropped here.
 */
function programPath(key: string): string | null {
  const value = text(key)?.replace(/^~(?=[/\\]|$)/, homedir);
  if (value === undefined || path.isAbsolute(value)) {
    return value ?? null;
  }
  const folder = vscode.workspace.workspaceFolders?.[0];
  if (!folder || !vscode.workspace.isTrusted) {
    return null;
  }
  return path.join(folder.uri.fsPath, value.replace(/^\$\{workspaceFolder\}/, ""));
}

export function serverSettings(): Settings {
  return {
    engine: text("engine"),
    llvm: programPath("llvm"),
    triple: text("triple"),
    cpu: text("cpu"),
    // Never a setting, which a workspace could set for itself.
    trusted: vscode.workspace.isTrusted,
  };
}

function isProgram(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}

/** The server that the settings name, or else the bundled one, or else the one on PATH. */
export function findServer(extension: vscode.Uri): string | Error {
  const named = programPath("server");
  if (named !== null) {
    return isProgram(named) ? named : new Error(`The setting lowerlens.server names ${named}, which is not a program.`);
  }
  const searched = (process.env.PATH ?? "").split(path.delimiter).filter((folder) => path.isAbsolute(folder));
  const candidates = [path.join(extension.fsPath, "bin"), ...searched].map((folder) => path.join(folder, PROGRAM));
  return (
    candidates.find(isProgram) ??
    new Error(
      "The lowerlens server was not found. Run scripts/install in a lowerlens checkout, or set lowerlens.server to its path.",
    )
  );
}
