// Builds a suite's tests in a folder of its own, and tries mutants there.
import { execFile, execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { promisify } from "node:util";

/** @typedef {import("./mutations.js").Mutant} Mutant */
/** @typedef {import("./project.js").Project} Project */
/** @typedef {"killed" | "survived" | "invalid" | "equivalent"} Outcome */
/** @typedef {{ source: string, cpuSeconds: number }} Test */

const execute = promisify(execFile);
const COMPILER = process.env.CC ?? "cc";
const LIBRARIES = ["cmocka", "jansson", "libxxhash", "libcrypto"];
const FLAGS = [
  ...[
    "-std=c17",
    "-D_GNU_SOURCE",
    '-DKEYLANE_VERSION="0"',
    "-Iinclude",
    "-Isrc",
    "-pipe",
    "-ffunction-sections",
  ],
  ...["-Werror=int-conversion", "-Werror=incompatible-pointer-types", "-Werror=return-type"],
];
const SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"];
// The limit is on CPU time, since a busy machine must not pass for a mutant that hangs.
const SLOWDOWN_ALLOWED = 4;
const UNMUTATED_CPU_SECONDS = 300;
const MEMORY_BYTES = 2 ** 31;

/** Throws unless a program ran and failed: a tool that is missing kills no mutant. */
function expectFailure(/** @type {any} */ error) {
  if (typeof error.code === "string") throw error;
}

/** User and system time of the children that have ended, from their ticks of 10 ms. */
function childCpuSeconds() {
  const fields = fs.readFileSync("/proc/self/stat", "utf8").split(") ")[1].split(" ");
  return (Number(fields[13]) + Number(fields[14])) / 100;
}

export class Workbench {
  #project;
  #folder;
  #flags;
  #sanitized;
  #libraries = execFileSync("pkg-config", ["--libs", ...LIBRARIES], { encoding: "utf8" });
  /** @type {Test[]} */
  #tests = [];
  /** @type {Map<string, Buffer>} */
  #optimised = new Map();

  /** @param {Project} project @param {string} folder @param {boolean} sanitized */
  constructor(project, folder, sanitized) {
    this.#project = project;
    this.#folder = folder;
    this.#sanitized = sanitized;
    this.#flags = [...FLAGS, ...(sanitized ? SANITIZERS : [])];
  }

  /** Builds and times the unchanged code, which must pass. Nothing else may run meanwhile. */
  async prepare() {
    for (const [file, text] of this.#project.files) this.#write(file, text);
    for (const source of this.#project.compiled) await this.#compile(source, `${source}.o`);
    for (const source of this.#project.tests) {
      await this.#link(source, []);
      const before = childCpuSeconds();
      await this.#runLinked(UNMUTATED_CPU_SECONDS);
      this.#tests.push({ source, cpuSeconds: childCpuSeconds() - before });
    }
    this.#tests.sort((one, other) => one.cpuSeconds - other.cpuSeconds);
  }

  /** Another prepared workbench, for another job. @param {string} folder */
  copy(folder) {
    fs.cpSync(this.#folder, folder, { recursive: true });
    const copy = new Workbench(this.#project, folder, this.#sanitized);
    copy.#tests = [...this.#tests];
    return copy;
  }

  /** @param {Mutant} mutant @returns {Promise<Outcome>} */
  async judge(mutant) {
    const affected = this.#project.affectedBy(mutant.file);
    const outcome = await this.#with(mutant, () => this.#test(affected));
    const mayBeEquivalent = outcome === "survived" && !this.#sanitized;
    return mayBeEquivalent && (await this.#isEquivalent(mutant, affected)) ? "equivalent" : outcome;
  }

  /** @param {string[]} affected @returns {Promise<Outcome>} */
  async #test(affected) {
    try {
      for (const source of affected) await this.#compile(source, `${source}.mutant.o`);
    } catch (error) {
      expectFailure(error);
      return "invalid";
    }
    for (const test of this.#tests) {
      await this.#link(test.source, affected);
      try {
        await this.#runLinked(Math.ceil(0.5 + test.cpuSeconds * SLOWDOWN_ALLOWED));
      } catch (error) {
        expectFailure(error);
        // The next mutant is close by, and likely to die of the same test.
        this.#tests = [test, ...this.#tests.filter((other) => other !== test)];
        return "killed";
      }
    }
    return "survived";
  }

  /**
   * Whether the optimiser makes the very same machine code of it, which no test could tell apart.
   * @param {Mutant} mutant @param {string[]} affected
   */
  async #isEquivalent(mutant, affected) {
    for (const source of affected) {
      const optimise = async () => {
        await this.#compile(source, "optimised.o", "-O2");
        return fs.readFileSync(path.join(this.#folder, "optimised.o"));
      };
      const original = this.#optimised.get(source) ?? (await optimise());
      this.#optimised.set(source, original);
      if (!original.equals(await this.#with(mutant, optimise))) return false;
    }
    return true;
  }

  /** @template T @param {Mutant} mutant @param {() => Promise<T>} action */
  async #with(mutant, action) {
    this.#write(mutant.file, mutant.source());
    try {
      return await action();
    } finally {
      this.#write(mutant.file, this.#project.read(mutant.file));
    }
  }

  /** @param {string} file @param {string} text */
  #write(file, text) {
    const target = path.join(this.#folder, file);
    fs.mkdirSync(path.dirname(target), { recursive: true });
    fs.writeFileSync(target, text);
  }

  /** @param {string[]} words */
  #runCompiler(words) {
    return execute(COMPILER, [...this.#flags, ...words], { cwd: this.#folder, maxBuffer: 2 ** 26 });
  }

  /** @param {string} source @param {string} object */
  #compile(source, object, level = "-O0") {
    return this.#runCompiler([level, "-c", source, "-o", object]);
  }

  /** @param {string} test @param {string[]} affected */
  #link(test, affected) {
    const objects = [test, ...this.#project.linked].map(
      (source) => source + (affected.includes(source) ? ".mutant.o" : ".o"),
    );
    const linker = ["-fuse-ld=lld", "-Wl,--as-needed,--gc-sections,--threads=1"];
    const libraries = this.#libraries.trim().split(/\s+/);
    return this.#runCompiler([...linker, ...objects, ...libraries, "-lm", "-o", "program"]);
  }

  /** @param {number} cpuSeconds */
  #runLinked(cpuSeconds) {
    // AddressSanitizer reserves terabytes of addresses, so it has a limit of its own kind.
    const memory = this.#sanitized ? [] : [`--as=${MEMORY_BYTES}`];
    const env = {
      PATH: process.env.PATH,
      CMOCKA_TEST_ABORT: "1", // at the first failure
      ASAN_OPTIONS: `symbolize=0:hard_rss_limit_mb=${MEMORY_BYTES / 2 ** 20}`,
    };
    const words = [`--cpu=${cpuSeconds}`, "--core=0", ...memory, "./program"];
    return execute("prlimit", words, { cwd: this.#folder, env, maxBuffer: 2 ** 28 });
  }
}
