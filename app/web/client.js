// A live connection to one room, for any game. It reconnects, retries and queues by itself.
// `Room` keeps the view and the commands, and `Link` keeps a socket open to the room's host. They share a file so that
// one import is enough. No wait here goes by the wall clock.

const PROTOCOL = 1;
/** More than a message takes besides its commands. */
const ENVELOPE_BYTES = 200;
/** The most intents that a host takes at once. */
const MOST_WAITING = 256;

/** A host that has answered nothing for this long is pinged. With the next, a dead link is noticed within 12 s. */
const PING_AFTER_MS = 5000;
const PONG_WITHIN_MS = 7000;
const WELCOME_WITHIN_MS = 10_000;
/** On a slow link, more than this can hold up a ping for longer than it is waited for. */
const BULKY_CHARACTERS = 50_000;
/** How often the wait for a pong may double because of that. */
const MOST_DOUBLINGS = 4;
const FIRST_BACKOFF_MS = 200;
/** Short, so that play resumes soon after an outage of any length. */
const LONGEST_BACKOFF_MS = 2000;
/** Hosts that send a client on more often than this are sending it round in a circle. */
const MOST_REDIRECTS = 3;
/** The refusals of a connection that another try cannot change. */
const FINAL_REFUSALS = ["Unauthenticated", "Forbidden", "NotFound"];
/** The refusals of a command that was judged as an intent. */
const LATE_REFUSALS = ["IntentStale", "IntentForked", "IntentVoid"];
/** While home fails, every try of this many goes to the host that last served, in case home has retired. */
const TRIES_FOR_LAST_OWNER = 3;
/** A token that becomes valid within this time is waited for: its issuer's clock is a little ahead of the host's. */
const MOST_SKEW_MS = 60_000;
/** A host gives a lookup 30 seconds. */
const LOOKUP_WITHIN_MS = 35_000;
const PING_ID = "roomlog:ping";

/** @typedef {{code: string, message: string}} Refusal */
/** @typedef {{at?: string, refused?: Refusal}} Outcome */
/**
 * @typedef {object} Waiting
 * @property {string} id
 * @property {object} command
 * @property {(outcome: Outcome) => void} settle
 * @property {string} at The position that its sender had seen.
 * @property {number} made When, by `performance.now()`.
 * @property {boolean} isIntent Whether it was made offline, or has outlived its connection.
 * @property {boolean} sent Whether the host may have applied it.
 * @property {Waiting[]} [queue] The intents that it was first sent with.
 */
/** @typedef {{id: string} & Record<string, unknown>} Message */
/** @typedef {"live" | "offline" | "closed"} Status */
/**
 * @template V
 * @typedef {object} Listener
 * @property {(view: V, at: string) => void} view The view, which later patches change in place.
 * @property {(status: Status, detail?: string) => void} [status]
 * @property {(notice: any) => void} [notice] Of checkouts and sight, and refusals that name no command.
 * @property {(unapplied: {command: object, refused: Refusal}[]) => void} [unapplied] Commands that failed as intents.
 * @property {() => void} [outdated] Called last: show what was unapplied before you update.
 */

/** @template V */
export class Room {
  /** @type {V | undefined} */ #view;
  /** Unanswered commands, oldest first. @type {Waiting[]} */ #waiting = [];
  /** The one command or queue in flight. @type {{message: Message, carried: Waiting[]} | undefined} */ #flight;
  /** @type {number | undefined} */ #retry;
  /** @type {Status} */ #status = "offline";
  /** The last view's position, or past it by this client's own commands. */ #seen =
    "";
  #mostBytes = Infinity;
  #clockOffset = 0;
  #link;
  #listener;

