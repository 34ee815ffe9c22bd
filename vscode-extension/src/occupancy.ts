import * as vscode from "vscode";
import { editorOf } from "./editors";
import type { Place } from "./live";
import { type Choice, enter, pick } from "./pickers";
import { OCCUPANCY, type ViewResult } from "./protocol";
import type { Server } from "./server";
import type { Views } from "./views";

/** The commands of the occupancy view. Its own buttons pass its URI. */
export function occupancyCommands(server: Server, views: Views, here: () => Required<Place>) {
  function find(uri?: vscode.Uri) {
    const clicked = views.at(uri);
    const place = clicked ? { document: clicked.source, line: clicked.line } : here();
    const view = views.of(place.document, OCCUPANCY);
    return { place, view, trials: view?.options.trials ?? [] };
  }

  /** Opens the view once the server has taken the trials, so that a mistyped one never enters it. */
  async function show({ place, view, trials }: ReturnType<typeof find>): Promise<ViewResult | null> {
    const options = { stage: OCCUPANCY, trials };
    const atCursor = view?.pinned ? null : await server.ask("view", place.document, { ...options, line: place.line });
    const shown = view?.result?.function ?? undefined;
    const result = atCursor ?? (await server.ask("view", place.document, { ...options, function: shown }));
    if (view?.editor) {
      view.change(options);
    } else {
      await views.open(place, options);
    }
    return result;
  }

  return {
    showOccupancy: () => views.open(here(), { stage: OCCUPANCY }),
    goToPeak: async (uri?: vscode.Uri) => {
      const found = find(uri);
      const { document } = found.place;
      const line = (await show(found))?.peak;
      if (typeof line !== "number") {
        throw new Error("This function has no peak to go to; the view says why.");
      }
      const start = new vscode.Position(line, document.lineAt(line).firstNonWhitespaceCharacterIndex);
      const viewColumn = editorOf(document)?.viewColumn ?? vscode.ViewColumn.One;
      await vscode.window.showTextDocument(document, { viewColumn, selection: new vscode.Range(start, start) });
    },
    whatIf: async (uri?: vscode.Uri) => {
      const found = find(uri);
      const suggestions = (await show(found))?.suggestions ?? [];
      const choices: Choice<string[] | null>[] = suggestions.map((trial) => [trial, [...found.trials, trial]]);
      choices.push(["Another attribute, GPU or LDS size…", null]);
      if (found.trials.length > 0) {
        choices.push(["Drop all trials", []]);
      }
      const trials = (await pick("What if", choices)) ?? [
        ...found.trials,
        await enter("Attributes as KEY=VALUE, a GPU, or dynamic-lds=BYTES", "amdgpu-waves-per-eu=2 gfx950"),
      ];
      await show({ ...found, view: views.of(found.place.document, OCCUPANCY), trials });
    },
    applyTrial: async (uri?: vscode.Uri, title?: string) => {
      const { view } = find(uri);
      const result = view?.current;
      const actions = (result?.actions ?? []).filter((action) => title === undefined || action.title === title);
      const action = actions.length > 1 ? await pick("Apply", actions.map((each) => [each.title, each] as const)) : actions[0];
      if (!action) {
        throw new Error("No trial has an attribute to apply. Add one with “Lowerlens: What If”.");
      }
      if (view?.source.version !== result?.version || !(await server.apply(action.edit))) {
        throw new Error("The file changed, so nothing was applied. Try again.");
      }
    },
  };
}
