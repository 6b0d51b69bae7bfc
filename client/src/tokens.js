// The token in use, and where a fresh one comes from.

/**
 * A token, or a function that gives a fresh one each time that it is called.
 * @typedef {string | (() => string | Promise<string>)} TokenSource
 */

/**
 * A token that becomes valid within this time is waited for: its issuer's clock
 * is a little ahead of the host's.
 */
const MAX_SKEW_MS = 60_000;

export class Tokens {
  /**
   * None until the source has been asked.
   * @type {string | undefined}
   */
  current;
  #ask;
  /** @type {Promise<string> | undefined} */
  #asking;

  /** @param {TokenSource} source */
  constructor(source) {
    if (typeof source === "function") this.#ask = source;
    else this.current = source;
  }

  get canRefresh() {
    return this.#ask !== undefined;
  }

  async get() {
    return this.current ?? this.refresh();
  }

  /** Those who ask at the same time share one token. */
  refresh() {
    this.#asking ??= this.#askSource().finally(() => {
      this.#asking = undefined;
    });
    return this.#asking;
  }

  async #askSource() {
    const token = (await this.#ask?.()) ?? this.current ?? "";
    this.current = token;
    return token;
  }
}

/**
 * Whether a token's `nbf` is just ahead.
 * @param {string} token
 * @param {number} hostTime In milliseconds since 1970.
 */
export function isAboutToStart(token, hostTime) {
  try {
    const base64url = token.split(".")[1];
    const base64 = base64url.replaceAll("-", "+").replaceAll("_", "/");
    const claims = JSON.parse(atob(base64));
    const wait = claims.nbf * 1000 - hostTime;
    // The host's time is known only to the second.
    return wait > -1000 && wait <= MAX_SKEW_MS;
  } catch {
    // It is no JSON Web Token.
    return false;
  }
}
