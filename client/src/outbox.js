// The commands of a `Room` that have no answer yet. They go out in order, and
// again after a break or a reload.
//
// One that was made offline, or that outlives its connection, is an intent: the
// host judges it from the view that it was made on. Intents go in queues.

import { stringifyJson } from "./json.js";
import { newId } from "./requests.js";

/** @import { Link } from "./link.js" */
/** @import { Listener } from "./room.js" */
/** @import { Saved } from "./storage.js" */

/** How many of its latest applied commands a client names in `after`. */
const MAX_AFTER = 32;
/** More than a message takes besides its commands, with the ids in `after`. */
const ENVELOPE_BYTES = 250 + MAX_AFTER * 34;
/** The most intents that a host takes at once. */
const MAX_PENDING = 256;

/** The refusals of a command that was judged as an intent. */
const LATE_REFUSALS = ["IntentStale", "IntentForked", "IntentVoid"];

/** @typedef {{code: string, message: string}} Refusal */
/** @typedef {{at?: string, refused?: Refusal}} Outcome */
/** @typedef {{id: string} & Record<string, unknown>} Message */

/**
 * @template [C=object]
 * @typedef {{command: C, refused: Refusal}} Unapplied
 */

/**
 * A command that has no answer yet.
 * @typedef {object} Pending
 * @property {string} id
 * @property {any} command A copy, which its sender cannot change.
 * @property {(outcome: Outcome) => void} settle
 * @property {string} at The position that its sender had seen.
 * @property {number} madeAt By `performance.now()`.
 * @property {boolean} isIntent Whether it was made offline, or has outlived its
 *   connection.
 * @property {boolean} sent Whether the host may have applied it.
 * @property {Pending[]} [queue] The intents that it was first sent with.
 */

/**
 * An `ack` or a `refused`.
 * @typedef {object} Answer
 * @property {string} id
 * @property {string} [at]
 * @property {string} code
 * @property {string} detail
 * @property {number} [retry_after_ms]
 */

export class Outbox {
  /** The last view's position. It is opaque: it may be a token. */
  seen = "";
  /** The host would drop the connection over a larger one, and the retry too. */
  maxMessageBytes = Infinity;

  /**
   * Oldest first.
   * @type {Pending[]}
   */
  #pending = [];
  /**
   * Only one command or queue is in flight at a time.
   * @type {{message: Message, commands: Pending[]} | undefined}
   */
  #inFlight;
  /** @type {number | undefined} */
  #retryTimer;
  /**
   * The ids of the latest commands that were applied, oldest first. An answer
   * can overtake its patch, and positions do not tell which view shows what.
   * @type {string[]}
   */
  #applied = [];

  /** @type {Saved | undefined} */
  #saved;
  #link;
  #listener;

  /**
   * @param {Link} link
   * @param {Pick<Listener<unknown, any>, "notice" | "restored" | "unapplied">} listener
   */
  constructor(link, listener) {
    this.#link = link;
    this.#listener = listener;
  }

  /**
   * @param {unknown} command A copy, which its sender cannot change.
   * @param {{isIntent: boolean}} options
   * @returns {Promise<Outcome>}
   */
  add(command, { isIntent }) {
    return new Promise((settle) => {
      const pending = {
        id: newId(),
        command,
        settle,
        at: this.seen,
        madeAt: performance.now(),
        isIntent,
        sent: false,
      };

      const refused = this.#refusalOf(pending);
      if (refused) {
        settle({ refused });
        return;
      }

      this.#pending.push(pending);
      this.#save();
      this.sendNext();
    });
  }

