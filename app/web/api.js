// The console's token, and requests made with it. URLs are relative, so that a
// host may be served under a prefix.

import { parse } from "./json.js";

/** @typedef {Record<string, string | number | null | undefined>} Parameters */

// Pages of one origin share the storage, and each has a role of its own.
const STORAGE_KEY = `roomlog-token:${location.pathname}`;

/** Stands for the status of a request that got no answer. */
const NO_ANSWER = 0;
const TEMPORARY_STATUSES = [NO_ANSWER, 429, 502, 503, 504];

export const token = {
  get() {
    return sessionStorage.getItem(STORAGE_KEY);
  },

  /** @param {string} value */
  set(value) {
    sessionStorage.setItem(STORAGE_KEY, value.trim());
  },

  forget() {
    sessionStorage.removeItem(STORAGE_KEY);
  },

  /**
   * Moves `#token=…` out of the URL, where history and copied links would keep
   * it.
   */
  takeFromLink() {
    const found = /([#?&])(token=[^&]*)&?/.exec(location.hash);
    if (!found) return;
    const [whole, separator, parameter] = found;
    token.set(new URLSearchParams(parameter).get("token") ?? "");

    const before = location.hash.slice(0, found.index);
    const after = location.hash.slice(found.index + whole.length);
    const hash = after ? before + separator + after : before;
    history.replaceState(null, "", location.pathname + location.search + hash);
  },
};

/** A refusal, whose message is the problem's `detail`. */
export class Problem extends Error {
  /**
   * @param {number} status
   * @param {string} detail
   */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }

  /** Whether the same request may succeed in a moment. */
  get isTemporary() {
    return TEMPORARY_STATUSES.includes(this.status);
  }

  get needsSignIn() {
    return this.status === 401;
  }
}

/**
 * A query string without the empty parameters.
 * @param {Parameters} parameters
 */
export function query(parameters) {
  const search = new URLSearchParams();
  for (const [name, value] of Object.entries(parameters)) {
    if (value || value === 0) search.append(name, String(value));
  }
  const text = search.toString();
  return text ? `?${text}` : "";
}

/** When the server last answered, by its own clock. */
export let answeredAt = "";

/**
 * Throws a `Problem` unless the server answers with success.
 * @param {string} path
 * @param {RequestInit} options
 */
async function request(path, options) {
  const bearer = token.get() ?? "";
  const isPrintableAscii = !/[^ -~]/.test(bearer);
  if (!isPrintableAscii) throw new Problem(401, "that is not a token");

  const headers = {
    authorization: `Bearer ${bearer}`,
    prefer: "erased=marked",
  };
  let response, text;
  try {
    response = await fetch(`v1/${path}`, { ...options, headers });
    text = await response.text();
  } catch {
    throw new Problem(NO_ANSWER, "the server cannot be reached");
  }
  const date = response.headers.get("date");
  if (date) answeredAt = new Date(date).toISOString();
  if (response.ok) return { text, headers: response.headers };

  const { status } = response;
  if (response.headers.get("content-type")?.includes("problem+json")) {
    throw new Problem(status, parse(text).detail);
  }
  throw new Problem(status, `the server answered ${status}`);
}

/**
 * @param {string} path
 * @param {Parameters} parameters
 * @param {AbortSignal} [signal]
 */
export function getText(path, parameters, signal) {
  return request(path + query(parameters), { signal });
}

/**
 * @param {string} path
 * @param {Parameters} parameters
 * @param {AbortSignal} signal
 */
export async function get(path, parameters, signal) {
  return parse((await getText(path, parameters, signal)).text);
}

/**
 * @param {string} path
 * @param {unknown} [body]
 */
export async function post(path, body) {
  const options = { method: "POST", body: JSON.stringify(body) };
  return parse((await request(path, options)).text);
}
