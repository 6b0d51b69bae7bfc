// The token, and requests made with it. URLs are relative, so the router may be nested.

import { parse } from "./json.js";

/** @typedef {Record<string, string | number | null | undefined>} Parameters */

// Pages of one origin share the storage, and each has a role of its own.
const KEY = `roomlog-token:${location.pathname}`;

export const token = {
  get: () => sessionStorage.getItem(KEY),
  /** @param {string} value */
  set: (value) => sessionStorage.setItem(KEY, value.trim()),
  forget: () => sessionStorage.removeItem(KEY),
  /** Moves `#token=…` out of the URL, where history and copied links would keep it. */
  takeFromLink() {
    const found = /[#?&]token=([^&]*)/.exec(location.hash);
    if (!found) return;
    token.set(new URLSearchParams(found[0].slice(1)).get("token") ?? "");
    const rest = location.hash.slice(found.index + found[0].length + 1);
    const hash = location.hash.slice(0, found.index + (rest ? 1 : 0)) + rest;
    history.replaceState(null, "", location.pathname + location.search + hash);
  },
};

/** A refusal, whose message is the problem's `detail`. */
export class Problem extends Error {
  /** @param {number} status @param {string} detail */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** A query string without the empty parameters. @param {Parameters} parameters */
export function query(parameters) {
  const given = Object.entries(parameters).filter(
    ([, value]) => value || value === 0,
  );
  return given.length
    ? `?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}`
    : "";
}

/** @param {string} path @param {RequestInit} options */
async function request(path, options) {
  const bearer = token.get() ?? "";
  if (/[^ -~]/.test(bearer)) throw new Problem(401, "that is not a token");
  const response = await fetch(`v1/${path}`, {
    ...options,
    headers: { authorization: `Bearer ${bearer}` },
  }).catch(() => {
    throw new Problem(0, "the server cannot be reached");
  });
  const text = await response.text();
  if (response.ok) return parse(text);
  const described = response.headers
    .get("content-type")
    ?.includes("problem+json");
  throw new Problem(
    response.status,
    described ? parse(text).detail : `the server answered ${response.status}`,
  );
}

/** @param {string} path @param {Parameters} parameters @param {AbortSignal} signal */
export const get = (path, parameters, signal) =>
  request(path + query(parameters), { signal });

/** @param {string} path @param {unknown} [body] */
export const post = (path, body) =>
  request(path, { method: "POST", body: JSON.stringify(body) });
