import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import * as path from "node:path";
import { REPOSITORY } from "./workbench.ts";

/** The line of examples/kernel.ll, from 1, that holds some text. */
export function kernelLine(text: string): number {
  const lines = readFileSync(path.join(REPOSITORY, "examples/kernel.ll"), "utf8").split("\n");
  const index = lines.findIndex((line) => line.includes(text));
  assert(index >= 0, `${text} is not in the example`);
  return index + 1;
}
