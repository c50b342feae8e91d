// Reads the README and the pages of the manual.
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("../../../", import.meta.url));

const FENCED = /^ *```(\w*)\n([^]*?)^ *```$/gm;

/** A Markdown file as `{path, blocks: [{language, code}], prose}`; `prose` is all but the blocks. */
export function readPage(path) {
  const text = readFileSync(join(ROOT, path), "utf8");
  const blocks = [...text.matchAll(FENCED)].map(([, language, code]) => ({ language, code }));
  return { path, blocks, prose: text.replace(FENCED, "") };
}

export const PAGES = [".", "docs"]
  .flatMap((folder) => readdirSync(join(ROOT, folder)).map((name) => join(folder, name)))
  .filter((path) => path.endsWith(".md"))
  .map(readPage);

/** The code of a page's blocks in one language. */
export const codeIn = (page, language) =>
  page.blocks.filter((block) => block.language === language).map(({ code }) => code);

/** The commands of a page's shell blocks, each on one line. */
export const commandsIn = (page) =>
  codeIn(page, "sh").flatMap((code) => code.replace(/(?:\\|(\|))\n\s*/g, "$1 ").split("\n"));

/** The anchors that GitHub gives a page's headings. */
export const anchorsIn = (page) =>
  [...page.prose.matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );
