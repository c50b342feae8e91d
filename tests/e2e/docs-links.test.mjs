// What the manual points to exists.
import assert from "node:assert/strict";
import { existsSync, readFileSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { PAGES, ROOT, anchorsIn, commandsIn, readPage } from "./harness/manual.mjs";

function leadsSomewhere(page, link) {
  const [name, anchor] = link.split("#");
  const path = name ? join(dirname(page.path), name) : page.path;
  return existsSync(join(ROOT, path)) && (!anchor || anchorsIn(readPage(path)).includes(anchor));
}

function makeTargets() {
  const files = ["Makefile", ...readdirSync(join(ROOT, "mk")).map((name) => join("mk", name))];
  const rules = files.map((file) => readFileSync(join(ROOT, file), "utf8")).join("\n");
  return [...rules.matchAll(/^(\w[\w -]*):(?!=)/gm)].flatMap(([, names]) => names.split(" "));
}

function targetsNamedIn(page) {
  const spans = [...page.prose.matchAll(/`([^`]+)`/g)].map(([, code]) => code);
  const code = [...spans, ...commandsIn(page).map((command) => command.replace(/#.*/, ""))];
  return code
    .flatMap((line) => [...line.matchAll(/\bmake((?:\s+[a-z][\w-]*)+)/g)])
    .flatMap(([, names]) => names.trim().split(/\s+/));
}

test("every relative link leads to a file, and to its heading", () => {
  const broken = PAGES.flatMap((page) =>
    [...page.prose.matchAll(/\]\((?!\w+:)([^)\s]+)\)/g)]
      .filter(([, link]) => !leadsSomewhere(page, link))
      .map(([, link]) => `${page.path}: ${link}`),
  );
  assert.deepEqual(broken, []);
});

test("the README links to every page", () => {
  const { prose } = readPage("README.md");
  const unlisted = PAGES.map(({ path }) => path).filter(
    (path) => path.startsWith("docs/") && !prose.includes(`](${path})`),
  );
  assert.deepEqual(unlisted, []);
});

test("every make target that is named exists", () => {
  const targets = makeTargets();
  const missing = PAGES.flatMap((page) =>
    targetsNamedIn(page)
      .filter((name) => !targets.includes(name))
      .map((name) => `${page.path}: make ${name}`),
  );
  assert.deepEqual(missing, []);
});
