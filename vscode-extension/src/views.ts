import * as path from "node:path";
import * as vscode from "vscode";
import { columnBeside } from "./editors";
import type { Place } from "./live";
import { literal } from "./messages";
import type { Stage, ViewOptions } from "./protocol";
import type { Server } from "./server";
import { View } from "./view";

const SCHEME = "lowerlens";
const TOP = new vscode.Range(0, 0, 0, 0);

/** The open side views, and what VS Code asks about their documents. */
export class Views implements vscode.Disposable {
  private readonly views = new Map<string, View>();
  private readonly changed = new vscode.EventEmitter<vscode.Uri>();
  private readonly lensesChanged = new vscode.EventEmitter<void>();
  private readonly subscriptions: vscode.Disposable;

  constructor(private readonly server: Server) {
    this.subscriptions = vscode.Disposable.from(
      this.changed,
      this.lensesChanged,
      vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
        onDidChange: this.changed.event,
        provideTextDocumentContent: (uri) => this.at(uri)?.text ?? "This view has ended. Open it again from its source.",
      }),
      vscode.languages.registerCodeLensProvider(
        { scheme: SCHEME },
        { onDidChangeCodeLenses: this.lensesChanged.event, provideCodeLenses: ({ uri }) => this.heading(uri) },
      ),
      vscode.languages.registerDefinitionProvider(
        { scheme: SCHEME },
        {
          provideDefinition: ({ uri }, position) => {
            const view = this.at(uri);
            const line = view?.sourceLine(position.line);
            return view && line !== undefined ? new vscode.Location(view.source.uri, view.source.lineAt(line).range) : null;
          },
        },
      ),
      vscode.window.registerFileDecorationProvider({
        onDidChangeFileDecorations: this.changed.event,
        provideFileDecoration: (uri) => {
          const reason = this.at(uri)?.staleness;
          const colour = new vscode.ThemeColor("list.warningForeground");
          return reason === undefined ? null : new vscode.FileDecoration("!", `Stale: ${reason}`, colour);
        },
      }),
      vscode.window.tabGroups.onDidChangeTabs(({ closed }) => {
        this.release(closed);
      }),
    );
  }

  at(uri: vscode.Uri | undefined): View | undefined {
    return uri && this.views.get(uri.toString());
  }

  /** A source's open view of a stage. */
  of(source: vscode.TextDocument, stage: string): View | undefined {
    return [...this.views.values()].find((view) => view.source === source && view.options.stage === stage);
  }

  /** The view that has the focus, or else the visible one of the source that has it. */
  get active(): View | undefined {
    const document = vscode.window.activeTextEditor?.document;
    return this.at(document?.uri) ?? [...this.views.values()].find((view) => view.source === document && view.editor);
  }

  /** Shows a stage beside its source. With `passes`, the view stays on its function and can step. */
  async open(place: Place, options: ViewOptions, passes?: Stage[]): Promise<void> {
    const name = passes ? "passes" : options.stage.replaceAll("/", " ") + (options.against ? " compared" : "");
    const uri = vscode.Uri.from({
      scheme: SCHEME,
      path: `${name} · ${path.posix.basename(place.document.uri.path).replace(/\.\w+$/, "")}`,
      query: place.document.uri.toString(),
    });
    this.at(uri)?.dispose();
    const view = new View(this.server, place, options, uri, (changed) => {
      this.changed.fire(changed);
      this.lensesChanged.fire();
    });
    view.passes = passes ?? [];
    view.pinned = passes !== undefined;
    this.views.set(uri.toString(), view);
    view.renew();
    await vscode.window.showTextDocument(uri, { viewColumn: columnBeside(place.document), preserveFocus: true, preview: false });
  }

  dispose(): void {
    vscode.Disposable.from(this.subscriptions, ...this.views.values()).dispose();
  }

  /** The line above a view: its state, what it shows, and who computed it. */
  private heading(uri: vscode.Uri): vscode.CodeLens[] {
    const view = this.at(uri);
    if (!view) {
      return [];
    }
    const { staleness } = view;
    const lens = (title: string, command = "", tooltip = title) => new vscode.CodeLens(TOP, { title, command, tooltip });
    if (staleness !== undefined) {
      return [lens(`$(warning) Stale: ${literal(staleness)}`, "", staleness)];
    }
    return [
      ...(view.busy ? [lens("$(sync) Running…")] : []),
      ...(view.pinned ? [lens("$(pinned)", "lowerlens.togglePin", "Follow the cursor again")] : []),
      ...(view.isReport ? this.buttons(view) : []),
      ...view.caption.map((part) => lens(literal(part))),
    ];
  }

  private buttons({ uri, current }: View): vscode.CodeLens[] {
    const button = (title: string, name: string, ...more: unknown[]) =>
      new vscode.CodeLens(TOP, { title: literal(title), command: `lowerlens.${name}`, arguments: [uri, ...more] });
    return [
      ...(typeof current?.peak === "number" ? [button("Go to peak", "goToPeak")] : []),
      button("What if…", "whatIf"),
      ...(current?.actions ?? []).map(({ title }) => button(title, "applyTrial", title)),
    ];
  }

  private release(closed: readonly vscode.Tab[]): void {
    const viewIn = ({ input }: vscode.Tab) => (input instanceof vscode.TabInputText ? this.at(input.uri) : undefined);
    const open = new Set(vscode.window.tabGroups.all.flatMap((group) => group.tabs.map(viewIn)));
    for (const view of closed.map(viewIn)) {
      if (view && !open.has(view)) {
        this.views.delete(view.uri.toString());
        view.dispose();
      }
    }
  }
}
