import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

const CODE_BLOCK = /^ *```(\w*)\n([\s\S]*?)^ *```$/gm;

/** The path is relative to the repository. */
export function readPage(path: string) {
  return readFileSync(join(ROOT, path), "utf8");
}

/** Each fenced block, with the prose between it and the block before as one line. */
export function codeBlocks(page: string) {
  let proseStart = 0;
  return [...page.matchAll(CODE_BLOCK)].map(({ 0: whole, 1: language, 2: code, index }) => {
    const introduction = page.slice(proseStart, index).replace(/\s+/g, " ").trim();
    proseStart = index + whole.length;
    return { language, code, introduction };
  });
}

export function withoutCodeBlocks(page: string) {
  return page.replace(CODE_BLOCK, "");
}
