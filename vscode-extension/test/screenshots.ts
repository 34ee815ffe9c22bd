// The program behind scripts/screenshots. Neovim is photographed in VS Code's terminal.
import assert from "node:assert/strict";
import { copyFileSync } from "node:fs";
import * as path from "node:path";
import { kernelLine } from "./example.ts";
import { eventually, REPOSITORY, shows, textOf, Workbench } from "./workbench.ts";

const [output = ".", file = path.join(REPOSITORY, "examples/kernel.ll"), at] = process.argv.slice(2);
const name = path.basename(file);
const line = at === undefined ? kernelLine("%sum = add") : Number(at);
const THEMES = { dark: "Dark Modern", light: "Light Modern" };
const FINISHED_HOVER = /^(?![^]*still running)[^]*LLVM \d/i;

async function photographCode(code: Workbench, shade: string): Promise<void> {
  const shoot = (what: string) => code.page.screenshot({ path: path.join(output, `vscode-${what}-${shade}.png`) });
  await code.open(name);
  await code.command("View: Close Primary Side Bar");
  await code.goTo(line, 4);
  await code.command("Lowerlens: Show Assembly");
  await code.column(1).locator("[class*=TextEditorDecorationType]").first().waitFor({ state: "attached" });
  await shows(code.statusBar, /LLVM \d/);
  await shoot("view");
  await code.hover(FINISHED_HOVER);
  await shoot("hover");
  await code.page.keyboard.press("Escape");
  await code.command("Lowerlens: Show Graph");
  await code.pick(/Graph/, "dag-types");
  await code.graph.locator(".node").first().waitFor();
  await shoot("graph");
}

async function photographNeovim(code: Workbench, shade: string): Promise<void> {
  const screen = code.page.locator(".xterm-rows");
  const shoot = (what: string) => screen.screenshot({ path: path.join(output, `nvim-${what}-${shade}.png`) });
  await code.command("View: Close All Editors");
  await code.command("Terminal: Create New Terminal in Editor Area");
  await shows(screen, /\S/);
  await code.page.keyboard.type("exec sh ../nvim.sh\n");
  await shows(screen, /LLVM \d/);
  await code.page.keyboard.type(`${String(line)}G^zz:Lowerlens asm\n`);
  await shows(screen, /│\s+[sv]_\w+ /);
  await shoot("view");
  await eventually(async () => {
    await code.page.keyboard.type("l");
    await screen.getByText("╰").waitFor({ state: "detached" });
    await code.page.keyboard.type("^K");
    await shows(screen, /╰/);
    assert.match(await textOf(screen), FINISHED_HOVER);
  });
  await shoot("hover");
}

async function photograph(shade: string, theme: string): Promise<void> {
  const code = new Workbench({
    "breadcrumbs.enabled": false,
    "editor.fontSize": 13,
    "editor.lightbulb.enabled": "off",
    "security.workspace.trust.enabled": false,
    "terminal.integrated.enableKittyKeyboardProtocol": false,
    "terminal.integrated.fontSize": 13,
    "terminal.integrated.gpuAcceleration": "off",
    "terminal.integrated.minimumContrastRatio": 1,
    "workbench.activityBar.location": "hidden",
    "workbench.colorTheme": theme,
  });
  code.write(
    "../init.lua",
    `vim.opt.runtimepath:prepend(${JSON.stringify(path.join(REPOSITORY, "editors/nvim"))})
vim.o.background, vim.o.termguicolors, vim.o.winborder = '${shade}', true, 'rounded'
vim.o.number, vim.o.wrap, vim.o.swapfile = true, false, false
vim.keymap.set('n', 'K', function() vim.lsp.buf.hover({ max_width = 78 }) end)
vim.o.statusline = " %f%=%{v:lua.require'lowerlens'.status()} "`,
  );
  code.write("../nvim.sh", `PATH='${process.env.PATH ?? ""}' exec nvim --clean -u ../init.lua '${name}'`);
  copyFileSync(file, path.join(code.folder, name));
  try {
    await code.start({ width: 1400, height: 860 }, 1.5);
    await photographCode(code, shade);
    await photographNeovim(code, shade);
  } catch (error) {
    await code.page.screenshot({ path: path.join(output, "failure.png") });
    throw error;
  } finally {
    await code.stop();
  }
}

void (async () => {
  for (const [shade, theme] of Object.entries(THEMES)) {
    await photograph(shade, theme);
  }
})();
