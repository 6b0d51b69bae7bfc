// JSON whose long numbers survive: a double would round them, so they travel as marked strings.

const MARK = `exact-${crypto.getRandomValues(new Uint32Array(4)).join("-")}:`;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const MARKED = new RegExp(`"${MARK}([^"]*)"`, "g");

/** @param {string} token */
const mayRound = (token) =>
  token[0] !== '"' &&
  (token.length > 15 || /e[+-]?\d{3}/i.test(token)) &&
  String(Number(token)) !== token;

/** @param {string} text @returns {any} */
export const parse = (text) =>
  JSON.parse(
    text.replace(STRING_OR_NUMBER, (token) =>
      mayRound(token) ? `"${MARK}${token}"` : token,
    ),
  );

/** Writes what `parse` read. @param {unknown} value */
export const stringify = (value, indent = 0) =>
  JSON.stringify(value ?? null, null, indent).replace(MARKED, "$1");