  /** @param {string} host Its base URL. @param {string} room @param {string} token @param {Listener<V>} listener */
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
   * Runs a command once, however often the connection breaks, and in the order of the calls: each waits for the answer
   * to the one before. One that is held up is refused if what it relies on has changed since the view that it was made on.
   * @param {object} command @returns {Promise<Outcome>}
   */
  send(command) {
    return new Promise((settle) => {
      const isIntent = this.#status !== "live";
      const waiting = {
        id: newId(),
        command,
        settle,
        at: this.#seen,
        made: performance.now(),
        isIntent,
        sent: false,
      };
      if (this.#status === "closed" || !this.#seen) {
        settle({
          refused: {
            code: "NotConnected",
            message: "there is no connection to the room",
          },
        });
      } else if (this.#waiting.length >= MOST_WAITING) {
        settle({
          refused: {
            code: "QueueFull",
            message: "too many commands are waiting",
          },
        });
      } else if (
        !this.#fitOneMessage(isIntent ? [...this.#waiting, waiting] : [waiting])
      ) {
        settle({
          refused: {
            code: "TooLarge",
            message: "the host takes no message that large",
          },
        });
      } else {
        this.#waiting.push(waiting);
        this.#sendNext();
      }
    });
  }

  /**
   * Asks one of the cartridge's lookups. A refusal is thrown, as an error with the problem's `code`.
   * @param {string} name @param {Record<string, string | undefined>} parameters Undefined ones are left out.
   */
  async lookup(name, parameters = {}) {
    const query = new URLSearchParams(
      Object.entries(parameters).flatMap(([key, value]) =>
        value === undefined ? [] : [[key, value]],
      ),
    );
    const answer = await this.#link.get(
      `lookups/${encodeURIComponent(name)}?${query}`,
      { signal: AbortSignal.timeout(LOOKUP_WITHIN_MS) },
    );
    const body = await answer.json();
    if (!answer.ok)
      throw Object.assign(new Error(body.detail), { code: body.code });
    return body;
  }

  /**
   * Sends a message that is never sent again, such as `checkout` or `confirm`. With no connection, the listener gets a
   * refusal as a notice.
   * @param {object} message
   */
  tell(message) {
    if (this.#link.send(message)) return;
    this.#listener.notice?.({
      type: "refused",
      id: null,
      code: "NotConnected",
      detail: "there is no connection to the room",
    });
  }

  /** Gives it a fresh token for the same actor. Call it before the old one expires, and play goes on. @param {string} token */
  renew(token) {
    this.#link.token = token;
  }

  /** The host would drop the connection over a larger one, and the retry too. @param {Waiting[]} commands */
  #fitOneMessage(commands) {
    return (
      commands.reduce(
        (bytes, waiting) => bytes + bytesOf(waiting),
        ENVELOPE_BYTES,
      ) <= this.#mostBytes
    );
  }

  /** Nobody knows how long the break will last, so whatever has no answer yet becomes an intent. */
  #goOffline() {
    this.#endFlight();
    for (const waiting of this.#waiting) waiting.isIntent = true;
    this.#become("offline");
  }

  /** Gives up for good, and answers everyone who is waiting. @param {string} detail */
  #close(detail) {
    const unknown = {
      code: "OutcomeUnknown",
      message: `${detail}; it may have been applied`,
    };
    const unsent = { code: "NotConnected", message: detail };
    this.#link.end();
    this.#become("closed", detail);
    this.#settle(
      this.#waiting.map(({ id, sent }) => ({
        id,
        refused: sent ? unknown : unsent,
      })),
    );
  }

  /** @param {Status} status @param {string} [detail] */
  #become(status, detail) {
    this.#status = status;
    this.#listener.status?.(status, detail);
  }

  /** @param {any} message */
  #receive(message) {
    switch (message.type) {
      case "welcome":
        return this.#resume(message);
      case "view":
      case "patch":
        return this.#show(message);
      case "pong":
        return this.#setClock(message.time);
      case "ack":
      case "refused":
        return this.#answer(message);
      case "intents":
        return this.#settle(message.results);
      case "update_required":
        this.#close("this page is out of date");
        return this.#listener.outdated?.();
      default:
        return this.#listener.notice?.(message);
    }
  }

  /** @param {{min_protocol: number, max_message_bytes?: number}} welcome */
  #resume(welcome) {
    this.#mostBytes = welcome.max_message_bytes ?? this.#mostBytes;
    const isOutdated = welcome.min_protocol > PROTOCOL;
    // An outdated client is told to update once it has sent its intents, even if there are none.
    if (isOutdated && this.#seen) this.#sendIntents();
    else this.#sendNext();
  }

  /** @param {any} frame A `view` or a `patch`. */
  #show(frame) {
    const isWhole = frame.type === "view";
    try {
      this.#view = isWhole
        ? frame.view
        : frame.patch.reduce(patched, this.#view);
    } catch {
      // The page has changed the view that it was given. A new connection starts with a whole one.
      return this.#link.reconnect();
    }
    // An acknowledgement can overtake a patch. A whole view may truly be older, if the database was restored.
    this.#seen = isWhole ? frame.at : later(this.#seen, frame.at);
    this.#setClock(frame.time);
    if (this.#status === "offline") this.#become("live");
    this.#listener.view(/** @type {V} */ (this.#view), frame.at);
  }

  /** @param {string} time */
  #setClock(time) {
    this.#clockOffset = Date.parse(time) - performance.now();
  }

  #sendNext() {
    const [first] = this.#waiting;
    if (!first || this.#flight || !this.#link.isOpen) return;
    if (first.isIntent) return this.#sendIntents();
    const { id, command, at, made } = first;
    this.#launch(
      { type: "command", id, command, at, made_ms: this.#link.elapsedAt(made) },
      [first],
    );
  }

  /** A queue goes again as it first went, so that a copy that is still on its way meets the same verdict. */
  #sendIntents() {
    const queue = this.#waiting[0]?.queue ?? this.#nextQueue();
    for (const waiting of queue) waiting.queue = queue;
    const intents = queue.map(({ id, command }) => ({ id, command }));
    // The first was made on the oldest view.
    this.#launch(
      { type: "intents", id: newId(), at: queue[0]?.at ?? this.#seen, intents },
      queue,
    );
  }

  /** The intents that are next in line, as many as fit one message. */
  #nextQueue() {
    const queue = [];
    let bytes = ENVELOPE_BYTES;
    for (const waiting of this.#waiting) {
      bytes += bytesOf(waiting);
      if (!waiting.isIntent || (queue.length > 0 && bytes > this.#mostBytes))
        break;
      queue.push(waiting);
    }
    return queue;
  }

  /** @param {Message} message @param {Waiting[]} carried */
  #launch(message, carried) {
    for (const waiting of carried) waiting.sent = true;
    this.#flight = { message, carried };
    this.#link.send(message);
  }

  #endFlight() {
    clearTimeout(this.#retry);
    this.#flight = undefined;
  }

  /** @param {{id: string, at?: string, up_to_date?: boolean, code: string, detail: string, retry_after_ms?: number}} answer */
  #answer(answer) {
    const { at, code, detail, retry_after_ms } = answer;
    const flight = this.#flight;
    if (!flight || flight.message.id !== answer.id)
      return this.#listener.notice?.(answer);
    if (retry_after_ms !== undefined) {
      // It goes again unchanged, so the host can tell how old it is.
      this.#retry = setTimeout(
        () => this.#link.send(flight.message),
        retry_after_ms,
      );
      return;
    }
    if (at && answer.up_to_date) this.#buildOn(at);
    this.#settle(
      flight.carried.map(({ id }) =>
        at ? { id, at } : { id, refused: { code, message: detail } },
      ),
    );
  }

  /** Nobody else acted before this client's own command, so it knows the room up to there. @param {string} at */
  #buildOn(at) {
    this.#seen = later(this.#seen, at);
    for (const waiting of this.#waiting) waiting.at = later(waiting.at, at);
  }

  /** @param {({id: string} & Outcome)[]} results */
  #settle(results) {
    const unapplied = [];
    for (const { id, ...outcome } of results) {
      const answered = this.#waiting.find((waiting) => waiting.id === id);
      if (!answered) continue;
      this.#waiting = this.#waiting.filter((waiting) => waiting !== answered);
      answered.settle(outcome);
      const { refused } = outcome;
      if (
        refused &&
        (answered.isIntent || LATE_REFUSALS.includes(refused.code))
      )
        unapplied.push({ command: answered.command, refused });
    }
    this.#endFlight();
    this.#sendNext();
    if (unapplied.length > 0) this.#listener.unapplied?.(unapplied);
  }
}

