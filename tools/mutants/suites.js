// What is mutated, and which tests must notice. Patterns match paths from the project's root.

/**
 * @typedef {object} Suite
 * @property {RegExp} mutated
 * @property {RegExp} tests each is a program
 * @property {RegExp} linked sources to link, beside each X.c whose X.h something includes
 * @property {number} percent how many of the mutants must die
 */

/** @type {Record<string, Suite>} */
export const suites = {
  rules: {
    mutated: /^(src\/rules\/|include\/keylane\/rules\.h)/,
    tests: /^tests\/unit\/rules_test\.c$/,
    linked: /^src\/(rules\/|scheduler\/exits)/,
    percent: 100,
  },
  scheduler: {
    mutated: /^src\/scheduler\//,
    tests: /^tests\/unit\/(scheduler\w*|rules)_test\.c$/,
    linked: /^src\/(rules|scheduler)\//,
    percent: 95,
  },
  refusals: {
    mutated: /^src\/providers\/(signs|refusal|clues|words|times|rate_limits)\.c$/,
    tests: /^tests\/unit\/(signs|waits|clues|catalogue|reply)_test\.c$/,
    linked: /^src\/(rules|providers)\//,
    percent: 95,
  },
};
