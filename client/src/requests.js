// Requests over HTTP. They follow a room to its host, whatever its origin.

import { parseJson, stringifyJson } from "./json.js";

/** @import { Tokens } from "./tokens.js" */

/** A host gives a lookup 30 seconds. */
const ANSWER_WITHIN_MS = 35_000;
/** A request that has an id is sent again for this long, as over a restart. */
const KEEP_TRYING_MS = 20_000;
const RETRY_MS = 500;
/**
 * Hosts that send a client on more often than this are sending it round in a
 * circle.
 */
export const MAX_REDIRECTS = 3;

/** A host's refusal of a request. */
export class RoomlogError extends Error {
  /** @param {{code: string, detail: string, retry_after_ms?: number}} problem */
  constructor(problem) {
    super(problem.detail);
    this.name = "RoomlogError";
    /** A stable name to match on, such as `NotOpen`. */
    this.code = problem.code;
    /** How long to wait before trying again, if that can help. */
    this.retryAfterMs = problem.retry_after_ms;
  }
}

/**
 * @typedef {object} Call
 * @property {string} path
 * @property {Record<string, string | undefined>} [query] Undefined ones are
 *   left out.
 * @property {object} [body] With one, it is a POST.
 * @property {string} [id] With one, it takes effect once however often it is
 *   sent.
 * @property {boolean} [anyHost] Whether every host answers it by itself.
 */

/** One deployment's hosts, as one person reaches them. */
export class Hosts {
  /**
   * @param {string} home The URL that the page gave.
   * @param {Tokens} tokens
   */
  constructor(home, tokens) {
    this.home = withoutTrailingSlash(home);
    this.tokens = tokens;
  }

  /**
   * Gives the answer, or throws a `RoomlogError`. With no answer at all, it
   * throws what `fetch` did.
   * @param {Call} call
   * @returns {Promise<any>}
   */
  async ask(call) {
    const body = call.body && stringifyJson(call.body);
    const deadline = performance.now() + (call.id ? KEEP_TRYING_MS : 0);
    for (;;) {
      try {
        return await this.#follow(call, body);
      } catch (error) {
        const isRefusal = error instanceof RoomlogError;
        const wait = isRefusal ? error.retryAfterMs : RETRY_MS;
        const isWorthIt =
          wait !== undefined && performance.now() + wait < deadline;
        if (!isWorthIt) throw error;
        await new Promise((wake) => setTimeout(wake, Math.max(wait, RETRY_MS)));
      }
    }
  }

  /**
   * @param {Call} call
   * @param {string | undefined} body
   */
  async #follow(call, body) {
    let host = this.home;
    let mayRefresh = this.tokens.canRefresh;
    for (let redirects = 0; redirects <= MAX_REDIRECTS;) {
      const { ok, answer } = await this.#send(host, call, body);
      if (ok) return answer;

      if (answer.code === "Moved") {
        host = withoutTrailingSlash(answer.owner);
        redirects += 1;
      } else if (answer.code === "Unauthenticated" && mayRefresh) {
        mayRefresh = false;
        await this.tokens.refresh();
      } else {
        throw new RoomlogError(answer);
      }
    }
    throw new RoomlogError({
      code: "Contended",
      detail: "the hosts do not agree on which has the room",
      retry_after_ms: RETRY_MS,
    });
  }

  /**
   * @param {string} host
   * @param {Call} call
   * @param {string | undefined} body
   */
  async #send(host, { path, query = {}, id, anyHost }, body) {
    /** @type {Record<string, string>} */
    const headers = { Authorization: `Bearer ${await this.tokens.get()}` };
    if (id) headers["Idempotency-Key"] = id;
    // `fetch` would follow a redirect by itself, and leave the token behind.
    if (!anyHost) headers.Prefer = "redirect=manual";

    const parameters = new URLSearchParams();
    for (const [name, value] of Object.entries(query)) {
      if (value !== undefined) parameters.append(name, value);
    }

    const response = await fetchWithHint(`${host}/v1/${path}?${parameters}`, {
      method: body ? "POST" : "GET",
      headers,
      body,
      signal: AbortSignal.timeout(ANSWER_WITHIN_MS),
    });
    return { ok: response.ok, answer: await readAnswer(response) };
  }
}

/**
 * A browser gives no reason why a request failed, so this names the usual two.
 * @param {string} url
 * @param {RequestInit} options
 */
export async function fetchWithHint(url, options) {
  try {
    return await fetch(url, options);
  } catch (cause) {
    if (!(cause instanceof TypeError) || !globalThis.location) throw cause;
    const hint = `is the host up, and does its --allow-origin name ${location.origin}?`;
    throw new TypeError(`${cause.message}: ${hint}`, { cause });
  }
}

/**
 * @param {Response} response
 * @returns {Promise<any>}
 */
export async function readAnswer(response) {
  if (response.headers.get("content-type")?.includes("json")) {
    return parseJson(await response.text());
  }
  throw new RoomlogError({
    code: "Unavailable",
    detail: `something other than a host answered, with ${response.status}`,
    retry_after_ms: RETRY_MS,
  });
}

/**
 * @param {string} room
 * @param {string} rest
 */
export function roomPath(room, rest) {
  return `rooms/${encodeURIComponent(room)}/${rest}`;
}

/** @param {string} url */
export function withoutTrailingSlash(url) {
  return url.replace(/\/$/, "");
}

export function newId() {
  const parts = crypto.getRandomValues(new Uint32Array(4));
  return Array.from(parts, (part) => part.toString(36)).join("-");
}
