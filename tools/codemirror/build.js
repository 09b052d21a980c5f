// Bundles CodeMirror into one module of the console, and collects the licence of each package in it. Run `make vendor`.

import { readFileSync, writeFileSync } from "node:fs";
import { buildSync } from "esbuild";

const VENDOR = "../../server/http/static/vendor";

const { metafile } = buildSync({
  entryPoints: ["exports.js"],
  outfile: `${VENDOR}/codemirror.js`,
  banner: { js: "// CodeMirror 6, built by `make vendor`. Its licences are in codemirror.LICENSES.txt." },
  bundle: true,
  format: "esm",
  minify: true,
  metafile: true,
});

const folders = Object.keys(metafile.inputs).flatMap((file) => file.match(/^.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []);
const licences = [...new Set(folders)].sort().map((folder) => {
  const { name, version } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
  return `==== ${name} ${version} ====\n\n${readFileSync(`${folder}/LICENSE`, "utf8").trim()}\n`;
});
writeFileSync(`${VENDOR}/codemirror.LICENSES.txt`, ["codemirror.js is a bundle of these npm packages.\n", ...licences].join("\n"));
