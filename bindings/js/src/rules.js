// The rules of include/keylane/rules.h, run as WebAssembly. This file only checks and converts
// arguments, since WebAssembly would wrap or truncate a bad one in silence.
import bytes from "../dist/wasm-bytes.js";

/** What a provider's answer can mean, in the order of `enum kl_kind`. */
export const KINDS = Object.freeze(
  /** @type {const} */ (["ok", "rate", "overload", "quota", "auth", "model", "context", "request"]),
);
/** @typedef {(typeof KINDS)[number]} Kind */

/** Provider calls for one request. */
export const MAX_ATTEMPTS = 12;
export const MAX_POOL_KEYS = 1024;
/** A key's index is `(pool - 1) * POOL_STRIDE + position`. */
export const POOL_STRIDE = 10000;

const LARGEST = 2 ** 31 - 1;
const LAST_POOL = Math.floor(LARGEST / POOL_STRIDE);
const [NEXT_POOL, GIVE_UP] = [-1, -2];

const { exports } = new WebAssembly.Instance(new WebAssembly.Module(bytes));
const wasm = /** @type {Record<string, (...numbers: number[]) => number>} */ (exports);
const mask = new Uint8Array(
  /** @type {WebAssembly.Memory} */ (exports.memory).buffer,
  /** @type {WebAssembly.Global} */ (exports.__heap_base).value,
  MAX_POOL_KEYS / 8,
);

/** @param {string} name @param {number} value @param {number} least @param {number} most */
function whole(name, value, least, most) {
  if (Number.isInteger(value) && value >= least && value <= most) return value;
  const given = typeof value === "string" ? `"${value}"` : value;
  throw new RangeError(`${name} must be a whole number from ${least} to ${most}, not ${given}`);
}

/** @param {Kind} kind */
function numberOf(kind) {
  if (KINDS.includes(kind)) return KINDS.indexOf(kind);
  throw new RangeError(`kind must be one of ${KINDS.join(", ")}, not ${kind}`);
}

/**
 * What an answer means. A code that Z.ai uses for a limit outranks the status.
 * @param {number} status the HTTP status, or 0 if no reply came
 * @param {number | string | null} [zaiCode] `error.code` as it came; any other code is passed over
 * @returns {Kind}
 */
export function errorKind(status, zaiCode) {
  const code = Number(zaiCode);
  return KINDS[wasm.kl_error_kind(whole("status", status, 0, 999), code === (code | 0) ? code : 0)];
}

/**
 * The index of the next untried key after `cursor`, going round. It is never the key that just
 * refused. "next_pool": no key here is left. "give_up": no key anywhere would help.
 * @param {object} attempt
 * @param {Kind} attempt.kind what the key at `cursor` answered; "ok" if none has refused
 * @param {Iterable<number>} [attempt.tried] positions in the pool to pass over, from 0
 * @param {number} [attempt.pool] the pool's number, from 1
 * @param {number} attempt.poolSize
 * @param {number} [attempt.cursor] a position; by default the search starts at the first key
 * @returns {number | "next_pool" | "give_up"}
 */
export function nextLane({ kind, tried = [], pool = 1, poolSize, cursor = -1 }) {
  const last = whole("poolSize", poolSize, 1, MAX_POOL_KEYS) - 1;
  const positions = [...tried].map((position) => whole("a tried position", position, 0, last));
  mask.fill(0);
  for (const position of positions) mask[position >> 3] |= 1 << (position & 7);
  const index = wasm.kl_next_lane(
    numberOf(kind),
    mask.byteOffset,
    whole("pool", pool, 1, LAST_POOL),
    poolSize,
    whole("cursor", cursor, -1, last),
  );
  if (index === NEXT_POOL) return "next_pool";
  return index === GIVE_UP ? "give_up" : index;
}

/**
 * Whether overloads from this many keys within this time are the pool's own trouble.
 * @param {number} distinctKeys
 * @param {number} windowSeconds may have a fraction
 * @returns {boolean}
 */
export function poolOverloaded(distinctKeys, windowSeconds) {
  if (typeof windowSeconds !== "number" || !(windowSeconds >= 0))
    throw new RangeError(`windowSeconds must be a number, 0 or more, not ${windowSeconds}`);
  const seconds = Math.min(Math.ceil(windowSeconds), LARGEST);
  return wasm.kl_pool_overloaded(whole("distinctKeys", distinctKeys, 0, LARGEST), seconds) !== 0;
}

/**
 * How long a key rests after a refusal.
 * @param {Kind} kind
 * @param {number} strikes its transient refusals in a row before this one
 * @returns {number}
 */
export function cooldownSeconds(kind, strikes) {
  return wasm.kl_cooldown_seconds(numberOf(kind), whole("strikes", strikes, 0, LARGEST));
}