  /**
   * Nobody knows how long the break will last, so whatever has no answer yet
   * becomes an intent.
   */
  noteBreak() {
    this.#clearInFlight();
    for (const pending of this.#pending) pending.isIntent = true;
  }

  /**
   * Answers everyone who is waiting, once the room has closed.
   * @param {string} detail Why it has.
   */
  abandon(detail) {
    const unknown = {
      code: "OutcomeUnknown",
      message: `${detail}; it may have been applied`,
    };
    const unsent = { code: "NotConnected", message: detail };
    const results = this.#pending.map(({ id, sent }) => ({
      id,
      refused: sent ? unknown : unsent,
    }));
    this.settle(results);
  }

  // -- Keeping commands over a reload --

  get isRestored() {
    return this.#saved !== undefined;
  }

  /**
   * Takes up what an earlier page left there, and saves there from now on.
   * @param {Saved} saved
   */
  restore(saved) {
    this.#saved = saved;
    const { commands = [], applied = [] } = saved.read() ?? {};
    this.#applied = applied;

    /** @type {Pending[]} */
    const queue = [];
    for (const { id, command, at, isQueued } of commands) {
      /** @type {Pending} */
      const pending = {
        id,
        command,
        at,
        settle() {},
        madeAt: 0,
        isIntent: true,
        sent: true,
        queue: isQueued ? queue : undefined,
      };
      if (isQueued) queue.push(pending);
      this.#pending.push(pending);

      const outcome = new Promise((settle) => (pending.settle = settle));
      this.#listener.restored?.(command, outcome);
    }
  }

  #save() {
    const commands = this.#pending.map(({ id, command, at, queue }) => ({
      id,
      command,
      at,
      isQueued: queue !== undefined,
    }));
    const applied = this.#applied;
    this.#saved?.write(commands.length > 0 ? { commands, applied } : null);
  }

  // -- Answers --

  /**
   * An answer to anything but what is in flight goes to the page as a notice.
   * @param {Answer} answer
   */
  receiveAnswer(answer) {
    const { at, code, detail, retry_after_ms } = answer;
    const inFlight = this.#inFlight;
    if (!inFlight || inFlight.message.id !== answer.id) {
      this.#listener.notice?.(answer);
      return;
    }

    if (retry_after_ms !== undefined) {
      // It goes again unchanged, so the host can tell how old it is.
      const resend = () => this.#link.send(inFlight.message);
      this.#retryTimer = setTimeout(resend, retry_after_ms);
      return;
    }

    const results = inFlight.commands.map(({ id }) => {
      if (at) return { id, at };
      return { id, refused: { code, message: detail } };
    });
    this.settle(results);
  }

  /** @param {({id: string} & Outcome)[]} results */
  settle(results) {
    const unapplied = [];
    for (const { id, ...outcome } of results) {
      const answered = this.#pending.find((pending) => pending.id === id);
      if (!answered) continue;
      this.#pending = this.#pending.filter((pending) => pending !== answered);
      answered.settle(outcome);

      const { refused } = outcome;
      if (!refused) {
        this.#applied = [...this.#applied, id].slice(-MAX_AFTER);
        continue;
      }
      if (answered.isIntent || LATE_REFUSALS.includes(refused.code)) {
        unapplied.push({ command: answered.command, refused });
      }
    }

    this.#save();
    this.#clearInFlight();
    this.sendNext();
    if (unapplied.length > 0) this.#listener.unapplied?.(unapplied);
  }

  // -- Sending --

  /**
   * Why a new command cannot be queued, if it cannot.
   * @param {Pending} pending
   * @returns {Refusal | undefined}
   */
  #refusalOf(pending) {
    if (this.#pending.length >= MAX_PENDING) {
      return { code: "QueueFull", message: "too many commands are waiting" };
    }

    const batch = pending.isIntent ? [...this.#pending, pending] : [pending];
    if (!this.#fitOneMessage(batch)) {
      return {
        code: "TooLarge",
        message: "the host takes no message that large",
      };
    }
    return undefined;
  }

  /** @param {Pending[]} commands */
  #fitOneMessage(commands) {
    let bytes = ENVELOPE_BYTES;
    for (const pending of commands) bytes += bytesOf(pending);
    return bytes <= this.maxMessageBytes;
  }

  sendNext() {
    const first = this.#pending[0];
    if (!first || this.#inFlight || !this.#link.isOpen) return;
    if (first.isIntent) this.sendIntents();
    else this.#sendCommand(first);
  }

  /** @param {Pending} pending */
  #sendCommand(pending) {
    const { id, command, at, madeAt } = pending;
    const made_ms = this.#link.elapsedAt(madeAt);
    this.#transmit({ type: "command", id, command, at, made_ms }, [pending]);
  }

  /**
   * A queue goes again as it first went, so that a copy that is still on its
   * way meets the same verdict.
   */
  sendIntents() {
    const queue = this.#pending[0]?.queue ?? this.#nextQueue();
    for (const pending of queue) pending.queue = queue;
    this.#save();

    // The first was made on the oldest view.
    const at = queue[0]?.at ?? this.seen;
    const intents = queue.map(({ id, command }) => ({ id, command }));
    const after = this.#applied;
    this.#transmit({ type: "intents", id: newId(), at, after, intents }, queue);
  }

  /** The intents that are next in line, as many as fit one message. */
  #nextQueue() {
    const queue = [];
    let bytes = ENVELOPE_BYTES;
    for (const pending of this.#pending) {
      bytes += bytesOf(pending);
      if (!pending.isIntent) break;
      if (queue.length > 0 && bytes > this.maxMessageBytes) break;
      queue.push(pending);
    }
    return queue;
  }

  /**
   * @param {Message} message
   * @param {Pending[]} commands Those that it carries.
   */
  #transmit(message, commands) {
    for (const pending of commands) pending.sent = true;
    this.#inFlight = { message, commands };
    this.#link.send(message);
  }

  #clearInFlight() {
    clearTimeout(this.#retryTimer);
    this.#inFlight = undefined;
  }
}

/**
 * What a command takes in a message.
 * @param {Pending} pending
 */
function bytesOf({ id, command }) {
  return new Blob([stringifyJson({ id, command }), ","]).size;
}
