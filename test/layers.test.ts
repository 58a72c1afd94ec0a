import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";

const SOURCE = fileURLToPath(new URL("../src", import.meta.url));

const MAY_IMPORT = {
  client: [],
  console: ["client"],
  core: [],
  stores: ["core"],
  protocols: ["core"],
  engine: ["core"],
  server: ["core", "engine", "protocols"],
  connectors: ["core", "engine", "protocols"],
  cli: ["connectors", "core", "engine", "protocols", "server", "stores"],
};

function sourcesIn(folder: string) {
  return readdirSync(join(SOURCE, folder), { recursive: true, encoding: "utf8" })
    .filter((name) => /\.tsx?$/.test(name) && !name.endsWith(".test.ts"))
    .map((name) => join(SOURCE, folder, name))
    .map((file) => ({ file, text: readFileSync(file, "utf8") }));
}

test.each(readdirSync(SOURCE))("%s imports only from the folders below it", (folder) => {
  const imported = sourcesIn(folder).flatMap(({ file, text }) =>
    [...text.matchAll(/(?:from |import\()"(\.[^"]+)"/g)].map(([, path]) =>
      relative(SOURCE, join(dirname(file), path)),
    ),
  );
  expect(imported.length > 0).toBe(folder !== "client");
  expect(imported.filter((path) => ![folder, ...MAY_IMPORT[folder]].includes(path.split(sep)[0]))).toEqual(
    [],
  );
});

test("the core has no I/O and no clock", () => {
  const impure = /"node:(?!crypto")|Date\.now|new Date\(\)|DateTime\.now|process\.env/;
  expect(
    sourcesIn("core")
      .filter(({ text }) => impure.test(text))
      .map(({ file }) => file),
  ).toEqual([]);
});
