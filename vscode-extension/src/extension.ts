import * as vscode from "vscode";
import { activePlace, registerCommands } from "./commands";
import { Server } from "./server";
import { createStatusItem } from "./status";
import { Views } from "./views";

let running: Server | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const server = (running = new Server(context.extensionUri));
  const views = new Views(server);
  context.subscriptions.push(
    views,
    registerCommands(server, views, context.extensionUri),
    createStatusItem(server, () => activePlace(views)?.document),
    server,
  );
}

export async function deactivate(): Promise<void> {
  await running?.stop();
}
