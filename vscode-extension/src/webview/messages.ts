import type { Graph } from "../protocol";

export type ToPanel =
  | { kind: "graphs"; graphs: Graph[]; blocks: boolean; line: number; recentre: boolean }
  | { kind: "state"; caption: string; stale: boolean }
  | { kind: "cursor"; line: number };

export type FromPanel = { kind: "ready" } | { kind: "reveal"; line: number };
