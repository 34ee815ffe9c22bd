import { type EdgeLabel, Graph as Layered, type GraphLabel, layout, type NodeLabel, type Point } from "@dagrejs/dagre";
import type { Graph, GraphNode } from "../protocol";

/** Layout time grows faster than the graph, and a picture of more nodes cannot be read. */
const MOST_NODES = 80;
/** How many nodes of a larger graph are shown before the cursor's, and how many after. */
export const REACH = 12;
const MOST_EDGES = 3 * MOST_NODES;
const MOST_LINES = 12;
const MOST_COLUMNS = 48;
const WRAPPED_LINE = /\S.{0,18}(?=\s|$)|\S{1,20}/g;
const MOST_WRAPPED_LINES = 4;
const STUB = 14;
export const PADDING = 8;

export interface Placed {
  nodes: { node: GraphNode; lines: string[]; x: number; y: number; width: number; height: number }[];
  edges: { kind: string; label: string; points: Point[]; middle: Point }[];
  width: number;
  height: number;
}

/** The nodes that stand for a source line. A block stands for every line up to the next block. */
export function nodesAt(graph: Graph, line: number, blocks: boolean): GraphNode[] {
  const start = (latest: number, node: GraphNode) => (node.line !== null && node.line <= line ? Math.max(latest, node.line) : latest);
  const wanted = blocks ? graph.nodes.reduce(start, -1) : line;
  return graph.nodes.filter((node) => node.line === wanted);
}

/** The nodes nearest to `seeds` along edges in one direction, the seeds included. */
function reach(graph: Graph, seeds: GraphNode[], start: "from" | "to", end: "from" | "to"): Set<GraphNode["id"]> {
  const next = new Map(graph.nodes.map(({ id }) => [id, [] as GraphNode["id"][]]));
  for (const edge of graph.edges) {
    next.get(edge[start])?.push(edge[end]);
  }
  const reached = new Set(seeds.map(({ id }) => id));
  // A set visits what is added while it is walked, which makes this breadth-first.
  for (const id of reached) {
    for (const neighbour of next.get(id) ?? []) {
      if (reached.size < seeds.length + REACH) {
        reached.add(neighbour);
      }
    }
  }
  return reached;
}

/** The graph, or if it is too large, `centre` with what leads to it and what follows from it. */
export function neighbourhood(graph: Graph, centre: GraphNode[]): Graph {
  if (graph.nodes.length <= MOST_NODES && graph.edges.length <= MOST_EDGES) {
    return graph;
  }
  const seeds = (centre.length > 0 ? centre : graph.nodes).slice(0, MOST_NODES - 2 * REACH);
  const kept = new Set([...reach(graph, seeds, "to", "from"), ...reach(graph, seeds, "from", "to")]);
  return {
    title: graph.title,
    nodes: graph.nodes.filter(({ id }) => kept.has(id)),
    edges: graph.edges.filter(({ from, to }) => kept.has(from) && kept.has(to)).slice(0, MOST_EDGES),
  };
}

function abridge(label: string): string[] {
  const lines = label.trimEnd().split("\n");
  if (lines.length === 1) {
    // A DAG has many nodes side by side, so each is kept narrow.
    const wrapped = label.match(WRAPPED_LINE) ?? [""];
    return wrapped.slice(0, MOST_WRAPPED_LINES).map((line, index) => (index + 1 === MOST_WRAPPED_LINES && wrapped[index + 1] ? `${line}…` : line));
  }
  const shown = lines.length > MOST_LINES ? [...lines.slice(0, MOST_LINES - 2), "⋮", ...lines.slice(-1)] : lines;
  return shown.map((line) => (line.length > MOST_COLUMNS ? `${line.slice(0, MOST_COLUMNS - 1)}…` : line));
}

/** An edge that goes down leaves by the bottom and enters by the top, clear of the nodes beside. */
function downwards(points: Point[], tail: NodeLabel, head: NodeLabel): Point[] {
  const from = { x: tail.x ?? 0, y: (tail.y ?? 0) + tail.height / 2 };
  const to = { x: head.x ?? 0, y: (head.y ?? 0) - head.height / 2 };
  return from.y < to.y ? [from, { ...from, y: from.y + STUB }, ...points.slice(1, -1), { ...to, y: to.y - STUB }, to] : points;
}

/** Lays a graph out from top to bottom, for a fixed-width font whose characters fill `cell`. */
export function place(graph: Graph, cell: { width: number; height: number }): Placed {
  const layered = new Layered<GraphLabel, NodeLabel, EdgeLabel>({ multigraph: true });
  const size: GraphLabel = { nodesep: 16, edgesep: 12, ranksep: 48, marginx: 16, marginy: 16 };
  layered.setGraph(size);
  // The layout library keys objects by name, so it gets indices instead of names from the file.
  const names = new Map(graph.nodes.map(({ id }, index) => [id, String(index)]));
  const nodes = graph.nodes.map((node, index) => {
    const lines = abridge(node.label);
    const width = Math.max(...lines.map((line) => line.length)) * cell.width + 2 * PADDING;
    const box = { width, height: lines.length * cell.height + PADDING, x: 0, y: 0 };
    layered.setNode(String(index), box);
    return { node, lines, box };
  });
  const edges = graph.edges.flatMap(({ from, to, label, kind }, index) => {
    const [tail, head] = [names.get(from), names.get(to)];
    if (tail === undefined || head === undefined) {
      return [];
    }
    const text = abridge(label ?? "").join(" ");
    const route: EdgeLabel = text === "" ? {} : { width: text.length * cell.width, height: cell.height, labelpos: "c" };
    layered.setEdge(tail, head, route, String(index));
    return [{ kind, label: text, route, tail, head }];
  });
  layout(layered);
  return {
    nodes: nodes.map(({ node, lines, box }) => ({ node, lines, ...box })),
    edges: edges.map(({ kind, label, route, tail, head }) => ({
      kind,
      label,
      points: downwards(route.points ?? [], layered.node(tail), layered.node(head)),
      middle: { x: route.x ?? 0, y: route.y ?? 0 },
    })),
    width: size.width ?? 0,
    height: size.height ?? 0,
  };
}
