// A live connection to one room, for any game. It reconnects, retries and
// queues by itself.
//
// `Room` keeps the view and the commands, and `Link` keeps a socket open to the
// room's host. They share a file so that one import is enough. No wait here
// goes by the wall clock.

// -----------------------------------------------------------------------------
// Limits and waits
// -----------------------------------------------------------------------------

const PROTOCOL = 1;
const PING_ID = "roomlog:ping";

/** How many of its latest applied commands a client names in `after`. */
const MAX_AFTER = 32;
/** More than a message takes besides its commands, with the ids in `after`. */
const ENVELOPE_BYTES = 250 + MAX_AFTER * 34;
/** The most intents that a host takes at once. */
const MAX_PENDING = 256;
/** A host gives a lookup 30 seconds. */
const LOOKUP_WITHIN_MS = 35_000;

/**
 * A host that has answered nothing for this long is pinged. With the next, a
 * dead link is noticed within 12 s.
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
 * Hosts that send a client on more often than this are sending it round in a
 * circle.
 */
const MAX_REDIRECTS = 3;
/**
 * While home fails, every try of this many goes to the host that last served,
 * in case home has retired.
 */
const TRIES_FOR_LAST_OWNER = 3;
/**
 * A token that becomes valid within this time is waited for: its issuer's clock
 * is a little ahead of the host's.
 */
const MAX_SKEW_MS = 60_000;

/** The refusals of a connection that another try cannot change. */
const FINAL_REFUSALS = ["Unauthenticated", "Forbidden", "NotFound"];
/** The refusals of a command that was judged as an intent. */
const LATE_REFUSALS = ["IntentStale", "IntentForked", "IntentVoid"];

// -----------------------------------------------------------------------------
// Room: the view and the commands
// -----------------------------------------------------------------------------

/** @typedef {{code: string, message: string}} Refusal */
/** @typedef {{at?: string, refused?: Refusal}} Outcome */
/** @typedef {{command: object, refused: Refusal}} Unapplied */
/** @typedef {"live" | "offline" | "closed"} Status */
/** @typedef {{id: string} & Record<string, unknown>} Message */

/**
 * @template V
 * @typedef {object} Listener
 * @property {(view: V, at: string) => void} view The view, which later patches
 *   change in place.
 * @property {(status: Status, detail?: string) => void} [status]
 * @property {(notice: any) => void} [notice] Of checkouts and sight, and
 *   refusals that name no command.
 * @property {(unapplied: Unapplied[]) => void} [unapplied] Commands that failed
 *   as intents.
 * @property {() => void} [outdated] Called last: show what was unapplied before
 *   you update.
 */

/**
 * A command that has no answer yet.
 * @typedef {object} Pending
 * @property {string} id
 * @property {object} command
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

/** @template V */
export class Room {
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
  #link;
  #listener;

