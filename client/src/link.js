// The socket under a `Room`: it connects, follows the room from host to host,
// renews the token and notices silence. No wait here goes by the wall clock.

import { parseJson, stringifyJson } from "./json.js";
import {
  MAX_REDIRECTS,
  RoomlogError,
  roomPath,
  withoutTrailingSlash,
} from "./requests.js";
import { isAboutToStart } from "./tokens.js";

/** @import { Hosts } from "./requests.js" */

export const PROTOCOL = 1;
const PING_ID = "roomlog:ping";
const RENEW_ID = "roomlog:renew";
const NORMAL_CLOSURE = 1000;

/** A fresh token is asked for this long before the last expires. */
const RENEW_AHEAD_MS = 60_000;
const LEAST_RENEWAL_WAIT_MS = 1000;
/** With a longer wait, `setTimeout` fires at once. */
const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;
/**
 * Fresh tokens that may be refused in a row. Together they outlast a host's
 * pause before it looks for a provider's new key.
 */
const MAX_REFUSED_TOKENS = 3;
const AFTER_REFUSED_TOKEN_MS = 3000;

/**
 * A host that has answered nothing for this long is pinged. With the wait for
 * the pong, a dead link is noticed within 12 s.
 */
const PING_AFTER_MS = 5000;
const PONG_WITHIN_MS = 7000;
const WELCOME_WITHIN_MS = 10_000;
/**
 * On a slow link, more than this can hold up a ping for longer than it is
 * waited for.
 */
const BULKY_CHARACTERS = 50_000;
/** How often the wait for a pong may double because of that. */
const MAX_DOUBLINGS = 4;

const FIRST_BACKOFF_MS = 200;
/** Short, so that play resumes soon after an outage of any length. */
const MAX_BACKOFF_MS = 2000;
/**
 * While the URL that the page gave fails, one try in this many goes to the host
 * that last served, in case the first has retired.
 */
const TRIES_FOR_LAST_OWNER = 3;
/** The refusals of a connection that another try cannot change. */
const FINAL_REFUSALS = ["Unauthenticated", "Forbidden", "NotFound"];

/**
 * @typedef {object} LinkListener
 * @property {(message: any) => void} message
 * @property {() => void} broken A connection or a try at one has failed, and
 *   another follows.
 * @property {(detail: string) => void} ended None follows.
 */

/**
 * @typedef {object} Connection
 * @property {WebSocket} socket
 * @property {string} token The one that it was opened with.
 * @property {boolean} saidVisible What the host has been told.
 * @property {boolean} welcomed
 * @property {boolean} hasView
 * @property {boolean} awaitsPong
 * @property {number} welcomedAt When the host sent its welcome, by
 *   `performance.now()`.
 * @property {number} unansweredCharacters Sent since the last answer.
 */

/**
 * @typedef {object} Closing
 * @property {string} code
 * @property {string} detail
 * @property {number} [retry_after_ms]
 */

/**
 * A socket to whichever host has the room, opened again whenever it closes or
 * goes silent.
 */
export class Link {
  #tokens;
  #WebSocket;
  #room;
  #listener;

  /** The URL that the page gave, which outlives any one host. */
  #home;
  /** The host in use, or the next to try. */
  #host;
  /**
   * The host that last sent a view.
   * @type {string | undefined}
   */
  #lastOwner;

  /** @type {Connection | undefined} */
  #connection;
  /**
   * The one thing that is due next: a try at connecting, a ping, or giving up
   * on an answer.
   * @type {number | undefined}
   */
  #timer;
  #pongWaitDoublings = 0;
  /** @type {number | undefined} */
  #renewalTimer;
  #isAskingForToken = false;
  #ended = new AbortController();

  // These count from the last view.
  #refusedTokens = 0;
  #failures = 0;
  #failuresAtHome = 0;
  #redirects = 0;

