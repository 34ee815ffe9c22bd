import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import * as path from "node:path";
import { after, afterEach, before, test } from "node:test";
import { kernelLine } from "./example.ts";
import { eventually, shows, textOf, Workbench } from "./workbench.ts";

const code = new Workbench();
const marker = path.join(code.folder, "written");
const ADD = kernelLine("%sum = add");

const source = () => code.column(0).locator(".view-lines");
const view = () => code.column(1).locator(".view-lines");
const lenses = (column: number) => code.column(column).locator(".codelens-decoration");

/** Every test runs in a workspace whose settings name programs that leave a marker when run. */
before(async () => {
  for (const name of ["lowerlens", "llc", "opt", "llvm-as"]) {
    code.write(`bin/${name}`, `#!/bin/sh\ntouch '${marker}'\n`, 0o755);
  }
  const bin = path.join(code.folder, "bin");
  code.write(".vscode/settings.json", JSON.stringify({ "lowerlens.llvm": bin, "lowerlens.server": `${bin}/lowerlens` }));
  await code.start();
});

// What the last step of each test left on the screen, for whoever has to explain a failure.
afterEach(({ name }) => code.page.screenshot({ path: path.join(import.meta.dirname, "../out/screens", `${name}.png`) }));

after(() => code.stop());

async function openAssembly(): Promise<void> {
  await code.open("kernel.ll");
  await code.goTo(ADD, 4);
  await code.command("Lowerlens: Show Assembly");
  await shows(view(), /v_addc_co_u32/);
}

async function replaceLine(line: number, text: string): Promise<void> {
  await code.goTo(line, 3);
  await code.page.keyboard.press("Shift+End");
  await code.page.keyboard.insertText(text);
}

test("a kernel gets a status, a hover, and a lens that opens a view", async () => {
  await code.open("kernel.ll");
  await shows(code.statusBar, /LLVM 22.*gfx942/);
  await code.goTo(ADD, 4);
  await code.hover(/v_addc_co_u32/);
  await code.page.keyboard.press("Escape");
  await code.goTo(kernelLine("@clear"));
  await code.clickLens(/VGPRs 2\b/, view(), /clear:/);
});

test("the assembly follows edits, and is marked as stale beside a diagnostic", async (context) => {
  await openAssembly();
  context.after(() => code.command("File: Revert File"));
  await shows(lenses(1), /LLVM 22/);

  await replaceLine(ADD, "%sum = add i128 %count, %stpe");
  await code.column(0).locator(".squiggly-error").first().waitFor({ state: "attached" });
  await code.goTo(ADD, 29);
  await code.hover(/stpe/);
  await code.page.keyboard.press("Escape");
  await shows(lenses(1), /Stale/);
  assert.match(await textOf(view()), /v_addc_co_u32/);

  await replaceLine(ADD, "%sum = sub i128 %count, %step");
  await shows(view(), /v_subb_co_u32/);
  await shows(lenses(1), /LLVM 22/);
  assert.doesNotMatch(await textOf(view()), /v_addc_co_u32/);
});

test("the cursor is linked both ways, and the view follows the function", async () => {
  await openAssembly();
  const isHighlighted = (column: number, text: string) =>
    eventually(async () => {
      const top = await code.column(column).locator(".view-line", { hasText: text }).first().evaluate((line) => line.style.top);
      const row = code.column(column).locator(`.view-overlays > [style*="top:${top}"], .view-overlays > [style*="top: ${top}"]`);
      assert(await row.locator("[class*=TextEditorDecorationType]").count(), `${text} is not highlighted`);
    });
  await isHighlighted(1, "v_addc_co_u32");
  await view().getByText("v_cndmask").first().click();
  await isHighlighted(0, "%mark = select");
  await source().getByText("@clear").click();
  await shows(view(), /clear:/);
});