  /**
   * @param {string} host Its base URL.
   * @param {string} room
   * @param {string} token
   * @param {Listener<V>} listener
   */
  constructor(host, room, token, listener) {
    this.#listener = listener;
    this.#link = new Link(host, room, token, {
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
   * @param {object} command
   * @returns {Promise<Outcome>}
   */
  send(command) {
    return new Promise((settle) => {
      const pending = {
        id: newId(),
        command,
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
  async lookup(name, parameters = {}) {
    const query = new URLSearchParams();
    for (const [key, value] of Object.entries(parameters)) {
      if (value !== undefined) query.append(key, value);
    }

    const path = `lookups/${encodeURIComponent(name)}?${query}`;
    const signal = AbortSignal.timeout(LOOKUP_WITHIN_MS);
    const response = await this.#link.get(path, { signal });
    const body = await response.json();
    if (!response.ok) {
      throw Object.assign(new Error(body.detail), { code: body.code });
    }
    return body;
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
   * expires, and play goes on.
   * @param {string} token
   */
  renew(token) {
    this.#link.token = token;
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
        this.#listener.outdated?.();
        break;
      default:
        this.#listener.notice?.(message);
    }
  }

  /** @param {{min_protocol: number, max_message_bytes?: number}} welcome */
  #receiveWelcome(welcome) {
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
    this.#listener.view(/** @type {V} */ (this.#view), frame.at);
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

// -----------------------------------------------------------------------------
// Link: the socket
// -----------------------------------------------------------------------------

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
class Link {
  /** For the next connection. */
  token;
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
  #hasEnded = false;

  // These three count from the last view.
  #failures = 0;
  #failuresAtHome = 0;
  #redirects = 0;

  /**
   * @param {string} home
   * @param {string} room
   * @param {string} token
   * @param {LinkListener} listener
   */
  constructor(home, room, token, listener) {
    this.#home = withoutTrailingSlash(home);
    this.#host = this.#home;
    this.#room = room;
    this.token = token;
    this.#listener = listener;

    document.addEventListener("visibilitychange", () => {
      this.#reportVisibility();
      if (!document.hidden) this.#checkNow();
    });
    globalThis.addEventListener?.("online", () => this.#checkNow());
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
    const text = JSON.stringify(message);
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
   * Asks at home: a page may be barred from fetching from the room's owner.
   * @param {string} path
   * @param {RequestInit} [options]
   */
  get(path, options) {
    const headers = { Authorization: `Bearer ${this.token}` };
    return fetch(this.#url(this.#home, path), { ...options, headers });
  }

  /**
   * Drops the connection, and tries again from home.
   * @param {number} [minWait]
   */
  reconnect(minWait = 0) {
    this.#moveTo(this.#home, minWait);
  }

  end() {
    this.#hasEnded = true;
    this.#hangUp();
  }

  // -- Connecting and receiving --

  /**
   * @param {string} host
   * @param {string} path
   */
  #url(host, path) {
    return `${host}/v1/rooms/${encodeURIComponent(this.#room)}/${path}`;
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
    const visible = !document.hidden;
    const base = this.#host.replace(/^http/, "ws");
    const url = this.#url(base, `live?protocol=${PROTOCOL}&visible=${visible}`);

    let socket;
    try {
      socket = new WebSocket(url, ["roomlog", `bearer.${this.token}`]);
    } catch (error) {
      // A browser refuses some URLs outright, such as a plain one from a secure
      // page. At home that is the page's mistake.
      if (this.#host === this.#home) throw error;
      this.reconnect();
      return;
    }

    const connection = {
      socket,
      token: this.token,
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
      if (isCurrent()) this.#receive(connection, JSON.parse(data));
    };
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
        break;
      case "view":
        connection.hasView = true;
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
    const visible = !document.hidden;
    if (!this.#connection || this.#connection.saidVisible === visible) return;
    const wasSent = this.send({ type: "visibility", visible });
    if (wasSent) this.#connection.saidVisible = visible;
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
      code === "Unauthenticated" && connection.token !== this.token;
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

    this.#askWhyRefused();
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
    socket?.close(1000);
  }

  /**
   * A browser hides why a WebSocket was refused, and a bad token would be
   * retried for ever.
   */
  async #askWhyRefused() {
    const token = this.token;
    let response;
    let problem;
    try {
      response = await this.get("live", {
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

    const isRenewed = token !== this.token;
    const hostTime = Date.parse(response.headers.get("date") ?? "");
    if (isRenewed || isAboutToStart(token, hostTime)) return;
    this.#listener.ended(problem.detail);
  }
}

// -----------------------------------------------------------------------------
// Tokens, URLs and ids
// -----------------------------------------------------------------------------

/**
 * Whether a token's `nbf` is just ahead.
 * @param {string} token
 * @param {number} hostTime To the second.
 */
function isAboutToStart(token, hostTime) {
  try {
    const base64url = token.split(".")[1];
    const base64 = base64url.replaceAll("-", "+").replaceAll("_", "/");
    const claims = JSON.parse(atob(base64));
    const wait = claims.nbf * 1000 - hostTime;
    return wait > -1000 && wait <= MAX_SKEW_MS;
  } catch {
    // It is no JSON Web Token.
    return false;
  }
}

/** @param {string} url */
function withoutTrailingSlash(url) {
  return url.replace(/\/$/, "");
}

function newId() {
  const parts = crypto.getRandomValues(new Uint32Array(4));
  return Array.from(parts, (part) => part.toString(36)).join("-");
}

/**
 * What a command takes in a message.
 * @param {Pending} pending
 */
function bytesOf({ id, command }) {
  return new Blob([JSON.stringify({ id, command }), ","]).size;
}

// -----------------------------------------------------------------------------
// JSON Patch
// -----------------------------------------------------------------------------

/** @typedef {{op: string, path: string, value?: unknown}} Operation */

/**
 * Changes `root` in place, and returns it or what has replaced it.
 * @param {any} root
 * @param {Operation[]} patch
 */
function applyPatch(root, patch) {
  for (const operation of patch) root = applyOperation(root, operation);
  return root;
}

/**
 * @param {any} root
 * @param {Operation} operation
 */
function applyOperation(root, { op, path, value }) {
  const keys = path.split("/").slice(1).map(unescapeKey);
  const lastKey = keys.pop();
  if (lastKey === undefined) return value;

  let parent = root;
  for (const key of keys) parent = parent[key];

  if (Array.isArray(parent)) {
    const index = lastKey === "-" ? parent.length : Number(lastKey);
    if (op === "add") parent.splice(index, 0, value);
    else if (op === "remove") parent.splice(index, 1);
    else parent.splice(index, 1, value);
  } else if (op === "remove") {
    delete parent[lastKey];
  } else {
    // Assigning would take a key of "__proto__" for the prototype.
    Object.defineProperty(parent, lastKey, {
      value,
      writable: true,
      enumerable: true,
      configurable: true,
    });
  }
  return root;
}

/** @param {string} key One step of a JSON Pointer. */
function unescapeKey(key) {
  return key.replaceAll("~1", "/").replaceAll("~0", "~");
}
