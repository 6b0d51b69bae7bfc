// A live connection to one room. It reconnects, retries and queues by itself.

import { Attachment } from "./documents.js";
import { parseJson, stringifyJson } from "./json.js";
import { Link, PROTOCOL } from "./link.js";
import { applyPatch } from "./patch.js";
import { Hosts, newId, roomPath } from "./requests.js";
import { Saved, browserStorage } from "./storage.js";
import { Tokens } from "./tokens.js";

/** @import { Provider } from "./documents.js" */
/** @import { Keeper } from "./storage.js" */
/** @import { TokenSource } from "./tokens.js" */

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
/** @typedef {"live" | "offline" | "closed"} Status */
/** @typedef {{id: string} & Record<string, unknown>} Message */

/**
 * @template [C=object]
 * @typedef {{command: C, refused: Refusal}} Unapplied
 */

/**
 * @typedef {object} RoomOptions
 * @property {Keeper | null} [storage] Where unanswered commands are kept over a
 *   reload: by default in the tab's `sessionStorage`.
 * @property {any} [WebSocket] For a Node.js that has none: the `ws` package's.
 */

/**
 * @template V
 * @template [C=object]
 * @typedef {object} Listener
 * @property {(view: V, at: string) => void} view The view, which later patches
 *   change in place.
 * @property {(status: Status, detail?: string) => void} [status]
 * @property {(notice: any) => void} [notice] Of checkouts and sight, and
 *   refusals that name no command.
 * @property {(unapplied: Unapplied<C>[]) => void} [unapplied] Commands that failed
 *   as intents.
 * @property {(command: C, outcome: Promise<Outcome>) => void} [restored] For
 *   each command that was still waiting when the page was reloaded.
 * @property {() => void} [checkedOut] Play has been taken back.
 * @property {(allStored: boolean) => void} [outdated] Called last, once the
 *   attached documents' edits are stored or refused: show what was unapplied
 *   before you update.
 */

/**
 * @template V
 * @typedef {object} Timeline
 * @property {{parent: string | null, head: string, time: string | null}[]} branches
 * @property {string} from Pass it as `to` for the commits before these.
 * @property {V | null} view The view there; null at the room's start.
 * @property {{at: string, time: string, view: V}[]} commits Oldest first.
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

/**
 * @template V The cartridge's view.
 * @template [C=object] Its commands.
 */
export class Room {
  /**
   * Who the host takes this client for; none until it has connected.
   * @type {string | undefined}
   */
  actor;

  /** @type {V | undefined} */
  #view;
  /** The last view's position. It is opaque: it may be a token. */
  #seen = "";
  /**
   * The ids of the latest commands that were applied, oldest first. An answer
   * can overtake its patch, and positions do not tell which view shows what.
   * @type {string[]}
   */
  #applied = [];
  #clockOffset = 0;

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
  #maxMessageBytes = Infinity;

  /** @type {Status} */
  #status = "offline";
  #name;
  #hosts;
  #storage;
  /** @type {Saved | undefined} */
  #saved;
  #link;
  /** @type {Attachment[]} */
  #attachments = [];
  #listener;

