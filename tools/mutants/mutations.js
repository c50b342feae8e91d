// Lists the mutants of one C file: each changes one operator, constant, condition or return.
import { boundary, tokenize } from "./tokens.js";

/** @typedef {import("./tokens.js").Token} Token */
/** @typedef {{ first: number, last: number, text: string }} Change replaces these tokens */
/**
 * @typedef {object} Mutant
 * @property {string} file
 * @property {string} name outlasts edits to other lines
 * @property {string} description
 * @property {() => string} source
 */

/** @type {Map<string, string[]>} */
const BINARY = new Map(
  Object.entries({
    "==": ["!="],
    "!=": ["=="],
    "<": ["<=", ">="],
    "<=": ["<", ">"],
    ">": [">=", "<="],
    ">=": [">", "<"],
    "&&": ["||"],
    "||": ["&&"],
    "+": ["-"],
    "-": ["+"],
    "*": ["/"],
    "/": ["*"],
    "%": ["/"],
    "&": ["|"],
    "|": ["&"],
    "^": ["|"],
    "<<": [">>"],
    ">>": ["<<"],
    "+=": ["-="],
    "-=": ["+="],
    "*=": ["/="],
    "/=": ["*="],
    "|=": ["&="],
    "&=": ["|="],
    "^=": ["|="],
  }),
);
const UNARY = new Map(Object.entries({ "!": "", "~": "", "-": "", "++": "--", "--": "++" }));
const WORDS = new Map(Object.entries({ true: "false", false: "true", MIN: "MAX", MAX: "MIN" }));

/** @param {number} at @param {(string | undefined)[]} texts @returns {Change[]} */
const swaps = (at, texts) =>
  texts.flatMap((text) => (text === undefined ? [] : [{ first: at, last: at, text }]));

/** @param {Token[]} tokens @param {number} at */
function operators(tokens, at) {
  const { text, end } = tokens[at];
  // clang-format puts a space after a binary operator, and none after a unary one or a pointer's *.
  const isBinary = tokens[at + 1]?.start > end && BINARY.has(text);
  return swaps(at, isBinary ? (BINARY.get(text) ?? []) : [UNARY.get(text)]);
}

/** @param {Token[]} tokens @param {number} at @param {Map<string, string>} enumerators */
function constants(tokens, at, enumerators) {
  const { text } = tokens[at];
  if (text.startsWith('"')) return swaps(at, [`${text.slice(0, -1)}~"`]);
  if (text.startsWith("'")) return swaps(at, [`(${text} + 1)`]);
  if (!/^\d/.test(text)) return swaps(at, [WORDS.get(text) ?? enumerators.get(text)]);
  // {0} is C's way to say "empty", and no number.
  if (text === "0" && tokens[at - 1].text === "{" && tokens[at + 1].text === "}") return [];
  return swaps(at, [`(${text} + 1)`, `(${text} - 1)`]);
}

/** @param {Token[]} tokens @param {number} at @returns {Change[]} */
function conditions(tokens, at) {
  /** @param {number} first @param {number} last @param {string[]} texts */
  const fixedAs = (first, last, texts) => texts.map((text) => ({ first, last, text }));
  const closer = () => boundary(tokens, at + 2, 1);
  switch (tokens[at].text) {
    case "if":
      return fixedAs(at + 2, closer() - 1, ["0", "1"]);
    case "while":
      return fixedAs(at + 2, closer() - 1, ["0"]);
    case "?": {
      const before = boundary(tokens, at - 1, -1, /^([,;?:]|return|[-+*/|&^]?=)$/);
      return fixedAs(before + 1, at - 1, ["0", "1"]);
    }
    default:
      return [];
  }
}

/** @param {Token[]} tokens @param {number} at @returns {Change[]} */
function returns(tokens, at) {
  if (tokens[at].text !== "return") return [];
  const last = boundary(tokens, at, 1, /^;$/) - 1;
  if (last === at) return swaps(at, [""]);
  const isConstant = last === at + 1 && /^(\d|true$|false$|NULL$)/.test(tokens[last].text);
  return isConstant ? [] : ["0", "1"].map((text) => ({ first: at + 1, last, text }));
}

/** @param {Token[]} tokens @param {Map<string, string>} enumerators */
function* changes(tokens, enumerators) {
  for (let at = 0; at < tokens.length; at++) {
    // No test can see a weaker assertion in code that keeps it.
    if (/^(ASSERT|_Static_assert|__attribute__)$/.test(tokens[at].text))
      at = boundary(tokens, at + 2, 1);
    else
      for (const kind of [operators, constants, conditions, returns])
        yield* kind(tokens, at, enumerators);
  }
}

/**
 * @param {string} file
 * @param {string} source
 * @param {Map<string, string>} enumerators see nextEnumerators
 * @returns {Mutant[]}
 */
export function mutantsOf(file, source, enumerators) {
  const tokens = tokenize(source);
  return [...changes(tokens, enumerators)].map(({ first, last, text }) => {
    const [start, end] = [tokens[first].start, tokens[last].end];
    const [head, old, tail] = [source.slice(0, start), source.slice(start, end), source.slice(end)];
    const linesBefore = head.split("\n");
    const marked = `${linesBefore.at(-1)}«${old} → ${text}»${tail.split("\n", 1)[0]}`;
    const shown = marked.replace(/\s+/g, " ").trim();
    return {
      file,
      name: `${file}: ${shown}`,
      description: `${file}:${linesBefore.length}: ${shown}`,
      // Lines keep their numbers, so that __LINE__ changes nothing else.
      source: () => head + text + old.replace(/[^\n]/g, "") + tail,
    };
  });
}
