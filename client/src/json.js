// JSON in which no integer changes. One that a number cannot hold is a BigInt.

/** It stands before a BigInt's digits while those pass for a string. */
const BIG_MARK = `big-${crypto.getRandomValues(new Uint32Array(4)).join("-")}:`;
const MARKED_BIG = new RegExp(`"${BIG_MARK}(-?\\d+)"`, "g");
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** From here on a number is written with an exponent, and so as no integer. */
const LEAST_WITH_EXPONENT = 1e21;

/**
 * @param {string} text
 * @returns {any}
 */
export function parseJson(text) {
  // Every integer with fewer digits is safe.
  if (!/\d{16}/.test(text)) return JSON.parse(text);

  const marked = text.replace(STRING_OR_NUMBER, (token) => {
    const isBig = /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));
    return isBig ? `"${BIG_MARK}${token}"` : token;
  });
  return JSON.parse(marked, (_, value) => {
    const isMarked = typeof value === "string" && value.startsWith(BIG_MARK);
    return isMarked ? BigInt(value.slice(BIG_MARK.length)) : value;
  });
}

/**
 * Throws a `RangeError` for a number that would not arrive as it is.
 * @param {unknown} value
 * @returns {string}
 */
export function stringifyJson(value) {
  const text = JSON.stringify(value, (_, item) => {
    if (typeof item === "bigint") return `${BIG_MARK}${item}`;
    if (typeof item === "number") checkNumber(item);
    return item;
  });
  return text.replace(MARKED_BIG, "$1");
}

/** @param {number} number */
function checkNumber(number) {
  if (!Number.isFinite(number)) throw new RangeError(`JSON has no ${number}`);
  const size = Math.abs(number);
  if (size > Number.MAX_SAFE_INTEGER && size < LEAST_WITH_EXPONENT) {
    throw new RangeError(`${number} may have been rounded: send a BigInt`);
  }
}
