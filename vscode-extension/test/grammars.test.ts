import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import * as path from "node:path";
import { test } from "node:test";
import oniguruma from "vscode-oniguruma";
import textmate from "vscode-textmate";

// Node.js cannot see the named exports of these two.
const { loadWASM, OnigScanner, OnigString } = oniguruma;
const { INITIAL, parseRawGrammar, Registry } = textmate;

const registry = new Registry({
  onigLib: readFile(new URL(import.meta.resolve("vscode-oniguruma/release/onig.wasm")))
    .then(loadWASM)
    .then(() => ({ createOnigScanner: (patterns) => new OnigScanner(patterns), createOnigString: (text) => new OnigString(text) })),
  loadGrammar: async (scope) => {
    const file = path.join(import.meta.dirname, "../syntaxes", `${scope.replace("source.", "")}.tmLanguage.json`);
    return parseRawGrammar(await readFile(file, "utf8"), file);
  },
});

/** A language, some text, and how the innermost scope of some of its tokens starts. */
const CASES: [string, string, Record<string, string>][] = [
  [
    "llvm",
    'bb.1:\n  %a = tail call fastcc i32 @"f;g"(i8 -1), !dbg !7 ; CHECK: why',
    {
      "bb.1:": "entity.name.function.label",
      "%a": "variable",
      "tail call": "keyword.control",
      fastcc: "storage",
      i32: "support.type",
      '@"f;g"': "entity.name.function",
      "-1": "constant.numeric",
      "CHECK:": "keyword.other",
      " why": "comment",
    },
  ],
  [
    "llvm-mir",
    "--- |\n  define void @f() {\n...\n---\nname: f\nbody: |\n  bb.0:\n    %8:vcc(s1) = G_OR killed $sgpr0",
    { define: "keyword", name: "entity.name.tag", "bb.0": "entity", ":vcc": "string", s1: "support", G_OR: "keyword", killed: "storage" },
  ],
  ["llvm-dag", "  t5: i64,ch = add t3:1, Constant:i8<8>", { t5: "variable", "t3:1": "variable", ch: "support", add: "keyword" }],
  [
    "amdgpu-asm",
    ".LBB0_1:\n\tv_add_u32 v[2:3], s12, 0x3ff\n\ts_nop 1",
    { ".LBB0_1:": "entity", v_add_u32: "keyword", "v[2:3]": "variable", s12: "support", "0x3ff": "constant", "s_nop 1": "comment" },
  ],
  [
    "llvm-asm",
    "f:\n\tleal 4(%rdi), %eax # sum\n\tadd w0, w1, #12 // sum",
    { "f:": "entity", leal: "keyword", "%rdi": "variable", "# sum": "comment", w1: "variable", "#12": "constant", "// sum": "comment" },
  ],
];

for (const [language, text, expected] of CASES) {
  test(`the grammar of ${language} tells its tokens apart`, async () => {
    const grammar = await registry.loadGrammar(`source.${language}`);
    assert(grammar);
    const scopes = new Map<string, string | undefined>();
    let state = INITIAL;
    for (const line of text.split("\n")) {
      const { tokens, ruleStack } = grammar.tokenizeLine(line, state);
      state = ruleStack;
      for (const token of tokens) {
        scopes.set(line.slice(token.startIndex, token.endIndex), token.scopes.at(-1));
      }
    }
    for (const [token, scope] of Object.entries(expected)) {
      assert.equal(scopes.get(token)?.slice(0, scope.length), scope, token);
    }
  });
}