  /**
   * @param {Hosts} hosts
   * @param {string} room
   * @param {typeof WebSocket} Socket
   * @param {LinkListener} listener
   */
  constructor(hosts, room, Socket, listener) {
    this.#home = hosts.home;
    this.#host = this.#home;
    this.#room = room;
    this.#tokens = hosts.tokens;
    this.#WebSocket = Socket;
    this.#listener = listener;

    const { signal } = this.#ended;
    const onVisibility = () => {
      this.#reportVisibility();
      if (isVisible()) this.#checkNow();
    };
    globalThis.document?.addEventListener("visibilitychange", onVisibility, {
      signal,
    });
    globalThis.addEventListener?.("online", () => this.#checkNow(), { signal });
    this.#connect();
  }

  get isOpen() {
    return this.#connection?.welcomed ?? false;
  }

  /**
   * Whether there was a connection to send it on.
   * @param {object} message
   */
  send(message) {
    if (!this.#connection?.welcomed) return false;
    const text = stringifyJson(message);
    this.#connection.unansweredCharacters += text.length;
    this.#connection.socket.send(text);
    return true;
  }

  /**
   * A reading of `performance.now()`, on the clock that the host keeps for this
   * connection.
   * @param {number} instant
   */
  elapsedAt(instant) {
    if (!this.#connection) return 0;
    return Math.max(0, Math.floor(instant - this.#connection.welcomedAt));
  }

  /**
   * Goes by this token from now on, on the open connection too.
   * @param {string} token
   */
  renew(token) {
    this.#tokens.current = token;
    this.send({ type: "renew", id: RENEW_ID, token });
  }

  /**
   * Drops the connection, and tries again from home.
   * @param {number} [minWait]
   */
  reconnect(minWait = 0) {
    this.#moveTo(this.#home, minWait);
  }

  end() {
    this.#ended.abort();
    this.#hangUp();
  }

  get #hasEnded() {
    return this.#ended.signal.aborted;
  }

  // -- Connecting and receiving --

  /**
   * @param {string} host
   * @param {string} path
   */
  #url(host, path) {
    return `${host}/v1/${roomPath(this.#room, path)}`;
  }

  /**
   * @param {number} wait
   * @param {() => void} action
   */
  #setTimer(wait, action) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(action, wait);
  }

  #connect() {
    const token = this.#tokens.current;
    if (token === undefined) {
      this.#connectWithFreshToken();
      return;
    }

    const visible = isVisible();
    const base = this.#host.replace(/^http/, "ws");
    const url = this.#url(base, `live?protocol=${PROTOCOL}&visible=${visible}`);

    let socket;
    try {
      socket = new this.#WebSocket(url, ["roomlog", `bearer.${token}`]);
    } catch (error) {
      // A browser refuses some URLs outright, such as a plain one from a secure
      // page. At home that is the page's mistake.
      if (this.#host === this.#home) throw error;
      this.reconnect();
      return;
    }

    const connection = {
      socket,
      token,
      saidVisible: visible,
      welcomed: false,
      hasView: false,
      awaitsPong: false,
      welcomedAt: 0,
      unansweredCharacters: 0,
    };
    this.#connection = connection;

    // A socket that was given up may still deliver.
    const isCurrent = () => this.#connection === connection;
    socket.onmessage = ({ data }) => {
      if (isCurrent()) this.#receive(connection, parseJson(data));
    };
    // A close follows every error. In Node.js, one that nobody hears is thrown.
    socket.onerror = () => {};
    socket.onclose = () => {
      if (isCurrent()) this.#fail(connection);
    };
    this.#setTimer(WELCOME_WITHIN_MS, () => this.#fail(connection));
  }

  /**
   * @param {Connection} connection
   * @param {any} message
   */
  #receive(connection, message) {
    switch (message.type) {
      case "welcome":
        connection.welcomed = true;
        connection.welcomedAt = performance.now();
        this.#noteAnswer(connection);
        this.#reportVisibility();
        this.#planRenewal(message.expires_in_ms);
        break;
      case "renewed":
        this.#planRenewal(message.expires_in_ms);
        return;
      case "view":
        connection.hasView = true;
        this.#refusedTokens = 0;
        this.#failures = 0;
        this.#failuresAtHome = 0;
        this.#redirects = 0;
        this.#lastOwner = this.#host;
        break;
      case "pong":
      case "ack":
      case "refused":
      case "intents":
        if (message.elapsed_ms !== undefined) {
          connection.welcomedAt = performance.now() - message.elapsed_ms;
        }
        this.#noteAnswer(connection);
        // A refused ping shows as well as a pong that the host is there.
        if (message.type === "refused" && message.id === PING_ID) return;
        break;
      case "moved":
        this.#followRedirect(message.owner);
        return;
      case "closing":
        this.#receiveClosing(connection, message);
        return;
    }
    this.#listener.message(message);
  }

  #reportVisibility() {
    const visible = isVisible();
    if (!this.#connection || this.#connection.saidVisible === visible) return;
    const wasSent = this.send({ type: "visibility", visible });
    if (wasSent) this.#connection.saidVisible = visible;
  }

  // -- Tokens --

  async #connectWithFreshToken() {
    if (this.#isAskingForToken) return;
    clearTimeout(this.#timer);
    this.#isAskingForToken = true;
    try {
      await this.#tokens.refresh();
      if (!this.#hasEnded) this.#connect();
    } catch (error) {
      if (this.#hasEnded) return;
      if (!(error instanceof RoomlogError)) {
        this.reconnect();
      } else if (error.retryAfterMs === undefined) {
        this.#listener.ended(error.message);
      } else {
        this.reconnect(error.retryAfterMs);
      }
    } finally {
      this.#isAskingForToken = false;
    }
  }

  /**
   * If this fails, the host ends the connection, and the next one asks again.
   * @param {number | null | undefined} expiresIn
   */
  #planRenewal(expiresIn) {
    clearTimeout(this.#renewalTimer);
    if (!expiresIn || !this.#tokens.canRefresh) return;

    const ahead = Math.min(RENEW_AHEAD_MS, expiresIn / 2);
    const wait = Math.max(expiresIn - ahead, LEAST_RENEWAL_WAIT_MS);
    const renew = () =>
      this.#tokens.refresh().then(
        (token) => this.renew(token),
        () => {},
      );
    this.#renewalTimer = setTimeout(renew, Math.min(wait, LONGEST_TIMEOUT_MS));
  }

  /**
   * Whether there is another token to try, now that this one is refused.
   * @param {string} refused
   */
  #replaceToken(refused) {
    if (refused !== this.#tokens.current) return true;
    if (!this.#tokens.canRefresh) return false;
    this.#tokens.current = undefined;
    this.#refusedTokens += 1;
    return this.#refusedTokens <= MAX_REFUSED_TOKENS;
  }

  // -- Noticing silence --

  /**
   * Only an answer shows that both directions work.
   * @param {Connection} connection
   */
  #noteAnswer(connection) {
    connection.awaitsPong = false;
    connection.unansweredCharacters = 0;
    if (connection.hasView) this.#pongWaitDoublings = 0;
    this.#setTimer(PING_AFTER_MS, () => this.#ping(connection));
  }

  /**
   * A view or a command that is too large for a slow link gets more time at
   * each try.
   * @param {Connection} connection
   */
  #ping(connection) {
    const mayBeHeldUp =
      !connection.hasView || connection.unansweredCharacters > BULKY_CHARACTERS;
    const doublings = mayBeHeldUp ? this.#pongWaitDoublings : 0;

    connection.awaitsPong = true;
    this.send({ type: "ping", id: PING_ID });
    this.#setTimer(PONG_WITHIN_MS * 2 ** doublings, () => {
      if (mayBeHeldUp && this.#pongWaitDoublings < MAX_DOUBLINGS) {
        this.#pongWaitDoublings += 1;
      }
      this.#fail(connection);
    });
  }

  /**
   * A page that was asleep or offline has no reason to trust its socket, or to
   * sit out a back-off.
   */
  #checkNow() {
    if (this.#hasEnded) return;
    const connection = this.#connection;
    if (!connection) {
      this.#connect();
    } else if (connection.welcomed && !connection.awaitsPong) {
      this.#ping(connection);
    }
  }

  // -- Reconnecting --

  /** @param {string} owner */
  #followRedirect(owner) {
    this.#redirects += 1;
    if (this.#redirects <= MAX_REDIRECTS) {
      this.#moveTo(withoutTrailingSlash(owner));
    } else {
      this.#redirects = 0;
      this.reconnect();
    }
  }

