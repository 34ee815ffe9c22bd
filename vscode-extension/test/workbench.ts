// Real VS Code for the tests: code-server on loopback, with the packaged extension, in Chromium.
import assert from "node:assert/strict";
import { type ChildProcess, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import * as path from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as pause } from "node:timers/promises";
import { promisify } from "node:util";
import { type Browser, chromium, type FrameLocator, type Locator, type Page } from "playwright-core";

const PATIENCE_MS = Number(process.env.LOWERLENS_TEST_PATIENCE_MS ?? 120_000);
const STEP_MS = 10_000;
const POLL_MS = 100;
export const REPOSITORY = path.resolve(import.meta.dirname, "../..");

/** Nothing pops up, animates or asks the network. */
const QUIET = {
  "chat.disableAIFeatures": true,
  "editor.autoClosingBrackets": "never",
  "editor.autoClosingQuotes": "never",
  "editor.hover.delay": 600_000,
  "editor.minimap.enabled": false,
  "editor.quickSuggestions": { other: "off" },
  "editor.suggestOnTriggerCharacters": false,
  "extensions.autoCheckUpdates": false,
  "extensions.autoUpdate": false,
  "extensions.ignoreRecommendations": true,
  "files.autoSave": "off",
  "git.enabled": false,
  "security.workspace.trust.startupPrompt": "never",
  "workbench.editor.enablePreview": false,
  "workbench.editor.useModal": "off",
  "workbench.enableExperiments": false,
  "workbench.reduceMotion": "on",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "workbench.startupEditor": "none",
  "workbench.tips.enabled": false,
};

function findProgram(...names: string[]): string {
  const folders = (process.env.PATH ?? "").split(path.delimiter);
  const found = names.flatMap((name) => folders.map((folder) => path.join(folder, name))).find(existsSync);
  assert(found, `${names.join(" or ")} is not on PATH; run scripts/test vscode`);
  return found;
}

async function addressOf(server: ChildProcess): Promise<string> {
  assert(server.stdout);
  for await (const line of createInterface(server.stdout)) {
    const address = /listening on (http:\/\/127\.0\.0\.1:\d+)/.exec(line)?.[1];
    if (address) {
      return address;
    }
  }
  throw new Error("code-server ended before it listened");
}

/** Repeats `attempt` until it stops throwing. */
export async function eventually<T>(attempt: () => Promise<T>): Promise<T> {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (Date.now() > deadline) {
        throw error;
      }
    }
    await pause(POLL_MS);
  }
}

/** Text as drawn, in which the editor has replaced spaces. */
export async function textOf(locator: Locator): Promise<string> {
  return (await locator.allInnerTexts()).join("\n").replaceAll("\u00a0", " ");
}

export async function shows(locator: Locator, pattern: RegExp): Promise<void> {
  await eventually(async () => {
    assert.match(await textOf(locator), pattern);
  });
}

export class Workbench {
  private readonly home = mkdtempSync(path.join(tmpdir(), "lowerlens-"));
  /** The workspace: a copy of the examples, which VS Code does not trust. */
  readonly folder = path.join(this.home, "examples");
  private server?: ChildProcess;
  private browser?: Browser;
  private opened?: Page;

  constructor(settings: object = {}) {
    cpSync(path.join(REPOSITORY, "examples"), this.folder, { recursive: true });
    this.write("../data/User/settings.json", JSON.stringify({ ...QUIET, ...settings }));
  }

  get page(): Page {
    assert(this.opened, "the workbench did not start");
    return this.opened;
  }

  write(name: string, text: string, mode?: number): string {
    const file = path.resolve(this.folder, name);
    mkdirSync(path.dirname(file), { recursive: true });
    writeFileSync(file, text, { mode });
    return file;
  }

  async start(viewport = { width: 1600, height: 1000 }, deviceScaleFactor = 1): Promise<void> {
    const vsix = process.env.LOWERLENS_VSIX;
    assert(vsix, "LOWERLENS_VSIX does not name the packaged extension; run scripts/test vscode");
    const places = ["--user-data-dir", "data", "--extensions-dir", "extensions", "--config", "config.yaml"];
    // code-server needs the Node.js that was installed beside it.
    const PATH = [path.dirname(findProgram("code-server")), process.env.PATH].join(path.delimiter);
    const options = { cwd: this.home, env: { ...process.env, PATH, XDG_DATA_HOME: this.home, EXTENSIONS_GALLERY: "{}" } };
    await promisify(execFile)("code-server", [...places, "--install-extension", vsix], options);

    const flags = ["--auth=none", "--bind-addr=127.0.0.1:0", "--disable-telemetry", "--disable-update-check", "--disable-proxy"];
    // In a group of its own, so that its extension host and language server end with it.
    this.server = spawn("code-server", [...places, ...flags], { ...options, detached: true, stdio: ["ignore", "pipe", "ignore"] });
    // Its own group does not get the terminal's interrupt.
    process.once("exit", () => this.killServer());
    const address = await addressOf(this.server);
    this.server.stdout?.resume();

    const executablePath = findProgram("chromium", "chromium-browser", "google-chrome");
    this.browser = await chromium.launch({ executablePath, args: ["--disable-gpu"], timeout: PATIENCE_MS });
    this.opened = await this.browser.newPage({ viewport, deviceScaleFactor });
    this.page.setDefaultTimeout(PATIENCE_MS);
    await this.page.goto(`${address}/?folder=${encodeURIComponent(this.folder)}`);
    await this.page.getByRole("treeitem", { name: "kernel.ll", exact: true }).waitFor();
  }

