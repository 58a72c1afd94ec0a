import { readFileSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { build } from "esbuild";

const PAGES = { "index.html": "main", "shop.html": "device" };

const { metafile } = await build({
  entryPoints: {
    main: "src/console/main.tsx",
    device: "src/console/shop/device.tsx",
    icon: "src/console/icon.svg",
  },
  outdir: "dist/console/assets",
  entryNames: "[name]-[hash]",
  loader: { ".svg": "copy" },
  bundle: true,
  splitting: true,
  format: "esm",
  minify: true,
  legalComments: "linked",
  metafile: true,
});

const built = (name, extension) =>
  Object.keys(metafile.outputs)
    .map((path) => `assets/${basename(path)}`)
    .find((path) => path.startsWith(`assets/${name}-`) && path.endsWith(extension));

// Relative, so that the console also works under a proxy's path.
for (const [page, entry] of Object.entries(PAGES)) {
  const html = readFileSync("src/console/page.html", "utf8")
    .replace("ICON", built("icon", ".svg"))
    .replace("STYLE", built(entry, ".css"))
    .replace("SCRIPT", built(entry, ".js"));
  writeFileSync(`dist/console/${page}`, html);
}