/**
 * @typedef {object} LinkListener
 * @property {(message: any) => void} message
 * @property {() => void} broken A connection or a try at one has failed, and another follows.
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
 * @property {number} began When the host sent its welcome, by `performance.now()`.
 * @property {number} unanswered Characters sent since the last answer.
 */

/** A socket to whichever host has the room, opened again whenever it closes or goes silent. */
class Link {
  /** @type {Connection | undefined} */ #connection;
  /** The one thing that is due next: a try at connecting, a ping, or giving up on an answer. @type {number | undefined} */ #timer;
  /** The host that last sent a view. @type {string | undefined} */ #lastOwner;
  /** These three count from the last view. */
  #failures = 0;
  #failuresAtHome = 0;
  #redirects = 0;
  #doublings = 0;
  #hasEnded = false;
  /** The URL that the page gave, which outlives any one host. */ #home;
  #host;
  #room;
  /** For the next connection. */ token;
  #listener;

  /** @param {string} home @param {string} room @param {string} token @param {LinkListener} listener */
  constructor(home, room, token, listener) {
    this.#home = this.#host = home.replace(/\/$/, "");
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

  /** Whether there was a connection to send it on. @param {object} message */
  send(message) {
    if (!this.#connection?.welcomed) return false;
    const text = JSON.stringify(message);
    this.#connection.unanswered += text.length;
    this.#connection.socket.send(text);
    return true;
  }

  /** A reading of `performance.now()`, on the clock that the host keeps for this connection. @param {number} instant */
  elapsedAt(instant) {
    return Math.max(
      0,
      Math.floor(instant - (this.#connection?.began ?? instant)),
    );
  }

  /** Asks at home: a page may be barred from fetching from the room's owner. @param {string} path @param {RequestInit} [options] */
  get(path, options) {
    return fetch(this.#url(this.#home, path), {
      ...options,
      headers: { Authorization: `Bearer ${this.token}` },
    });
  }

  /** Drops the connection, and tries again from home. @param {number} [leastWait] */
  reconnect(leastWait = 0) {
    this.#moveTo(this.#home, leastWait);
  }

  end() {
    this.#hasEnded = true;
    this.#hangUp();
  }

  /** @param {string} host @param {string} path */
  #url(host, path) {
    return `${host}/v1/rooms/${encodeURIComponent(this.#room)}/${path}`;
  }

  /** @param {number} wait @param {() => void} action */
  #after(wait, action) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(action, wait);
  }

  #connect() {
    const saidVisible = !document.hidden;
    const url = this.#url(
      this.#host.replace(/^http/, "ws"),
      `live?protocol=${PROTOCOL}&visible=${saidVisible}`,
    );
    let socket;
    try {
      socket = new WebSocket(url, ["roomlog", `bearer.${this.token}`]);
    } catch (error) {
      // A browser refuses some URLs outright, such as a plain one from a secure page. At home that is the page's mistake.
      if (this.#host === this.#home) throw error;
      return this.reconnect();
    }
    const connection = {
      socket,
      token: this.token,
      saidVisible,
      welcomed: false,
      hasView: false,
      awaitsPong: false,
      began: 0,
      unanswered: 0,
    };
    this.#connection = connection;
    // A socket that was given up may still deliver.
    socket.onmessage = ({ data }) =>
      this.#connection === connection &&
      this.#receive(connection, JSON.parse(data));
    socket.onclose = () =>
      this.#connection === connection && this.#fail(connection);
    this.#after(WELCOME_WITHIN_MS, () => this.#fail(connection));
  }

