// Keeping things over a reload. A browser may refuse to, and play goes on.

import { parseJson, stringifyJson } from "./json.js";

/** @typedef {Pick<Storage, "getItem" | "setItem" | "removeItem">} Keeper */

/**
 * @param {"localStorage" | "sessionStorage"} name
 * @returns {Keeper | null}
 */
export function browserStorage(name) {
  try {
    return globalThis.document ? globalThis[name] : null;
  } catch {
    // The user has blocked it.
    return null;
  }
}

/** One value in a storage, if there is a storage. */
export class Saved {
  #storage;
  #key;

  /**
   * @param {Keeper | null} storage
   * @param {string[]} names
   */
  constructor(storage, names) {
    this.#storage = storage;
    this.#key = `roomlog:${JSON.stringify(names)}`;
  }

  /** @returns {any} Null if there is none. */
  read() {
    try {
      return parseJson(this.#storage?.getItem(this.#key) ?? "null");
    } catch {
      return null;
    }
  }

  /** @param {unknown} value Null removes it. */
  write(value) {
    try {
      // First, so that a full storage keeps no older value.
      this.#storage?.removeItem(this.#key);
      if (value !== null) {
        this.#storage?.setItem(this.#key, stringifyJson(value));
      }
    } catch {
      // It is full.
    }
  }
}