  async stop(): Promise<void> {
    await this.browser?.close();
    if (this.server && this.killServer()) {
      await once(this.server, "exit");
    }
    rmSync(this.home, { recursive: true, force: true, maxRetries: 5 });
  }

  /** Whether code-server was still running. */
  private killServer(): boolean {
    const { pid, exitCode, signalCode } = this.server ?? {};
    return pid !== undefined && exitCode === null && signalCode === null && process.kill(-pid, "SIGKILL");
  }

  /** The editor group in a column, counted from 0. */
  column(index: number): Locator {
    return this.page.locator(".editor-group-container").nth(index);
  }

  get statusBar(): Locator {
    return this.page.locator(".statusbar");
  }

  get graph(): FrameLocator {
    return this.page.frameLocator("iframe.webview:visible").frameLocator("#active-frame");
  }

  private get quickInput(): Locator {
    return this.page.locator(".quick-input-widget:visible");
  }

  /** Types in the quick input and clicks an entry. Whatever takes the focus closes it, so this tries again. */
  private async prompt(text: string, entry: Locator): Promise<void> {
    await eventually(async () => {
      await this.page.keyboard.press("F1");
      await this.quickInput.locator("input[type=text]").fill(text, { timeout: STEP_MS });
      await entry.first().click({ timeout: STEP_MS });
    });
  }

  /** Picks from the list whose prompt matches, once it is open. */
  async pick(prompt: RegExp, label: string | RegExp): Promise<void> {
    await this.quickInput.getByPlaceholder(prompt).waitFor();
    await this.quickInput.locator(".monaco-list-row").filter({ hasText: label }).first().click();
  }

  async command(title: string): Promise<void> {
    await this.prompt(`>${title}`, this.quickInput.getByText(new RegExp(`^${title.replace(/[()]/g, "\\$&")}(…| \\(.*)?$`)));
  }

  /** A click is lost if the source's lenses are redrawn under it, so it is repeated until its effect shows. */
  async clickLens(title: RegExp, place: Locator, effect: RegExp): Promise<void> {
    const shown = place.filter({ hasText: effect }).first();
    await eventually(async () => {
      if (!(await shown.isVisible())) {
        await this.column(0).locator(".codelens-decoration").getByText(title).first().click({ timeout: STEP_MS });
        await shown.waitFor({ timeout: STEP_MS });
      }
    });
  }

  async trust(): Promise<void> {
    await this.command("Workspaces: Manage Workspace Trust");
    await this.page.getByRole("button", { name: /^Trust\b/ }).first().click();
    await this.page.getByText("You trust this folder").waitFor();
  }

  /** Opens a file, alone. */
  async open(name: string): Promise<void> {
    await this.command("View: Close All Editors");
    await eventually(async () => {
      assert.equal(await this.page.locator(".tabs-container .tab").count(), 0);
    });
    await this.prompt(path.join(this.folder, name), this.quickInput.locator(".monaco-list-row").filter({ hasText: path.basename(name) }));
    await this.column(0).locator(".view-line").first().waitFor();
  }

  /** Replaces the user's settings for this machine, in an editor, since code-server does not watch the file. */
  async configure(settings: object): Promise<void> {
    await this.command("Preferences: Open Remote Settings (JSON)");
    const editor = this.page.locator(".monaco-editor.focused[data-uri$='settings.json']");
    const unsaved = this.page.locator(".tab.dirty", { hasText: "settings.json" });
    await editor.waitFor();
    await this.page.keyboard.press("Control+a");
    await this.page.keyboard.insertText(JSON.stringify(settings));
    await unsaved.waitFor();
    await this.page.keyboard.press("Control+s");
    await unsaved.waitFor({ state: "detached" });
    await this.command("View: Close Editor");
    await editor.waitFor({ state: "detached" });
  }

  /** Moves the cursor of the editor that has the focus. Both numbers count from 1. */
  async goTo(line: number, column = 1): Promise<void> {
    const entry = this.quickInput.locator(".monaco-list-row").filter({ hasText: new RegExp(`line ${String(line)}\\b`, "i") });
    await this.prompt(`:${String(line)}:${String(column)}`, entry);
    await shows(this.statusBar, new RegExp(`Ln ${String(line)},`));
  }

  /** Hovers until the pop-up matches, since a hover answers with what is ready. */
  async hover(pattern: RegExp): Promise<Locator> {
    const popup = this.page.locator(".monaco-resizable-hover .monaco-hover:visible");
    await eventually(async () => {
      if (!pattern.test(await textOf(popup))) {
        await this.page.keyboard.press("Escape");
        await this.command("Show or Focus Hover");
        await popup.locator(".hover-row").filter({ hasText: pattern }).first().waitFor({ timeout: 5000 });
      }
    });
    return popup;
  }
}
