// An anonymous player, who stays the same one from visit to visit.

import {
  RoomlogError,
  fetchWithHint,
  readAnswer,
  withoutTrailingSlash,
} from "./requests.js";
import { Saved, browserStorage } from "./storage.js";

/** @import { Keeper } from "./storage.js" */

const GUEST_WITHIN_MS = 10_000;

/**
 * Gives a function to pass as the token of a `Lobby` or a `Room`. The host
 * needs `--guests`.
 * @param {string} host Its base URL.
 * @param {{storage?: Keeper | null}} [options] Where the guest is kept: by
 *   default in the browser's `localStorage`.
 * @returns {() => Promise<string>}
 */
export function guest(host, { storage = browserStorage("localStorage") } = {}) {
  const url = `${withoutTrailingSlash(host)}/v1/guests`;
  const saved = new Saved(storage, [url]);
  /** @type {string | null} */
  let known = null;

  async function renew() {
    const token = saved.read() ?? known;
    const fresh = await (token ? exchange(url, token) : askForGuest(url));
    known = fresh;
    saved.write(fresh);
    return fresh;
  }

  // One after another, or two first calls would make two guests.
  let last = Promise.resolve("");
  return () => {
    last = last.then(renew, renew);
    return last;
  };
}

/**
 * Gives a fresh token for the same guest, or if theirs has ended, a new guest's.
 * @param {string} url
 * @param {string} token
 */
async function exchange(url, token) {
  try {
    return await askForGuest(url, token);
  } catch (error) {
    const hasEnded =
      error instanceof RoomlogError && error.code === "Unauthenticated";
    // Any other failure must not cost them who they are.
    return hasEnded ? askForGuest(url) : token;
  }
}

/**
 * @param {string} url
 * @param {string} [token]
 * @returns {Promise<string>}
 */
async function askForGuest(url, token) {
  const response = await fetchWithHint(url, {
    method: "POST",
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    signal: AbortSignal.timeout(GUEST_WITHIN_MS),
  });
  const answer = await readAnswer(response);
  if (!response.ok) throw new RoomlogError(answer);
  return answer.token;
}
