import { homedir } from "node:os";
import * as vscode from "vscode";
import {
  DidChangeConfigurationNotification,
  ExecuteCommandRequest,
  LanguageClient,
  LSPErrorCodes,
  MessageType,
  ResponseError,
  ShowMessageNotification,
  State,
  type WorkspaceEdit,
} from "vscode-languageclient/node";
import { showBeside } from "./editors";
import { describe, literal, warn, withPatience } from "./messages";
import type { Requests } from "./protocol";
import { findServer, SECTION, serverSettings } from "./settings";

export const SOURCES = ["llvm", "llvm-mir"].flatMap((language) =>
  ["file", "untitled"].map((scheme) => ({ language, scheme })),
);

export function isSource(document: vscode.TextDocument): boolean {
  return vscode.languages.match(SOURCES, document) > 0;
}

/** Whether a request ended only because its answer is no longer wanted. */
export function isSuperseded(error: unknown): boolean {
  const codes: number[] = [LSPErrorCodes.ContentModified, LSPErrorCodes.RequestCancelled];
  return error instanceof vscode.CancellationError || (error instanceof ResponseError && codes.includes(error.code));
}

/** The language server's process, kept in step with the settings. */
export class Server implements vscode.Disposable {
  readonly log = vscode.window.createOutputChannel("Lowerlens", { log: true });
  private readonly refresh = new vscode.EventEmitter<void>();
  /** Every view and the status should be requested again. */
  readonly onRefresh = this.refresh.event;
  private program?: string | Error;
  private client: Promise<LanguageClient | Error>;
  private readonly subscriptions: vscode.Disposable;

  constructor(private readonly extension: vscode.Uri) {
    this.client = this.start();
    this.subscriptions = vscode.Disposable.from(
      this.log,
      this.refresh,
      vscode.workspace.onDidChangeConfiguration(async (change) => {
        if (change.affectsConfiguration(SECTION)) {
          await this.reconfigure();
        }
      }),
      vscode.workspace.onDidGrantWorkspaceTrust(() => this.reconfigure()),
    );
  }

  async request<M extends keyof Requests>(
    method: M,
    document: vscode.TextDocument,
    params: Requests[M][0],
    token?: vscode.CancellationToken,
  ): Promise<Requests[M][1]> {
    const client = await this.running();
    const all = { ...params, uri: client.code2ProtocolConverter.asUri(document.uri) };
    return token ? client.sendRequest(`lowerlens/${method}`, all, token) : client.sendRequest(`lowerlens/${method}`, all);
  }

  /** Like `request`, for a command that the user waits on and may cancel. */
  async ask<M extends keyof Requests>(
    method: M,
    document: vscode.TextDocument,
    params: Requests[M][0],
  ): Promise<Requests[M][1]> {
    const run = new vscode.CancellationTokenSource();
    return withPatience(`Lowerlens: finding the ${method}`, this.request(method, document, params, run.token), () => {
      run.cancel();
    });
  }

  /** Whether VS Code made the change. */
  async apply(edit: WorkspaceEdit): Promise<boolean> {
    const client = await this.running();
    return vscode.workspace.applyEdit(await client.protocol2CodeConverter.asWorkspaceEdit(edit));
  }

  restart(): void {
    this.client = this.stop().then(() => this.start());
    this.refresh.fire();
  }

  async stop(): Promise<void> {
    const client = await this.client;
    if (client instanceof LanguageClient) {
      await client.dispose().catch((error: unknown) => {
        this.log.warn(describe(error));
      });
    }
  }

  dispose(): void {
    this.subscriptions.dispose();
  }

  private async running(): Promise<LanguageClient> {
    const client = await this.client;
    if (client instanceof Error) {
      throw client;
    }
    return client;
  }

  private async start(): Promise<LanguageClient | Error> {
    const program = (this.program = findServer(this.extension));
    if (program instanceof Error) {
      void vscode.window.showErrorMessage(program.message, "Open Settings").then(async (open) => {
        if (open) {
          await vscode.commands.executeCommand("workbench.action.openSettings", "lowerlens.server");
        }
      });
      return program;
    }
    const client: LanguageClient = new LanguageClient(
      SECTION,
      "Lowerlens",
      // Away from the workspace, no relative path can make the server run one of its programs.
      { command: program, args: ["lsp"], options: { cwd: homedir() } },
      {
        documentSelector: SOURCES,
        outputChannel: this.log,
        initializationOptions: serverSettings,
        middleware: {
          // A refusal is meant for the user. The client would call it a failed request, and open the log.
          executeCommand: (command, all) =>
            client.sendRequest(ExecuteCommandRequest.type, { command, arguments: all }).catch((error: unknown) => {
              if (!isSuperseded(error)) {
                warn(describe(error));
              }
            }),
          workspace: { configuration: ({ items }) => items.map(serverSettings) },
          window: {
            showDocument: async ({ uri, selection, takeFocus }) => {
              const convert = client.protocol2CodeConverter;
              await showBeside(convert.asUri(uri), { selection: convert.asRange(selection), preserveFocus: !takeFocus });
              return { success: true };
            },
          },
        },
      },
    );
    client.registerFeature({
      fillClientCapabilities: (capabilities) => {
        capabilities.experimental = { lowerlensViews: true };
      },
      initialize: () => undefined,
      getState: () => ({ kind: "static" }),
      clear: () => undefined,
    });
    client.onNotification("lowerlens/refresh", () => {
      this.refresh.fire();
    });
    try {
      await client.start();
    } catch (error) {
      return new Error(`${program} did not start: ${describe(error)}`);
    }
    client.onNotification(ShowMessageNotification.type, ({ type, message }) => {
      if (type === MessageType.Info) {
        void vscode.window.showInformationMessage(literal(message));
      } else {
        warn(message);
      }
    });
    // The client restarts a server that crashed.
    client.onDidChangeState(({ newState }) => {
      if (newState === State.Running) {
        this.refresh.fire();
      }
    });
    return client;
  }

  private async reconfigure(): Promise<void> {
    const client = await this.client;
    if (describe(findServer(this.extension)) !== describe(this.program)) {
      this.restart();
    } else if (client instanceof LanguageClient) {
      const settings = { [SECTION]: serverSettings() };
      await client.sendNotification(DidChangeConfigurationNotification.type, { settings });
    }
  }
}
