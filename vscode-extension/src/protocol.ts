// The server's own requests, as docs/protocol.md describes them. Lines count from 0.

import type { WorkspaceEdit } from "vscode-languageclient/node";

export interface Settings {
  engine: string | null;
  llvm: string | null;
  triple: string | null;
  cpu: string | null;
  trusted: boolean;
}

/** A function, by name or by one of its lines. With neither, the whole file. */
export interface Subject {
  line?: number;
  function?: string;
}

export interface Against {
  cpu?: string;
  llvm?: string;
  globalIsel?: boolean;
}

export interface ViewOptions {
  stage: string;
  diff?: boolean;
  full?: boolean;
  against?: Against;
  pipeline?: string;
  trials?: string[];
}

/** What views and graphs have in common. */
export interface Rendering {
  function: string | null;
  range: [first: number, last: number] | null;
  version: number;
  title: string;
  provenance: string;
}

export type Level = "normal" | "high" | "peak";
export type Mark = [source: number, text: string, level: Level];

export interface ViewResult extends Rendering {
  language: string;
  text: string;
  links: [view: number, source: number, inferred: boolean][];
  notes: string[];
  /** Only the occupancy view has these four. */
  marks?: Mark[];
  peak?: number | null;
  suggestions?: string[];
  actions?: { title: string; edit: WorkspaceEdit }[];
}

export interface GraphNode {
  id: string | number;
  label: string;
  line: number | null;
}

export interface Graph {
  title: string;
  nodes: GraphNode[];
  edges: { from: GraphNode["id"]; to: GraphNode["id"]; label: string | null; kind: string }[];
}

export interface GraphResult extends Rendering {
  graphs: Graph[];
}

export interface Stage {
  stage: string;
  title: string;
}

export interface Status {
  toolchain: string | null;
  target: string;
  problem: string | null;
  toolchains: { label: string; llvm: string }[];
  targets: { label: string; choice: unknown }[];
}

/** The parameters, besides `uri`, and the result of each `lowerlens/…` request. */
export interface Requests {
  view: [ViewOptions & Subject, ViewResult | null];
  graph: [{ stage: string } & Subject, GraphResult | null];
  stages: [object, (Stage & { graph: boolean })[]];
  passes: [{ line: number; history: boolean; pipeline?: string }, { function: string; passes: Stage[] } | null];
  status: [object, Status];
  choose: [{ choice?: unknown; llvm?: string }, null];
}

/** The stage that has a graph and no text. */
export const CONTROL_FLOW = "cfg";

/** The view that explains a kernel's figures, and takes trials. */
export const OCCUPANCY = "occupancy";
