// The `Room` that a page uses: it keeps the view and the status up to date.
// `link.js` has its socket, `outbox.js` the commands that it sends, and
// `room-requests.js` what it asks over HTTP.

import { Attachment } from "./documents.js";
import { parseJson, stringifyJson } from "./json.js";
import { Link, PROTOCOL } from "./link.js";
import { Outbox } from "./outbox.js";
import { applyPatch } from "./patch.js";
import { Hosts, roomPath } from "./requests.js";
import { RoomRequests } from "./room-requests.js";
import { Saved, browserStorage } from "./storage.js";
import { Tokens } from "./tokens.js";

/** @import { Provider } from "./documents.js" */
/** @import { Outcome, Unapplied } from "./outbox.js" */
/** @import { Timeline } from "./room-requests.js" */
/** @import { Keeper } from "./storage.js" */
/** @import { TokenSource } from "./tokens.js" */

const NO_CONNECTION = "there is no connection to the room";

/** @typedef {"live" | "offline" | "closed"} Status */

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
  #clockOffset = 0;
  /** @type {Status} */
  #status = "offline";
  /** @type {Status | undefined} None at first, so that a failure to connect is reported too. */
  #reportedStatus;
  #name;
  #hosts;
  #requests;
  #storage;
  #link;
  #outbox;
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
    this.#requests = new RoomRequests(this.#hosts, room);
    this.#storage = storage;
    this.#listener = listener;
    this.#link = new Link(this.#hosts, room, WebSocket, {
      message: (message) => this.#receive(message),
      broken: () => this.#goOffline(),
      ended: (detail) => this.#close(detail),
    });
    this.#outbox = new Outbox(this.#link, listener);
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

    if (this.#status === "closed" || !this.#outbox.seen) {
      const refused = { code: "NotConnected", message: NO_CONNECTION };
      return Promise.resolve({ refused });
    }
    return this.#outbox.add(copy, { isIntent: this.#status !== "live" });
  }

  /**
   * Asks one of the cartridge's lookups. A refusal is thrown, as an error with
   * the problem's `code`.
   * @param {string} name
   * @param {Record<string, string | undefined>} parameters Undefined ones are
   *   left out.
   */
  lookup(name, parameters = {}) {
    return this.#requests.lookup(name, parameters);
  }

  /**
   * Makes an invitation, with which anyone may join the room.
   * @param {number} [seconds] How long it is good for: a day unless given.
   * @returns {Promise<string>}
   */
  invite(seconds) {
    return this.#requests.invite(seconds);
  }

  /**
   * Goes through the room's past, oldest step first, if its rules allow. Each
   * step has this player's view, or if `isFull`, the whole state.
   * @returns {AsyncGenerator<{time: string, isFull: boolean, view: any}>}
   */
  review() {
    return this.#requests.review();
  }

  /**
   * For a GM: the room's branches, and the latest commits that changed their
   * view.
   * @param {string} [to] Where they end: at the head unless given.
   * @returns {Promise<Timeline<V>>}
   */
  timeline(to) {
    return this.#requests.timeline(to);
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
      detail: NO_CONNECTION,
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
    if (this.#status !== "closed") this.#close("close() was called");
  }

  // -- Status --

  #goOffline() {
    this.#outbox.noteBreak();
    this.#setStatus("offline");
  }

  /**
   * Gives up for good, and answers everyone who is waiting.
   * @param {string} detail
   */
  #close(detail) {
    this.#link.end();
    this.#setStatus("closed", detail);
    this.#outbox.abandon(detail);
  }

  /**
   * @param {Status} status
   * @param {string} [detail]
   */
  #setStatus(status, detail) {
    this.#status = status;
    if (status === this.#reportedStatus) return;
    this.#reportedStatus = status;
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
        this.#outbox.receiveAnswer(message);
        break;
      case "intents":
        this.#outbox.settle(message.results);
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
      // What is unsent is refused, so that it is never sent in another's name.
      this.#close("the token is now another actor's");
      return;
    }
    if (!this.#outbox.isRestored) {
      const key = [this.#hosts.home, this.#name, welcome.actor];
      this.#outbox.restore(new Saved(this.#storage, key));
    }
    this.actor = welcome.actor;
    this.#outbox.maxMessageBytes =
      welcome.max_message_bytes ?? this.#outbox.maxMessageBytes;

    // An outdated client is told to update once it has sent its intents, even
    // if there are none.
    const isOutdated = welcome.min_protocol > PROTOCOL;
    if (isOutdated && this.#outbox.seen) this.#outbox.sendIntents();
    else this.#outbox.sendNext();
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

    this.#outbox.seen = frame.at;
    this.#setClock(frame.time);
    if (this.#status === "offline") this.#setStatus("live");
    // The listener may have closed the room on hearing that.
    if (this.#status === "closed") return;
    this.#listener.view(/** @type {V} */ (this.#view), frame.at);
    if (frame.checked_out) this.#listener.checkedOut?.();
  }

  /** @param {string} time */
  #setClock(time) {
    this.#clockOffset = Date.parse(time) - performance.now();
  }
}
