// Just enough of C's syntax to know where a change may go.

/** @typedef {{ text: string, start: number, end: number }} Token */

const SKIPPED = String.raw`\/\/.*|\/\*[^]*?\*\/|^[ \t]*#(?:.*\\\n)*.*`;
const LITERAL = String.raw`"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\d[\w.]*`;
const OPERATOR = String.raw`->|\+\+|--|&&|\|\||(?:<<|>>|[-+*/%&|^<>=!])=?`;
const TOKEN = new RegExp(String.raw`(${SKIPPED})|${LITERAL}|\w+|${OPERATOR}|\S`, "gm");

/**
 * Leaves out comments and preprocessor lines, but for the value of a macro without parameters.
 * @param {string} source
 * @returns {Token[]}
 */
export function tokenize(source) {
  const bare = source.replace(/^#define \w+ (?!.*\\$)/gm, (head) => ";".padEnd(head.length));
  return [...bare.matchAll(TOKEN)]
    .filter((match) => !match[1])
    .map(({ 0: text, index: start }) => ({ text, start, end: start + text.length }));
}

/** @type {Record<string, number | undefined>} */
const DEPTH_CHANGE = { "(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1 };

/**
 * The first token from `from` on that is one of `stops` or closes the enclosing bracket. Whatever
 * is in brackets on the way is passed over.
 * @param {Token[]} tokens
 * @param {number} from
 * @param {1 | -1} direction
 * @param {RegExp} [stops]
 */
export function boundary(tokens, from, direction, stops) {
  let at = from;
  for (let depth = 0; tokens[at]; at += direction) {
    if (depth === 0 && stops?.test(tokens[at].text)) break;
    depth += (DEPTH_CHANGE[tokens[at].text] ?? 0) * direction;
    if (depth < 0) break;
  }
  return at;
}

/**
 * Maps each member of a named enum to the next one, going round.
 * @param {string[]} sources
 * @returns {Map<string, string>}
 */
export function nextEnumerators(sources) {
  const text = sources.flatMap((source) => tokenize(source).map((token) => token.text)).join(" ");
  const next = new Map();
  for (const [, body] of text.matchAll(/\benum \w+ \{([^}]*)\}/g)) {
    const names = [...body.matchAll(/(?:^|,) (\w+)/g)].map((match) => match[1]);
    names.forEach((name, i) => next.set(name, names[(i + 1) % names.length]));
  }
  return next;
}
