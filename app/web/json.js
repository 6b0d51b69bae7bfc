// JSON for the console, which must show each number as it is stored. One that a
// double would round is held as a marked string.

const MARK = `exact-${crypto.getRandomValues(new Uint32Array(4)).join("-")}:`;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const MARKED = new RegExp(`"${MARK}([^"]*)"`, "g");

/** @param {string} token A string or a number, as JSON writes it. */
function mayRound(token) {
  if (token.startsWith('"')) return false;
  const hasManyDigits = token.length > 15;
  const hasLargeExponent = /e[+-]?\d{3}/i.test(token);
  if (!hasManyDigits && !hasLargeExponent) return false;
  return String(Number(token)) !== token;
}

/**
 * @param {string} text
 * @returns {any}
 */
export function parse(text) {
  const marked = text.replace(STRING_OR_NUMBER, (token) =>
    mayRound(token) ? `"${MARK}${token}"` : token,
  );
  return JSON.parse(marked);
}

/**
 * Writes what `parse` read.
 * @param {unknown} value
 */
export function stringify(value, indent = 0) {
  return JSON.stringify(value ?? null, null, indent).replace(MARKED, "$1");
}
