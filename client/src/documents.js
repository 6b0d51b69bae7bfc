// Keeping a y-websocket provider signed in, and learning when the host has
// stored its edits.

/** @import { Tokens } from "./tokens.js" */

/**
 * A `WebsocketProvider`, from y-websocket 2 or later.
 * @typedef {any} Provider
 */

/** The type of a message that a host sends back once all before it is stored. */
const CONFIRM = 102;
/** A confirmation's number is kept to what one byte holds in lib0's encoding. */
const CONFIRM_NUMBERS = 128;
/** y-websocket does not connect again after a close with one of these codes. */
const REFUSAL_CODES = { first: 4400, last: 4499 };

export class Attachment {
  #provider;
  #tokens;
  /** Edits made here. Whatever the page had from before counts as the first. */
  #edits = 1;
  /** How many of them the host is known to have stored. */
  #stored = 0;
  /** @type {{number: number, edits: number} | undefined} */
  #asked;
  #lastNumber = 0;
  #isRefused = false;
  /** @type {{edits: number, settle: (isStored: boolean) => void}[]} */
  #waiting = [];

  /**
   * @param {Provider} provider
   * @param {Tokens} tokens
   */
  constructor(provider, tokens) {
    this.#provider = provider;
    this.#tokens = tokens;

    provider.doc.on("update", this.#noteUpdate);
    provider.messageHandlers[CONFIRM] = this.#receiveConfirmation;
    provider.on("connection-close", this.#noteClose);
    provider.on("sync", (/** @type {boolean} */ isSynced) => {
      if (!isSynced) return;
      this.#isRefused = false;
      this.#ask();
    });

    // The provider reads them at each try, and so has the room's latest token.
    Object.defineProperty(provider, "protocols", {
      get: () => ["roomlog", `bearer.${this.#tokens.current ?? ""}`],
    });
  }

  /** @returns {Promise<boolean>} */
  stored() {
    return new Promise((settle) => {
      this.#waiting.push({ edits: this.#edits, settle });
      this.#settle();
      this.#ask();
    });
  }

  /** @type {(update: unknown, origin: unknown) => void} */
  #noteUpdate = (_, origin) => {
    if (origin !== this.#provider) this.#edits += 1;
  };

  /** @param {{code: number} | null} close */
  #noteClose = (close) => {
    this.#asked = undefined;
    const code = close?.code ?? 0;
    this.#isRefused = code >= REFUSAL_CODES.first && code <= REFUSAL_CODES.last;
    this.#settle();
  };

  /** @type {(encoder: unknown, decoder: {arr: Uint8Array, pos: number}) => void} */
  #receiveConfirmation = (_, { arr, pos }) => {
    if (this.#asked?.number !== arr[pos]) return;
    this.#stored = this.#asked.edits;
    this.#asked = undefined;
    this.#settle();
    this.#ask();
  };

  #ask() {
    if (this.#asked || !this.#provider.synced) return;
    if (this.#stored === this.#edits) return;
    // Once at the start too, since the page may have had edits from before.
    if (this.#waiting.length === 0 && this.#stored > 0) return;

    this.#lastNumber = (this.#lastNumber + 1) % CONFIRM_NUMBERS;
    this.#asked = { number: this.#lastNumber, edits: this.#edits };
    this.#provider.ws.send(Uint8Array.of(CONFIRM, this.#lastNumber));
  }

  #settle() {
    const stillWaiting = [];
    for (const waiter of this.#waiting) {
      const isStored = waiter.edits <= this.#stored;
      if (isStored || this.#isRefused) waiter.settle(isStored);
      else stillWaiting.push(waiter);
    }
    this.#waiting = stillWaiting;
  }
}
