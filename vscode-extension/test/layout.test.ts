import assert from "node:assert/strict";
import { test } from "node:test";
import type { Graph } from "../src/protocol.ts";
import { neighbourhood, nodesAt, place, REACH } from "../src/webview/layout.ts";

/** Node `n` is for line `10 * n` and follows node `n - 1`. */
function chain(length: number): Graph {
  const nodes = Array.from({ length }, (_, id) => ({ id, label: `t${String(id)}`, line: 10 * id }));
  return { title: "", nodes, edges: nodes.slice(1).map(({ id }) => ({ from: id - 1, to: id, label: null, kind: "value" })) };
}

test("a block stands for the lines up to the next block, and a DAG node for its own", () => {
  const ids = (line: number, blocks: boolean) => nodesAt(chain(3), line, blocks).map(({ id }) => id);
  assert.deepEqual([ids(15, true), ids(15, false), ids(20, false)], [[1], [], [2]]);
});

test("a huge graph is cut to the nodes around the cursor", () => {
  const graph = chain(100_000);
  const part = neighbourhood(graph, nodesAt(graph, 500_000, false));
  assert.equal(part.nodes.length, 2 * REACH + 1);
  assert(part.nodes.every(({ id }) => Math.abs(Number(id) - 50_000) <= REACH));
  assert.equal(part.edges.length, 2 * REACH);
});

test("nodes are laid out from top to bottom, whatever their names", () => {
  const nodes = ["__proto__", "constructor"].map((id) => ({ id, label: id, line: null }));
  const edges = [{ from: "__proto__", to: "constructor", label: "true", kind: "flow" }];
  const [first, second] = place({ title: "", nodes, edges }, { width: 8, height: 16 }).nodes;
  assert(first && second && first.y + first.height < second.y);
});
