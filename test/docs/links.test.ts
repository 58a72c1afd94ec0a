import { existsSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { ROOT, readPage, withoutCodeBlocks } from "./markdown.ts";

const PAGES = [
  ...readdirSync(ROOT),
  ...["bench", "docs", "examples", "scripts", "src", "test"].flatMap((folder) =>
    readdirSync(join(ROOT, folder), { recursive: true, encoding: "utf8" }).map((path) => join(folder, path)),
  ),
].filter((path) => path.endsWith(".md"));

/** The anchors that GitHub gives to a page's headings. A heading that is repeated gets a number. */
function anchorsOf(page: string) {
  const anchors = new Set<string>();
  for (const [, heading] of withoutCodeBlocks(page).matchAll(/^#+ +(.+)$/gm)) {
    const words = heading.replace(/\]\([^)]*\)/g, "").toLowerCase();
    const slug = words.replace(/[^\p{L}\p{N} _-]/gu, "").replaceAll(" ", "-");
    let anchor = slug;
    for (let repeat = 1; anchors.has(anchor); repeat++) anchor = `${slug}-${repeat}`;
    anchors.add(anchor);
  }
  return anchors;
}

function relativeLinksOf(page: string) {
  const prose = withoutCodeBlocks(page).replace(/`[^`]*`/g, "");
  const targets = [...prose.matchAll(/\]\(([^)\s]+)[^)]*\)/g)].map(([, target]) => target);
  return targets.filter((target) => !/^[a-z]+:/.test(target));
}

function brokenLinksOf(path: string, page: string) {
  return relativeLinksOf(page).filter((link) => {
    const [file, anchor] = link.split("#");
    const target = join(dirname(path), decodeURIComponent(file));
    if (!existsSync(join(ROOT, target))) return true;
    return anchor !== undefined && !anchorsOf(file ? readPage(target) : page).has(anchor);
  });
}

test.each(PAGES)("every relative link and anchor in %s resolves", (path) => {
  expect(brokenLinksOf(path, readPage(path))).toEqual([]);
});

test("a missing file or heading is found, and code is not taken for a link or a heading", () => {
  const page = [
    "## Ann's `key`",
    "[a](#anns-key) [b](api.md#status) [`c`](../README.md) `[d](code.md)`",
    "```sh\n# comment\n[e](code.md)\n```",
    "[f](#comment) [g](api.md#nowhere) ![h](missing.png)",
  ].join("\n");
  expect(brokenLinksOf("docs/page.md", page)).toEqual(["#comment", "api.md#nowhere", "missing.png"]);
});

test("the README links to every page in docs/", () => {
  const manual = readdirSync(join(ROOT, "docs")).filter((name) => name.endsWith(".md"));
  const linked = relativeLinksOf(readPage("README.md"));
  expect(manual.filter((name) => !linked.includes(`docs/${name}`))).toEqual([]);
});
