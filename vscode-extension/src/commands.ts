import * as vscode from "vscode";
import { GraphPanel } from "./graph";
import type { Place } from "./live";
import { describe, warn } from "./messages";
import { occupancyCommands } from "./occupancy";
import { type Choice, enter, pick } from "./pickers";
import { type Against, CONTROL_FLOW, type Stage } from "./protocol";
import { isSource, isSuperseded, type Server } from "./server";
import type { View } from "./view";
import type { Views } from "./views";

const LEVELS = ["O0", "O1", "O2", "O3"];

const MENU = [
  ["Show Stage…", "lowerlens.showStage"],
  ["Explain Occupancy and Spills", "lowerlens.showOccupancy"],
  ["Show Graph…", "lowerlens.showGraph"],
  ["Choose Target…", "lowerlens.chooseTarget"],
  ["Choose Toolchain…", "lowerlens.chooseToolchain"],
  ["Show Log", "lowerlens.showLog"],
] as const;

/** The source that has the focus, or whose view has it, and the cursor's line there. */
export function activePlace(views: Views): Required<Place> | undefined {
  const editor = vscode.window.activeTextEditor;
  const view = views.at(editor?.document.uri);
  if (view) {
    return { document: view.source, line: view.line };
  }
  // While a graph has the focus, no text editor does.
  const source = (editor ? [editor] : vscode.window.visibleTextEditors).find(({ document }) => isSource(document));
  return source && { document: source.document, line: source.selection.active.line };
}

function stageChoice(stage: Stage): Choice<Stage> {
  return [stage.title, stage, stage.stage];
}

export function registerCommands(server: Server, views: Views, extension: vscode.Uri): vscode.Disposable {
  let pipeline: string | undefined;

  function here(): Required<Place> {
    const place = activePlace(views);
    if (!place) {
      throw new Error("Open a .ll or .mir file first.");
    }
    return place;
  }

  /** Buttons on a view's tab pass its URI; the palette passes nothing. */
  function onView(action: (view: View) => void) {
    return (uri?: vscode.Uri) => {
      const view = views.at(uri) ?? views.active;
      if (!view) {
        throw new Error("No view is open. Open one with “Lowerlens: Show Stage”.");
      }
      action(view);
    };
  }

  async function showStage(place: Place): Promise<void> {
    const stages = (await server.ask("stages", place.document, {})).filter(({ stage }) => stage !== CONTROL_FLOW);
    const stage = await pick<Stage | null>("Stage", [...stages.map(stageChoice), ["Another pass…", null]]);
    await views.open(place, { stage: stage?.stage ?? `pass:${await enter("A pass or a pipeline", "instcombine")}` });
  }

  async function showPasses(place: Required<Place>, history: boolean): Promise<void> {
    const found = await server.ask("passes", place.document, { line: place.line, history, pipeline });
    if (!found) {
      throw new Error("Put the cursor in a function first.");
    }
    const question = `${String(found.passes.length)} passes changed ${history ? "this line" : found.function}`;
    const pass = await pick<Stage | null>(question, [
      ...found.passes.map((each) => [each.title, each] as const),
      ["Change the pipeline…", null, pipeline],
    ]);
    if (pass) {
      await views.open(place, { stage: pass.stage, diff: true, pipeline }, found.passes);
    } else {
      await choosePipeline();
      await showPasses(place, history);
    }
  }

  async function choosePipeline(): Promise<void> {
    const choice = await pick<string | null | undefined>("Pipeline", [
      ["Default", undefined],
      ...LEVELS.map((level) => [level, level] as const),
      ["Another pipeline…", null],
    ]);
    pipeline = choice === null ? await enter("A pipeline, as opt -passes takes it", "sroa,instcombine") : choice;
  }

  async function compare(): Promise<void> {
    const [place, shown] = [here(), views.active];
    const { toolchains } = await server.ask("status", place.document, {});
    const choice = await pick<Against | null>("Compare with", [
      ["Another GPU…", null],
      ["GlobalISel", { globalIsel: true }],
      ...toolchains.map(({ label, llvm }) => [label, { llvm }] as const),
    ]);
    const against = choice ?? { cpu: await enter("The GPU to compare with", "gfx1100") };
    const stage = shown?.passes.length === 0 && !shown.isReport ? shown.options.stage : "asm";
    await views.open(place, { stage, against });
  }

  async function choose(what: "Target" | "Toolchain"): Promise<void> {
    const { document } = here();
    const status = await server.ask("status", document, {});
    const choices = what === "Target" ? status.targets : status.toolchains;
    if (choices.length === 0) {
      throw new Error(status.problem ?? "There is nothing to choose from.");
    }
    const choice = await pick<object>(what, choices.map(({ label, ...rest }) => [label, rest] as const));
    await server.ask("choose", document, choice);
  }

  const commands: Record<string, (...all: never[]) => unknown> = {
    ...occupancyCommands(server, views, here),
    runTest: () => vscode.commands.executeCommand("lowerlens.test", { uri: here().document.uri.toString() }),
    openView: async ({ uri, stage, line }: { uri: string; stage: string; line?: number | null }) => {
      const document = await vscode.workspace.openTextDocument(vscode.Uri.parse(uri));
      await views.open({ document, line: line ?? undefined }, { stage });
    },
    showView: async () => {
      const place = here();
      const [first] = await server.ask("stages", place.document, {});
      await views.open(place, { stage: first?.stage ?? "asm" });
    },
    showAssembly: () => views.open(here(), { stage: "asm" }),
    showStage: () => showStage(here()),
    showFileStage: () => showStage({ document: here().document }),
    showGraph: async () => {
      const place = here();
      const stages = (await server.ask("stages", place.document, {})).filter(({ graph }) => graph);
      new GraphPanel(server, place, await pick("Graph", stages.map(stageChoice)), extension).renew();
    },
    showPasses: () => showPasses(here(), false),
    showHistory: () => showPasses(here(), true),
    choosePipeline,
    compare,
    chooseTarget: () => choose("Target"),
    chooseToolchain: () => choose("Toolchain"),
    toggleDiff: onView((view) => {
      view.change({ diff: !view.options.diff });
    }),
    toggleFull: onView((view) => {
      view.change({ full: !view.options.full });
    }),
    togglePin: onView((view) => {
      view.pinned = !view.pinned;
      view.refresh();
    }),
    nextPass: onView((view) => {
      view.step(1);
    }),
    previousPass: onView((view) => {
      view.step(-1);
    }),
    menu: async () => vscode.commands.executeCommand(await pick("Lowerlens", MENU)),
    restart: () => {
      server.restart();
    },
    showLog: () => {
      server.log.show();
    },
  };

  return vscode.Disposable.from(
    ...Object.entries(commands).map(([name, run]) =>
      vscode.commands.registerCommand(`lowerlens.${name}`, async (...all: never[]) => {
        try {
          await run(...all);
        } catch (error) {
          if (!isSuperseded(error)) {
            warn(describe(error));
          }
        }
      }),
    ),
  );
}
