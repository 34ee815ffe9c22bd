import assert from "node:assert/strict";
import * as path from "node:path";
import { after, before, test } from "node:test";
import { eventually, shows, textOf, Workbench } from "./workbench.ts";

const code = new Workbench();
const source = () => code.column(0).locator(".view-lines");
const view = () => code.column(1).locator(".view-lines");
const lenses = () => code.column(1).locator(".codelens-decoration");

/** The source's lines that have a mark, each after it. VS Code draws marks with style sheets. */
async function marked(): Promise<string> {
  const lines = await source()
    .locator(".view-line")
    .evaluateAll((all) =>
      all.map((line) => {
        const drawn = [...line.querySelectorAll("span")].map((span) => getComputedStyle(span, "::before").content);
        const mark = drawn.find((content) => content.startsWith('"'));
        return mark === undefined ? "" : `${mark}${line.textContent}\n`;
      }),
    );
  return lines.join("").replaceAll("\u00a0", " ");
}

before(() => code.start());
after(() => code.stop());

test("a kernel's spills are explained, tried away, and fixed with one action", async () => {
  await code.open("spills.ll");
  await code.goTo(7);
  await code.clickLens(/VGPR spills/, view(), /occupancy/);
  await shows(view(), /work-group\s+size\s+of\s+1024/);
  await eventually(async () => {
    assert.match(await marked(), /█ +16\d .▶ " +%e = load/);
  });

  await lenses().getByText("Go to peak").click();
  await shows(code.statusBar, /Ln 17,/);

  await lenses().getByText("What if").click();
  await code.pick(/What if/, "size=1,512");
  await shows(view(), /VGPR spills +[1-9]\d* +0 \(-/);
  const apply = lenses().getByText("Apply amdgpu-flat-work-group-size=1,512");
  await apply.waitFor();
  await code.page.screenshot({ path: path.join(import.meta.dirname, "../out/screens/occupancy.png") });

  await apply.click();
  await shows(source(), /@rotate.*#1 \{/);
  await shows(source(), /#1 = \{ "amdgpu-flat-work-group-size"="1,512"/);
  assert.match(await textOf(source()), /@idle\(\) #0/);
  await shows(view(), /VGPR spills +0 +0\s/);

  await view().click();
  await code.command("View: Close Editor");
  await eventually(async () => {
    assert.equal(await marked(), "");
  });
});
