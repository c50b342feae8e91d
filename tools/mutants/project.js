// The sources as they were when the run began, and what a suite needs of them.
import fs from "node:fs";
import path from "node:path";

const FOLDERS = ["include", "src", "tests/unit", "tests/data"];

export class Project {
  /** @type {Map<string, string>} */
  files = new Map();
  /** @type {Map<string, Set<string>>} each compiled source, with itself and all that it includes */
  #inputs = new Map();

  /** @param {string} root @param {import("./suites.js").Suite} suite */
  constructor(root, suite) {
    for (const folder of FOLDERS) this.#load(root, folder);
    const names = [...this.files.keys()];
    this.mutated = names.filter((file) => suite.mutated.test(file));
    this.tests = names.filter((file) => suite.tests.test(file));
    if (this.tests.length === 0) throw new Error(`no test matches ${suite.tests}`);
    const linked = names.filter((file) => file.endsWith(".c") && suite.linked.test(file));
    for (const source of [...this.tests, ...linked]) this.#addSource(source);
    this.compiled = [...this.#inputs.keys()];
    this.linked = this.compiled.filter((source) => !suite.tests.test(source));
    this.inputs = [...new Set([...this.#inputs.values()].flatMap((files) => [...files]))];
  }

  /** @param {string} file */
  read(file) {
    return this.files.get(file) ?? "";
  }

  /** The sources to compile again when `file` changes. @param {string} file */
  affectedBy(file) {
    return this.compiled.filter((source) => this.#inputs.get(source)?.has(file));
  }

  /** @param {string} root @param {string} folder */
  #load(root, folder) {
    for (const entry of fs.readdirSync(path.join(root, folder), { withFileTypes: true })) {
      const file = `${folder}/${entry.name}`;
      if (entry.isDirectory()) this.#load(root, file);
      else this.files.set(file, fs.readFileSync(path.join(root, file), "utf8"));
    }
  }

  /** @param {string} source */
  #addSource(source) {
    if (this.#inputs.has(source) || !this.files.has(source)) return;
    const inputs = new Set([source]);
    this.#inputs.set(source, inputs);
    for (const file of inputs)
      for (const [, name] of this.read(file).matchAll(/^#include "(.*)"/gm))
        for (const folder of [path.dirname(file), "include", "src"])
          if (this.files.has(`${folder}/${name}`)) inputs.add(`${folder}/${name}`);
    for (const file of inputs) this.#addSource(file.replace(/\.h$/, ".c"));
  }
}