  /**
   * @param {Connection} connection
   * @param {Closing} closing
   */
  #receiveClosing(connection, { code, detail, retry_after_ms }) {
    // A host that cannot read a room leaves it to the others.
    const othersMayServe =
      code === "RoomUnreadable" && this.#host !== this.#home;
    const isRenewed =
      code === "Unauthenticated" && this.#replaceToken(connection.token);
    if (retry_after_ms !== undefined || othersMayServe || isRenewed) {
      this.reconnect(retry_after_ms);
    } else {
      this.#listener.ended(detail);
    }
  }

  /**
   * A connection has closed or gone silent, with no word of why.
   * @param {Connection} connection
   */
  #fail(connection) {
    if (connection.welcomed || this.#host !== this.#home) {
      this.reconnect();
      return;
    }

    this.#askWhyRefused(connection.token);
    const isLastOwnersTurn = this.#failuresAtHome % TRIES_FOR_LAST_OWNER === 0;
    this.#failuresAtHome += 1;
    if (isLastOwnersTurn && this.#lastOwner) this.#moveTo(this.#lastOwner);
    else this.#moveTo(this.#home);
  }

  /**
   * @param {string} host
   * @param {number} [minWait]
   */
  #moveTo(host, minWait = 0) {
    this.#hangUp();
    this.#host = host;

    const backoff = Math.min(
      MAX_BACKOFF_MS,
      FIRST_BACKOFF_MS * 2 ** this.#failures,
    );
    this.#failures += 1;
    // Players who were dropped together should not all come back together.
    const jitter = Math.random() * (backoff / 2);
    const wait = Math.max(minWait, backoff / 2) + jitter;
    this.#setTimer(wait, () => this.#connect());
    this.#listener.broken();
  }

  /**
   * It does not wait for the socket to close, which on a dead link takes
   * minutes.
   */
  #hangUp() {
    const socket = this.#connection?.socket;
    this.#connection = undefined;
    clearTimeout(this.#timer);
    clearTimeout(this.#renewalTimer);
    socket?.close(NORMAL_CLOSURE);
  }

  /**
   * A browser hides why a WebSocket was refused, and a bad token would be
   * retried for ever.
   * @param {string} token
   */
  async #askWhyRefused(token) {
    let response;
    let problem;
    try {
      response = await fetch(this.#url(this.#home, "live"), {
        headers: { Authorization: `Bearer ${token}` },
        redirect: "manual",
        signal: AbortSignal.timeout(WELCOME_WITHIN_MS),
      });
      problem = await response.json();
    } catch {
      // The network is down, or this is a proxy's own error page.
      return;
    }
    if (this.#hasEnded || this.isOpen) return;
    if (!FINAL_REFUSALS.includes(problem?.code)) return;

    const hostTime = Date.parse(response.headers.get("date") ?? "");
    if (token !== this.#tokens.current || isAboutToStart(token, hostTime)) {
      return;
    }

    if (problem.code === "Unauthenticated" && this.#replaceToken(token)) {
      this.reconnect((this.#refusedTokens - 1) * AFTER_REFUSED_TOKEN_MS);
    } else {
      this.#listener.ended(problem.detail);
    }
  }
}

/** A program with no page is always in the foreground. */
function isVisible() {
  return !globalThis.document?.hidden;
}