  /**
   * @param {string} host Its base URL.
   * @param {string} room
   * @param {TokenSource} token
   * @param {Listener<V, C>} listener
   * @param {RoomOptions} [options]
   */
  constructor(host, room, token, listener, options = {}) {
    const {
      storage = browserStorage("sessionStorage"),
      WebSocket = globalThis.WebSocket,
    } = options;
    if (!WebSocket) {
      throw new TypeError("there is no WebSocket here: pass one as an option");
    }

    this.#name = room;
    this.#hosts = new Hosts(host, new Tokens(token));
    this.#storage = storage;
    this.#listener = listener;
    this.#link = new Link(this.#hosts, room, WebSocket, {
      message: (message) => this.#receive(message),
      broken: () => this.#goOffline(),
      ended: (detail) => this.#close(detail),
    });
  }

  /** The server's time, in milliseconds since 1970. */
  now() {
    return performance.now() + this.#clockOffset;
  }

  /**
   * Runs a command once, however often the connection breaks, and in the order
   * of the calls: each waits for the answer to the one before. One that is held
   * up is refused if what it relies on has changed since the view that it was
   * made on.
   * @param {C} command
   * @returns {Promise<Outcome>}
   */
  send(command) {
    let copy;
    try {
      copy = parseJson(stringifyJson(command));
    } catch (error) {
      const { message } = /** @type {Error} */ (error);
      return Promise.resolve({ refused: { code: "InvalidInput", message } });
    }

    return new Promise((settle) => {
      const pending = {
        id: newId(),
        command: copy,
        settle,
        at: this.#seen,
        madeAt: performance.now(),
        isIntent: this.#status !== "live",
        sent: false,
      };

      const refused = this.#refusalOf(pending);
      if (refused) {
        settle({ refused });
        return;
      }

      this.#pending.push(pending);
      this.#save();
      this.#sendNext();
    });
  }

  /**
   * Asks one of the cartridge's lookups. A refusal is thrown, as an error with
   * the problem's `code`.
   * @param {string} name
   * @param {Record<string, string | undefined>} parameters Undefined ones are
   *   left out.
   */
  lookup(name, parameters = {}) {
    const path = roomPath(this.#name, `lookups/${encodeURIComponent(name)}`);
    return this.#hosts.ask({ path, query: parameters, anyHost: true });
  }

  /**
   * Makes an invitation, with which anyone may join the room.
   * @param {number} [seconds] How long it is good for: a day unless given.
   * @returns {Promise<string>}
   */
  async invite(seconds) {
    const path = roomPath(this.#name, "invitations");
    const { invitation } = await this.#hosts.ask({ path, body: { seconds } });
    return invitation;
  }

  /**
   * Goes through the room's past, oldest step first, if its rules allow. Each
   * step has this player's view, or if `isFull`, the whole state.
   * @returns {AsyncGenerator<{time: string, isFull: boolean, view: any}>}
   */
  async *review() {
    const path = roomPath(this.#name, "review");
    let view = null;
    let after;
    do {
      const page = await this.#hosts.ask({ path, query: { after } });
      for (const { time, patch } of page.steps) {
        view = applyPatch(view, patch);
        const isFull = page.shows === "full";
        yield { time, isFull, view: structuredClone(view) };
      }
      after = page.next;
    } while (after);
  }

  /**
   * For a GM: the room's branches, and the latest commits that changed their
   * view.
   * @param {string} [to] Where they end: at the head unless given.
   * @returns {Promise<Timeline<V>>}
   */
  async timeline(to) {
    const path = roomPath(this.#name, "timeline");
    let page = await this.#hosts.ask({ path, query: { to }, anyHost: true });
    const { branches, from } = page;
    /** @type {Timeline<V>} */
    const timeline = { branches, from, view: page.view, commits: [] };

    let view = structuredClone(page.view);
    for (;;) {
      for (const { at, time, patch } of page.commits) {
        view = applyPatch(view, patch);
        timeline.commits.push({ at, time, view: structuredClone(view) });
      }
      if (!page.next) return timeline;
      const query = { from: page.next, to: page.to };
      page = await this.#hosts.ask({ path, query, anyHost: true });
    }
  }

  /** What to give y-websocket as its server's URL. */
  get documentsUrl() {
    const base = this.#hosts.home.replace(/^http/, "ws");
    return `${base}/v1/${roomPath(this.#name, "documents")}`;
  }

  /**
   * Signs a y-websocket provider in with this room's token, and connects it. A
   * forced update then waits for its edits.
   * @param {Provider} provider Made with `connect: false`.
   */
  attach(provider) {
    const { tokens } = this.#hosts;
    this.#attachments.push(new Attachment(provider, tokens));
    // With no token yet it is refused, and keeps trying until there is one.
    const connect = () => provider.connect();
    tokens.get().then(connect, connect);
  }

  /**
   * Waits until the host has stored every edit so far of the attached
   * documents. It gives false if it has refused any.
   */
  async stored() {
    const waits = this.#attachments.map((attachment) => attachment.stored());
    return (await Promise.all(waits)).every(Boolean);
  }

  /**
   * Sends a message that is never sent again, such as `checkout` or `confirm`.
   * With no connection, the listener gets a refusal as a notice.
   * @param {object} message
   */
  tell(message) {
    const wasSent = this.#link.send(message);
    if (wasSent) return;
    this.#listener.notice?.({
      type: "refused",
      id: null,
      code: "NotConnected",
      detail: "there is no connection to the room",
    });
  }

  /**
   * Gives it a fresh token for the same actor. Call it before the old one
   * expires, and play goes on. A token that is a function needs no such call.
   * @param {string} token
   */
  renew(token) {
    this.#link.renew(token);
  }

  /**
   * Leaves the room for good. Commands that have no answer yet are settled as
   * `OutcomeUnknown` or `NotConnected`, and are not sent again.
   */
  close() {
    if (this.#status !== "closed") this.#close("the page has left the room");
  }

  // -- Keeping commands over a reload --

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

  /** @param {string} actor */
  #restore(actor) {
    this.#saved = new Saved(this.#storage, [
      this.#hosts.home,
      this.#name,
      actor,
    ]);
    const { commands = [], applied = [] } = this.#saved.read() ?? {};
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

  // -- Status --

  /**
   * Nobody knows how long the break will last, so whatever has no answer yet
   * becomes an intent.
   */
  #goOffline() {
    this.#clearInFlight();
    for (const pending of this.#pending) pending.isIntent = true;
    this.#setStatus("offline");
  }

  /**
   * Gives up for good, and answers everyone who is waiting.
   * @param {string} detail
   */
  #close(detail) {
    this.#link.end();
    this.#setStatus("closed", detail);

    const unknown = {
      code: "OutcomeUnknown",
      message: `${detail}; it may have been applied`,
    };
    const unsent = { code: "NotConnected", message: detail };
    const results = this.#pending.map(({ id, sent }) => ({
      id,
      refused: sent ? unknown : unsent,
    }));
    this.#settle(results);
  }

  /**
   * @param {Status} status
   * @param {string} [detail]
   */
  #setStatus(status, detail) {
    this.#status = status;
    this.#listener.status?.(status, detail);
  }

  // -- Receiving --

  /** @param {any} message */
  #receive(message) {
    switch (message.type) {
      case "welcome":
        this.#receiveWelcome(message);
        break;
      case "view":
      case "patch":
        this.#receiveFrame(message);
        break;
      case "pong":
        this.#setClock(message.time);
        break;
      case "ack":
      case "refused":
        this.#receiveAnswer(message);
        break;
      case "intents":
        this.#settle(message.results);
        break;
      case "update_required":
        this.#close("this page is out of date");
        this.#announceUpdate();
        break;
      default:
        this.#listener.notice?.(message);
    }
  }

  async #announceUpdate() {
    const allStored = this.#attachments.length === 0 || (await this.stored());
    this.#listener.outdated?.(allStored);
  }

  /**
   * @param {{actor: string, min_protocol: number, max_message_bytes?: number}} welcome
   */
  #receiveWelcome(welcome) {
    if (this.actor && this.actor !== welcome.actor) {
      // What is unsent stays saved for the actor who made it.
      this.#close("the token is now another actor's");
      return;
    }
    if (!this.#saved) this.#restore(welcome.actor);
    this.actor = welcome.actor;
    this.#maxMessageBytes = welcome.max_message_bytes ?? this.#maxMessageBytes;

    // An outdated client is told to update once it has sent its intents, even
    // if there are none.
    const isOutdated = welcome.min_protocol > PROTOCOL;
    if (isOutdated && this.#seen) this.#sendIntents();
    else this.#sendNext();
  }

  /** @param {any} frame A `view` or a `patch`. */
  #receiveFrame(frame) {
    if (frame.type === "view") {
      this.#view = frame.view;
    } else {
      try {
        this.#view = applyPatch(this.#view, frame.patch);
      } catch {
        // The page has changed the view that it was given. A new connection
        // starts with a whole one.
        this.#link.reconnect();
        return;
      }
    }

    this.#seen = frame.at;
    this.#setClock(frame.time);
    if (this.#status === "offline") this.#setStatus("live");
    if (this.#status === "closed") return;
    this.#listener.view(/** @type {V} */ (this.#view), frame.at);
    if (frame.checked_out) this.#listener.checkedOut?.();
  }

  /** @param {string} time */
  #setClock(time) {
    this.#clockOffset = Date.parse(time) - performance.now();
  }

  /** @param {Answer} answer */
  #receiveAnswer(answer) {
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
    this.#settle(results);
  }

  /** @param {({id: string} & Outcome)[]} results */
  #settle(results) {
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
    this.#sendNext();
    if (unapplied.length > 0) this.#listener.unapplied?.(unapplied);
  }

  // -- Sending --

  /**
   * Why a new command cannot be queued, if it cannot.
   * @param {Pending} pending
   * @returns {Refusal | undefined}
   */
  #refusalOf(pending) {
    if (this.#status === "closed" || !this.#seen) {
      return {
        code: "NotConnected",
        message: "there is no connection to the room",
      };
    }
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

  /**
   * The host would drop the connection over a larger one, and the retry too.
   * @param {Pending[]} commands
   */
  #fitOneMessage(commands) {
    let bytes = ENVELOPE_BYTES;
    for (const pending of commands) bytes += bytesOf(pending);
    return bytes <= this.#maxMessageBytes;
  }

  #sendNext() {
    const first = this.#pending[0];
    if (!first || this.#inFlight || !this.#link.isOpen) return;
    if (first.isIntent) this.#sendIntents();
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
  #sendIntents() {
    const queue = this.#pending[0]?.queue ?? this.#nextQueue();
    for (const pending of queue) pending.queue = queue;
    this.#save();

    // The first was made on the oldest view.
    const at = queue[0]?.at ?? this.#seen;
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
      if (queue.length > 0 && bytes > this.#maxMessageBytes) break;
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