  /** @param {Connection} connection @param {any} message */
  #receive(connection, message) {
    switch (message.type) {
      case "welcome":
        connection.welcomed = true;
        connection.began = performance.now();
        this.#noteAnswer(connection);
        this.#reportVisibility();
        break;
      case "view":
        connection.hasView = true;
        this.#failures = this.#failuresAtHome = this.#redirects = 0;
        this.#lastOwner = this.#host;
        break;
      case "pong":
      case "ack":
      case "refused":
      case "intents":
        if (message.elapsed_ms !== undefined)
          connection.began = performance.now() - message.elapsed_ms;
        this.#noteAnswer(connection);
        // A refused ping shows as well as a pong that the host is there.
        if (message.type === "refused" && message.id === PING_ID) return;
        break;
      case "moved":
        return this.#follow(message.owner);
      case "closing":
        return this.#heedClosing(connection, message);
    }
    this.#listener.message(message);
  }

  /** Only an answer shows that both directions work. @param {Connection} connection */
  #noteAnswer(connection) {
    connection.awaitsPong = false;
    connection.unanswered = 0;
    if (connection.hasView) this.#doublings = 0;
    this.#after(PING_AFTER_MS, () => this.#ping(connection));
  }

  /** A view or a command that is too large for a slow link gets more time at each try. @param {Connection} connection */
  #ping(connection) {
    const mayBeHeldUp =
      !connection.hasView || connection.unanswered > BULKY_CHARACTERS;
    connection.awaitsPong = true;
    this.send({ type: "ping", id: PING_ID });
    this.#after(
      mayBeHeldUp ? PONG_WITHIN_MS * 2 ** this.#doublings : PONG_WITHIN_MS,
      () => {
        if (mayBeHeldUp)
          this.#doublings = Math.min(MOST_DOUBLINGS, this.#doublings + 1);
        this.#fail(connection);
      },
    );
  }

  /** A page that was asleep or offline has no reason to trust its socket, or to sit out a back-off. */
  #checkNow() {
    if (this.#hasEnded) return;
    if (!this.#connection) this.#connect();
    else if (this.#connection.welcomed && !this.#connection.awaitsPong)
      this.#ping(this.#connection);
  }

  #reportVisibility() {
    const visible = !document.hidden;
    if (!this.#connection || this.#connection.saidVisible === visible) return;
    if (this.send({ type: "visibility", visible }))
      this.#connection.saidVisible = visible;
  }

  /** @param {string} owner */
  #follow(owner) {
    this.#redirects += 1;
    if (this.#redirects <= MOST_REDIRECTS)
      return this.#moveTo(owner.replace(/\/$/, ""));
    this.#redirects = 0;
    this.reconnect();
  }

  /** @param {Connection} connection @param {{code: string, detail: string, retry_after_ms?: number}} closing */
  #heedClosing(connection, { code, detail, retry_after_ms }) {
    // A host that cannot read a room leaves it to the others.
    const othersMayServe =
      code === "RoomUnreadable" && this.#host !== this.#home;
    const isRenewed =
      code === "Unauthenticated" && connection.token !== this.token;
    if (retry_after_ms !== undefined || othersMayServe || isRenewed)
      this.reconnect(retry_after_ms);
    else this.#listener.ended(detail);
  }

  /** A connection has closed or gone silent, with no word of why. @param {Connection} connection */
  #fail(connection) {
    if (connection.welcomed || this.#host !== this.#home)
      return this.reconnect();
    this.#askWhyRefused();
    const isLastOwnersTurn = this.#failuresAtHome % TRIES_FOR_LAST_OWNER === 0;
    this.#failuresAtHome += 1;
    this.#moveTo(
      isLastOwnersTurn && this.#lastOwner ? this.#lastOwner : this.#home,
    );
  }

  /** @param {string} host @param {number} [leastWait] */
  #moveTo(host, leastWait = 0) {
    this.#hangUp();
    this.#host = host;
    const backoff = Math.min(
      LONGEST_BACKOFF_MS,
      FIRST_BACKOFF_MS * 2 ** this.#failures,
    );
    this.#failures += 1;
    // Players who were dropped together should not all come back together.
    const wait =
      Math.max(leastWait, backoff / 2) + Math.random() * (backoff / 2);
    this.#after(wait, () => this.#connect());
    this.#listener.broken();
  }

  /** It does not wait for the socket to close, which on a dead link takes minutes. */
  #hangUp() {
    const socket = this.#connection?.socket;
    this.#connection = undefined;
    clearTimeout(this.#timer);
    socket?.close(1000);
  }

  /** A browser hides why a WebSocket was refused, and a bad token would be retried for ever. */
  async #askWhyRefused() {
    const token = this.token;
    let answer;
    let problem;
    try {
      answer = await this.get("live", {
        redirect: "manual",
        signal: AbortSignal.timeout(WELCOME_WITHIN_MS),
      });
      problem = await answer.json();
    } catch {
      // The network is down, or this is a proxy's own error page.
      return;
    }
    const mayPass =
      token !== this.token ||
      isAboutToStart(token, Date.parse(answer.headers.get("date") ?? ""));
    if (
      FINAL_REFUSALS.includes(problem?.code) &&
      !mayPass &&
      !this.#hasEnded &&
      !this.isOpen
    )
      this.#listener.ended(problem.detail);
  }
}

