// Bundles the extension and its webview into out/, with the licences of what is bundled.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const common = { bundle: true, minify: true, metafile: true, outdir: "out" };
const results = await Promise.all([
  build({ ...common, entryPoints: ["src/extension.ts"], platform: "node", external: ["vscode"] }),
  build({
    ...common,
    entryPoints: { webview: "webview/main.tsx", style: "webview/style.css" },
    tsconfig: "webview/tsconfig.json",
    loader: { ".ttf": "file" },
  }),
  // These three are loaded on first use. Of each font, a browser takes the WOFF2.
  build({ ...common, entryPoints: ["webview/diagrams.ts"] }),
  build({ ...common, entryPoints: ["webview/maths.ts"], format: "esm" }),
  build({
    ...common,
    entryPoints: { maths: "katex/dist/katex.css" },
    loader: { ".woff2": "file", ".woff": "empty", ".ttf": "empty" },
  }),
]);

const inputs = results.flatMap(({ metafile }) => Object.keys(metafile.inputs));
const packages = new Set(inputs.flatMap((path) => path.match(/.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []));
const notices = [...packages].sort().flatMap((folder) =>
  readdirSync(folder)
    .filter((name) => /^licen[cs]e/i.test(name))
    .map((name) => `${folder.split("node_modules/").at(-1)}\n\n${readFileSync(`${folder}/${name}`, "utf8")}`),
);
writeFileSync("out/THIRD-PARTY.txt", notices.join(`\n${"=".repeat(80)}\n`));
