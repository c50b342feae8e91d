// How keys and their states are named and drawn, wherever they appear.
import { element } from "./dom.js";

const POOL_STRIDE = 10000;

/**
 * In the order of the grid's numbers.
 * @type {KeyState[]}
 */
export const STATES = ["ready", "resting", "quota", "invalid", "disabled"];

export const STATE_WORDS = {
  ready: "ready",
  resting: "resting",
  quota: "out of quota",
  invalid: "invalid",
  disabled: "disabled",
};

/** @type {(pool: Pool, position: number) => number} */
export const indexOf = (pool, position) => (pool.number - 1) * POOL_STRIDE + position;

/** @param {number} index */
export const poolOf = (index) => Math.floor(index / POOL_STRIDE) + 1;

/**
 * People count keys from 1.
 * @param {number} index
 */
export const numberOf = (index) => (index % POOL_STRIDE) + 1;

/** @param {number} index */
export const nameOf = (index) => `pool ${poolOf(index)}, key ${numberOf(index)}`;

/**
 * Each state has a shape of its own, so that colour is never the only sign.
 * @param {KeyState} state
 */
export const mark = (state) => element(`i.mark.${state}`);

/**
 * Anything with `data-key` opens that key when it is clicked.
 * @param {number} index
 * @param {string} text
 */
export function keyButton(index, text = nameOf(index)) {
  return element("button.chip", { "data-key": index, "aria-label": nameOf(index) }, text);
}