/** Whether a token's `nbf` is just ahead. @param {string} token @param {number} hostTime To the second. */
function isAboutToStart(token, hostTime) {
  try {
    const claims = JSON.parse(
      atob(token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/")),
    );
    const wait = claims.nbf * 1000 - hostTime;
    return wait > -1000 && wait <= MOST_SKEW_MS;
  } catch {
    // It is no JSON Web Token.
    return false;
  }
}

/** What a command takes in a message. @param {Waiting} waiting */
const bytesOf = ({ id, command }) =>
  new Blob([JSON.stringify({ id, command }), ","]).size;

/** The later of two positions, each written `branch@seq`. @param {string} one @param {string} other */
function later(one, other) {
  const [oneBranch, oneSeq] = one.split("@").map(Number);
  const [otherBranch, otherSeq] = other.split("@").map(Number);
  const oneIsLater =
    oneBranch === otherBranch ? oneSeq > otherSeq : oneBranch > otherBranch;
  return oneIsLater ? one : other;
}

const newId = () =>
  Array.from(crypto.getRandomValues(new Uint32Array(4)), (part) =>
    part.toString(36),
  ).join("-");

/** @param {any} root @param {{op: string, path: string, value?: unknown}} change One step of a JSON Patch. */
function patched(root, { op, path, value }) {
  const keys = path
    .split("/")
    .slice(1)
    .map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
  const last = keys.pop();
  if (last === undefined) return value;
  const parent = keys.reduce((node, key) => node[key], root);
  if (Array.isArray(parent))
    parent.splice(
      last === "-" ? parent.length : Number(last),
      op === "add" ? 0 : 1,
      ...(op === "remove" ? [] : [value]),
    );
  else if (op === "remove") delete parent[last];
  // Assigning would take a key of "__proto__" for the prototype.
  else
    Object.defineProperty(parent, last, {
      value,
      writable: true,
      enumerable: true,
      configurable: true,
    });
  return root;
}
