// Who is signed in, and the results that this tab keeps for them.

import { Problem, answeredAt, get, token } from "./api.js";
import { parse, stringify } from "./json.js";

/** @typedef {{actor: string, role: string, room: string | null}} User */

const RESULTS = `roomlog-results:${location.pathname}`;
const RESULTS_KEPT = 8;

/** @type {{token: string | null, user: User} | undefined} */
let signedIn;

/** @type {[string, any][]} */
let results = parse(sessionStorage.getItem(RESULTS) ?? "[]");

/**
 * Asks the server whose the token is, unless it has said already.
 * @param {AbortSignal} signal
 */
export async function signIn(signal) {
  if (signedIn?.token === token.get()) return signedIn.user;

  /** @type {User} */
  const user = await get("me", {}, signal);
  if (user.role !== "auditor" && user.role !== "operator") {
    throw new Problem(401, `${user.actor}’s token has the role ${user.role}`);
  }
  if (signedIn) forgetResults();
  signedIn = { token: token.get(), user };
  return user;
}

export function signOut() {
  token.forget();
  signedIn = undefined;
  forgetResults();
}

export function isOperator() {
  return signedIn?.user.role === "operator";
}

/** Whether the token is for every room. */
export function seesAllRooms() {
  return signedIn?.user.room === null;
}

function forgetResults() {
  results = [];
  sessionStorage.removeItem(RESULTS);
}

/**
 * Keeps the result of slow work, so that Back or a reload does not run it
 * again. Returns its name for an address.
 * @param {object} result
 */
export function keepResult(result) {
  const name = crypto.getRandomValues(new Uint32Array(1))[0].toString(36);
  const dated = { ...result, answeredAt };
  results = [...results.slice(1 - RESULTS_KEPT), [name, dated]];
  try {
    sessionStorage.setItem(RESULTS, stringify(results));
  } catch {
    // It is too large to outlive a reload.
  }
  return name;
}

/** @param {string | undefined} name */
export function keptResult(name) {
  return results.find(([kept]) => kept === name)?.[1];
}
