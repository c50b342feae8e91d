// Numbers and times as people read them. Times of day are in the viewer's zone.

const WHOLE = new Intl.NumberFormat("en");
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const CLOCK = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
const DAY = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short" });

export const whole = WHOLE.format;
export const compact = COMPACT.format;

/**
 * As "1 key" or "1,024 keys".
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} seconds */
export function countdown(seconds) {
  return `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
}

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${Math.max(Math.round(ms), 0)} ms`;
  if (ms < 9950) return `${+(ms / 1000).toFixed(1)} s`;
  if (ms < 120e3) return `${Math.round(ms / 1000)} s`;
  if (ms < 120 * 60e3) return `${Math.round(ms / 60e3)} min`;
  if (ms < 48 * 3600e3) return `${Math.round(ms / 3600e3)} h`;
  return `${Math.round(ms / 86400e3)} days`;
}

/** @param {number} time milliseconds since 1970 */
export const clock = (time) => CLOCK.format(time);

/**
 * The time of day, with the date unless it is today's.
 * @param {string} timestamp
 */
export function moment(timestamp) {
  const time = Date.parse(timestamp);
  const day = DAY.format(time);
  return day === DAY.format() ? clock(time) : `${day} ${clock(time)}`;
}
