import * as vscode from "vscode";
import { editorOf } from "./editors";
import { describe, withPatience } from "./messages";
import type { Rendering, Subject } from "./protocol";
import { isSuperseded, type Server } from "./server";

const TYPING_MS = 120;

/** A source document and the cursor's line in it. Without a line, the whole file. */
export interface Place {
  document: vscode.TextDocument;
  line?: number;
}

/** A result that keeps up with its source: with edits, and with the function at the cursor. */
export abstract class Live<T extends Rendering> implements vscode.Disposable {
  readonly source: vscode.TextDocument;
  /** The source cursor's line. */
  line = 0;
  /** Show the whole file, wherever the cursor is. */
  whole = false;
  /** Stay on the function when the cursor leaves it. */
  pinned = false;
  /** The last good result. */
  result?: T;
  /** Why the last request failed. */
  problem?: string;
  /** The next result answers a new question, so it is scrolled to the cursor. */
  private fresh = true;
  private run?: vscode.CancellationTokenSource;
  protected readonly subscriptions: { dispose(): unknown }[];

  protected constructor(
    protected readonly server: Server,
    place: Place,
  ) {
    this.source = place.document;
    this.moveTo(place);
    this.subscriptions = [
      server.onRefresh(() => {
        this.refresh();
      }),
      vscode.workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
        if (document === this.source && contentChanges.length > 0) {
          this.refresh(TYPING_MS);
        }
      }),
      vscode.workspace.onDidCloseTextDocument((document) => {
        if (document === this.source) {
          this.stop("The source was closed.");
        }
      }),
      vscode.window.onDidChangeTextEditorSelection(({ textEditor }) => {
        if (textEditor.document === this.source) {
          this.follow(textEditor.selection.active.line);
        }
      }),
    ];
  }

  protected abstract fetch(subject: Subject, token: vscode.CancellationToken): Promise<T | null>;
  /** The result or its state changed. `scroll` asks to bring the cursor's part into sight. */
  protected abstract draw(scroll: boolean): void;
  /** The source cursor moved to another line. */
  protected abstract link(): void;

  get busy(): boolean {
    return this.run !== undefined;
  }

  /** The result, if its lines are true of the source as it is now. */
  get current(): T | undefined {
    return this.problem === undefined && this.result?.version === this.source.version ? this.result : undefined;
  }

  /** What the result shows, and who computed it. A long name comes last, where it may be cut off. */
  get caption(): string[] {
    const { result } = this;
    return result ? [result.title, result.provenance, result.function === null ? "whole file" : `@${result.function}`] : [];
  }

  moveTo({ line }: Place): void {
    this.whole = line === undefined;
    this.line = line ?? editorOf(this.source)?.selection.active.line ?? 0;
  }

  /** Asks a new question about the same source. */
  renew(): void {
    this.fresh = true;
    this.refresh();
  }

  refresh(delay = 0): void {
    this.run?.cancel();
    const run = (this.run = new vscode.CancellationTokenSource());
    const timer = setTimeout(() => void this.update(run.token), delay);
    run.token.onCancellationRequested(() => {
      clearTimeout(timer);
    });
    this.draw(false);
  }

  dispose(): void {
    this.run?.cancel();
    vscode.Disposable.from(...this.subscriptions).dispose();
  }

  private stop(problem: string): void {
    this.run?.cancel();
    this.run = undefined;
    this.problem = problem;
    this.draw(false);
  }

  private follow(line: number): void {
    if (this.line === line) {
      return;
    }
    this.line = line;
    const range = this.problem === undefined ? this.result?.range : undefined;
    if (!this.whole && !this.pinned && !(range && range[0] <= line && line <= range[1])) {
      this.refresh(TYPING_MS);
    }
    this.link();
  }

  /** Asks for the function at the cursor or, where there is none, for what is already shown. */
  private async fetchSubject(token: vscode.CancellationToken): Promise<T | null> {
    const shown = this.result?.function ?? undefined;
    if (this.whole) {
      return this.fetch({}, token);
    }
    const atCursor = this.pinned && shown !== undefined ? null : await this.fetch({ line: this.line }, token);
    return atCursor ?? this.fetch({ function: shown }, token);
  }

  private async update(token: vscode.CancellationToken): Promise<void> {
    const [outcome] = await Promise.allSettled([
      withPatience("Lowerlens: compiling", this.fetchSubject(token), () => {
        this.stop("Cancelled.");
      }),
    ]);
    if (token.isCancellationRequested) {
      return;
    }
    if (outcome.status === "rejected" && isSuperseded(outcome.reason)) {
      this.refresh(TYPING_MS);
    } else if (outcome.status === "rejected") {
      this.stop(describe(outcome.reason));
    } else if (outcome.value === null) {
      this.stop("Put the cursor in a function.");
    } else {
      const scroll = this.fresh || outcome.value.function !== this.result?.function;
      this.result = outcome.value;
      this.run = this.problem = undefined;
      this.fresh = false;
      this.draw(scroll);
    }
  }
}