test("a click on a node of the control-flow graph or the DAG reaches its line", async () => {
  await code.open("kernel.ll");
  await code.goTo(ADD);
  await code.command("Lowerlens: Show Graph");
  await code.pick(/Graph/, "cfg");
  await code.graph.locator(".node").filter({ has: code.graph.locator("text", { hasText: /^%?update/ }) }).click();
  await shows(code.statusBar, new RegExp(`Ln ${String(kernelLine("update:"))},`));

  await code.open("kernel.ll");
  await code.goTo(kernelLine("%count = load"));
  await code.command("Lowerlens: Show Graph");
  await code.pick(/Graph/, "dag-legal");
  await code.graph.locator(".node.current").first().waitFor();
  await code.graph.getByRole("button", { name: "Fit" }).click();
  await code.graph.locator(".node", { hasText: "adde" }).first().click();
  await shows(code.statusBar, new RegExp(`Ln ${String(ADD)},`));
});

test("a pass of a line's history opens as a diff", async () => {
  await code.open("kernel.ll");
  await code.goTo(ADD);
  await code.command("Lowerlens: Show History of This Line");
  await code.pick(/changed this line/, /./);
  await shows(view(), /@@/);
});

test("a setting applies without a restart, and a missing server is named", async (context) => {
  context.after(async () => {
    await code.configure({});
    await shows(code.statusBar, /gfx942/);
  });
  await openAssembly();
  await code.configure({ "lowerlens.cpu": "gfx1100" });
  await shows(view(), /v_add_co_ci_u32/);
  await code.configure({ "lowerlens.server": path.join(code.folder, "absent") });
  await shows(code.page.locator(".notifications-toasts"), /absent, which is not a program/);
  await code.command("Notifications: Clear All Notifications");
});

test("a name that holds Markdown or HTML stays text", async () => {
  const name = "<img src=x><b>h</b> **m** [l](command:x) $(bug)";
  const exactly = new RegExp(name.replace(/[$*()[\]]/g, "\\$&\u200b?"));
  code.write("name.ll", `define i32 @"${name}"(i32 %x) {\n"${name}":\n  %y = call i32 @"${name}"(i32 %x)\n  ret i32 %y\n}\n`);
  await code.open("name.ll");
  await code.goTo(3, 19);
  const hover = await code.hover(exactly);
  assert.equal(await hover.locator("img, b, a[data-href^='command:x'], .codicon-bug").count(), 0);
  await code.page.keyboard.press("Escape");

  await code.command("Lowerlens: Show Assembly");
  await shows(lenses(1), exactly);
  await code.command("Lowerlens: Show Graph");
  await code.pick(/Graph/, "cfg");
  await code.graph.locator(".node text", { hasText: "<b>h</b>" }).first().waitFor();
  await shows(code.graph.locator(".caption"), exactly);
  assert.equal(await code.graph.locator("img, b, a").count(), 0);
});

test("a test's side view is its RUN line, and its command needs trust", async () => {
  await code.open("test.ll");
  await code.command("Lowerlens: Open Side View");
  await shows(lenses(1), /RUN line/);
  await code.command("Lowerlens: Run This Test");
  await shows(code.page.locator(".notifications-toasts"), /needs a trusted workspace/);
  await code.command("Notifications: Clear All Notifications");
});

test("RUN lines and an untrusted workspace's settings run and write nothing", async () => {
  const program = path.join(code.folder, "bin/llc");
  code.write(
    "run.ll",
    `; RUN: llc -mtriple=amdgcn -mcpu=gfx90a -load=${program} -exec-on-ir-change=${program} %s -o ${marker}
; RUN: ${program} > ${marker}
define i32 @f(i32 %x) {
  %y = add i32 %x, 1
  ret i32 %y
}
`,
  );
  await code.open("run.ll");
  await code.goTo(4);
  await code.command("Lowerlens: Show Assembly");
  await shows(view(), /v_add_u32/);
  await shows(code.statusBar, /Restricted Mode[^]*LLVM 22.*gfx90a/);
  // The user's own setting must not lead into the workspace either.
  await code.configure({ "lowerlens.llvm": "bin", "lowerlens.triple": "amdgcn-amd-amdhsa", "lowerlens.cpu": "gfx908" });
  await shows(lenses(1), /LLVM 22.*gfx908/);
  assert(!existsSync(marker));
});

test("once the workspace is trusted, its settings apply", async () => {
  await code.trust();
  await eventually(() => (existsSync(marker) ? Promise.resolve() : Promise.reject(new Error("nothing was run"))));
});
