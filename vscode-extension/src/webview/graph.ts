// Draws graphs in a webview. Text from the user's file is only ever set with `text`.
import { select } from "d3-selection";
import { curveBasis, line as curve } from "d3-shape";
import { type D3ZoomEvent, zoom, zoomIdentity, zoomTransform } from "d3-zoom";
import type { Graph } from "../protocol";
import { neighbourhood, nodesAt, PADDING, place, type Placed } from "./layout";
import type { FromPanel, ToPanel } from "./messages";

const READABLE_SCALE = 0.75;
const EDGE_KINDS = ["value", "chain", "glue", "flow"];

const host = acquireVsCodeApi();
const state = { graphs: [] as Graph[], blocks: false, index: 0, line: 0, placed: undefined as Placed | undefined };

const bar = select(document.body).append("header");
const blockList = bar.append("select").attr("aria-label", "Block").property("hidden", true);
const fitButton = bar.append("button").text("Fit");
const caption = bar.append("span").attr("class", "caption");
const canvas = select(document.body).append("svg");
const footer = select(document.body).append("footer");
const scene = canvas.append("g").attr("class", "scene");

canvas
  .append("defs")
  .selectAll()
  .data(EDGE_KINDS)
  .join("marker")
  .attr("id", (kind) => `arrow-${kind}`)
  .attr("class", (kind) => kind)
  .attr("viewBox", "0 0 10 10")
  .attr("refX", 10)
  .attr("refY", 5)
  .attr("markerWidth", 6)
  .attr("markerHeight", 6)
  .attr("orient", "auto")
  .append("path")
  .attr("d", "M0,0L10,5L0,10z");

const zooming = zoom<SVGSVGElement, unknown>()
  .scaleExtent([0.05, 4])
  .clickDistance(4)
  .on("zoom", ({ transform }: D3ZoomEvent<SVGSVGElement, unknown>) => scene.attr("transform", transform.toString()));
canvas.call(zooming);

const spline = curve<{ x: number; y: number }>(
  ({ x }) => x,
  ({ y }) => y,
).curve(curveBasis);

function post(message: FromPanel): void {
  host.postMessage(message);
}

function viewport(): DOMRect {
  return canvas.node()?.getBoundingClientRect() ?? new DOMRect();
}

function look(at: { x: number; y: number }, scale: number): void {
  const { width, height } = viewport();
  zooming.transform(canvas, zoomIdentity.translate(width / 2, height / 2).scale(scale).translate(-at.x, -at.y));
}

function fittingScale({ width, height }: Placed): number {
  return Math.min(1, viewport().width / width, viewport().height / height);
}

function fit(placed: Placed): void {
  look({ x: placed.width / 2, y: placed.height / 2 }, fittingScale(placed));
}

function characterCell(): { width: number; height: number } {
  const probe = scene.append("text").text("0".repeat(10));
  const { width, height } = probe.node()?.getBBox() ?? new DOMRect();
  probe.remove();
  return { width: width / 10, height: height + 2 };
}

function draw(placed: Placed, lineHeight: number): void {
  scene.selectChildren().remove();
  const edges = scene.selectAll().data(placed.edges).join("g").attr("class", ({ kind }) => `edge ${kind}`);
  edges
    .append("path")
    .attr("d", ({ points }) => spline(points))
    .attr("marker-end", ({ kind }) => `url(#arrow-${kind})`);
  edges
    .append("text")
    .attr("x", ({ middle }) => middle.x)
    .attr("y", ({ middle }) => middle.y)
    .text(({ label }) => label);

  const nodes = scene
    .selectAll()
    .data(placed.nodes)
    .join("g")
    .attr("class", "node")
    .attr("transform", ({ x, y, width, height }) => `translate(${String(x - width / 2)},${String(y - height / 2)})`);
  nodes.append("title").text(({ node }) => node.label);
  nodes
    .append("rect")
    .attr("rx", 4)
    .attr("width", ({ width }) => width)
    .attr("height", ({ height }) => height);
  nodes
    .selectAll()
    .data(({ lines }) => lines)
    .join("text")
    .attr("x", PADDING)
    .attr("y", (_, index) => PADDING / 2 + (index + 0.5) * lineHeight)
    .text((line) => line);
  nodes
    .filter(({ node }) => node.line !== null)
    .attr("role", "link")
    .attr("tabindex", 0)
    .on("click keydown", (event: Event, { node }) => {
      if (node.line !== null && !(event instanceof KeyboardEvent && event.key !== "Enter")) {
        post({ kind: "reveal", line: node.line });
      }
    });
}

/** Marks the drawn nodes of the cursor's line, and returns them. */
function mark(graph: Graph): Placed["nodes"] {
  const wanted = new Set(nodesAt(graph, state.line, state.blocks));
  const nodes = scene.selectAll<SVGGElement, Placed["nodes"][number]>(".node");
  return nodes
    .classed("current", ({ node }) => wanted.has(node))
    .filter(".current")
    .data();
}

function show(recentre: boolean): void {
  const graph = state.graphs[state.index] ?? { title: "", nodes: [], edges: [] };
  const part = neighbourhood(graph, nodesAt(graph, state.line, state.blocks));
  const cell = characterCell();
  const placed = (state.placed = place(part, cell));
  draw(placed, cell.height);
  blockList.property("selectedIndex", state.index);
  footer.text(part === graph ? "" : `${String(part.nodes.length)} of ${String(graph.nodes.length)} nodes, around the cursor's line`);
  const focus = mark(graph)[0] ?? placed.nodes[0];
  if (recentre && focus) {
    if (fittingScale(placed) < READABLE_SCALE) {
      look(focus, READABLE_SCALE);
    } else {
      fit(placed);
    }
  }
}

/** The graph that holds the cursor's line, the one shown by preference. */
function indexAtCursor(): number {
  const holdsCursor = (graph?: Graph) => graph !== undefined && nodesAt(graph, state.line, state.blocks).length > 0;
  const found = holdsCursor(state.graphs[state.index]) ? state.index : state.graphs.findIndex(holdsCursor);
  return found >= 0 ? found : Math.min(state.index, Math.max(0, state.graphs.length - 1));
}

function followCursor(): void {
  const index = indexAtCursor();
  const graph = state.graphs[index];
  if (!graph) {
    return;
  }
  const [focus] = mark(graph);
  if (focus) {
    const transform = zoomTransform(scene.node() ?? document.body);
    const [x, y] = transform.apply([focus.x, focus.y]);
    if (x < 0 || y < 0 || x > viewport().width || y > viewport().height) {
      look(focus, transform.k);
    }
  } else if (nodesAt(graph, state.line, state.blocks).length > 0) {
    state.index = index;
    show(true);
  }
}

blockList.on("change", () => {
  state.index = blockList.node()?.selectedIndex ?? 0;
  show(true);
});

fitButton.on("click", () => {
  if (state.placed) {
    fit(state.placed);
  }
});

window.addEventListener("message", ({ data: message }: MessageEvent<ToPanel>) => {
  switch (message.kind) {
    case "graphs":
      state.graphs = message.graphs;
      state.blocks = message.blocks;
      state.line = message.line;
      state.index = indexAtCursor();
      blockList
        .property("hidden", message.graphs.length < 2)
        .selectAll("option")
        .data(message.graphs)
        .join("option")
        .text(({ title }) => title);
      show(message.recentre);
      break;
    case "state":
      caption.text(message.caption).attr("title", message.caption);
      document.body.classList.toggle("stale", message.stale);
      break;
    case "cursor":
      state.line = message.line;
      followCursor();
      break;
  }
});

post({ kind: "ready" });
