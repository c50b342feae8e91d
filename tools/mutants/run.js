// A mutation tester: changes the code in one small way at a time, and expects a test to fail.
import { createHash } from "node:crypto";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";

import { mutantsOf } from "./mutations.js";
import { Project } from "./project.js";
import { suites } from "./suites.js";
import { nextEnumerators } from "./tokens.js";
import { Workbench } from "./workbench.js";

/** @typedef {import("./mutations.js").Mutant} Mutant */
/** @typedef {import("./workbench.js").Outcome} Outcome */
/** @typedef {ReturnType<typeof readOptions>} Options */

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const USAGE = `usage: node tools/mutants/run.js [${Object.keys(suites).join("|")}] [options]
  --file NAME    only this file, as queue.c; may be repeated
  --sample N     only N mutants, chosen by --seed S (default 1)
  --survivors    only those that survived when they were last tried
  --jobs N       mutants at a time (default: one for each core)
  --quick        do not try the survivors again under the sanitizers
  --list         print the mutants, and try none`;

function readOptions() {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      file: { type: "string", multiple: true, default: [] },
      sample: { type: "string" },
      seed: { type: "string", default: "1" },
      survivors: { type: "boolean" },
      jobs: { type: "string" },
      quick: { type: "boolean" },
      list: { type: "boolean" },
      help: { type: "boolean" },
    },
  });
  const [suite = "rules", ...extra] = positionals;
  if (!Object.hasOwn(suites, suite) || extra.length > 0)
    throw new Error(`no suite is named "${positionals.join(" ")}"\n${USAGE}`);
  /** @param {"sample" | "jobs"} name @param {number} fallback */
  const count = (name, fallback) => {
    if (!/^[1-9]\d*$/.test(values[name] ?? "1"))
      throw new Error(`--${name} takes a whole number above 0`);
    return Number(values[name] ?? fallback);
  };
  const [sample, jobs] = [count("sample", Infinity), count("jobs", os.availableParallelism())];
  return { ...values, suite, sample, jobs };
}

/** @param {Project} project @param {Options} options @param {Set<string>} survivors */
function chooseMutants(project, options, survivors) {
  const named = options.file.map((name) => {
    const file = project.mutated.find((each) => `/${each}`.endsWith(`/${name}`));
    if (!file) throw new Error(`the suite ${options.suite} has no file ${name}`);
    return file;
  });
  const enumerators = nextEnumerators(project.inputs.map((file) => project.read(file)));
  const mutants = (named.length > 0 ? named : project.mutated)
    .flatMap((file) => mutantsOf(file, project.read(file), enumerators))
    .filter((mutant) => !options.survivors || survivors.has(mutant.name));
  const lots = mutants.map((mutant) =>
    createHash("sha256").update(`${options.seed} ${mutant.description}`).digest("hex"),
  );
  const drawn = new Set([...lots].sort().slice(0, options.sample));
  return mutants.filter((_, i) => drawn.has(lots[i]));
}

/**
 * @param {Workbench} first
 * @param {string} folder
 * @param {Mutant[]} mutants
 * @param {number} jobs
 * @param {(mutant: Mutant, outcome: Outcome) => void} record
 */
async function judgeAll(first, folder, mutants, jobs, record) {
  if (mutants.length === 0) return;
  await first.prepare();
  const others = Array.from({ length: jobs - 1 }, (_, job) => first.copy(`${folder}-${job}`));
  const waiting = mutants.values();
  let done = 0;
  const work = async (/** @type {Workbench} */ workbench) => {
    for (const mutant of waiting) {
      record(mutant, await workbench.judge(mutant));
      if (++done % 100 === 0) console.error(`${path.basename(folder)}: ${done}/${mutants.length}`);
    }
  };
  await Promise.all([first, ...others].map(work));
}

/**
 * Most mutants die in a plain build, which is cheap. The rest may be reading out of bounds.
 * @param {Project} project
 * @param {Mutant[]} mutants
 * @param {Options} options
 * @param {(mutant: Mutant, outcome: Outcome) => void} record
 */
async function judgeInStages(project, mutants, options, record) {
  const scratch = fs.mkdtempSync(path.join(os.tmpdir(), "keylane-mutants-"));
  process.on("exit", () => fs.rmSync(scratch, { recursive: true, force: true, maxRetries: 3 }));
  for (const stage of options.quick ? ["plain"] : ["plain", "sanitized"]) {
    const folder = path.join(scratch, stage);
    const workbench = new Workbench(project, folder, stage === "sanitized");
    /** @type {Mutant[]} */
    const left = [];
    await judgeAll(workbench, folder, mutants, options.jobs, (mutant, outcome) => {
      record(mutant, outcome);
      if (outcome === "survived") left.push(mutant);
    });
    mutants = left;
  }
}

/** Whether enough have died. @param {string} suite @param {Map<Mutant, Outcome>} outcomes */
function report(suite, outcomes) {
  const having = (/** @type {Outcome} */ outcome) =>
    [...outcomes.keys()].filter((mutant) => outcomes.get(mutant) === outcome);
  const [killed, survivors] = [having("killed").length, having("survived")];
  for (const mutant of survivors) console.log(mutant.description);
  const counted = killed + survivors.length;
  const percent = counted > 0 ? Math.floor((1000 * killed) / counted) / 10 : 100;
  console.log(
    `${suite}: ${killed} of ${counted} mutants killed (${percent}%, ${suites[suite].percent}% needed).`,
    `Not counted: ${having("invalid").length} that do not compile,`,
    `${having("equivalent").length} that compile to the same machine code.`,
  );
  return percent >= suites[suite].percent;
}

async function main() {
  const options = readOptions();
  if (options.help) return console.log(USAGE);
  const project = new Project(ROOT, suites[options.suite]);
  const memory = path.join(ROOT, `build/mutants/${options.suite}-survivors.txt`);
  if (options.survivors && !fs.existsSync(memory)) throw new Error("no earlier run left survivors");
  const survivors = new Set(
    fs.existsSync(memory) ? fs.readFileSync(memory, "utf8").split("\n") : [],
  );
  const mutants = chooseMutants(project, options, survivors);
  if (options.list) return mutants.forEach((mutant) => console.log(mutant.description));

  /** @type {Map<Mutant, Outcome>} */
  const outcomes = new Map();
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(130));
  // Also on an interruption, so that a long run is not wasted.
  process.on("exit", () => {
    for (const mutant of outcomes.keys()) survivors.delete(mutant.name);
    for (const [mutant, outcome] of outcomes)
      if (outcome === "survived") survivors.add(mutant.name);
    fs.mkdirSync(path.dirname(memory), { recursive: true });
    fs.writeFileSync(memory, [...survivors].join("\n"));
  });
  await judgeInStages(project, mutants, options, (mutant, outcome) =>
    outcomes.set(mutant, outcome),
  );
  process.exitCode = report(options.suite, outcomes) ? 0 : 1;
}

main().catch((error) => {
  console.error(`mutants: ${error.message}`);
  process.exit(2);
});
