// A live connection to one room, for any game. It reconnects, retries and queues by itself.

const PROTOCOL = 1;
/** The most intents that a host takes at once. */
const MOST_QUEUED = 256;

/** @typedef {{code: string, message: string}} Refusal */
/** @typedef {{at?: string, refused?: Refusal}} Outcome */
/** @typedef {{id: string, command: object, settle: (outcome: Outcome) => void}} Sent */
/** @typedef {"live" | "offline" | "closed"} Status */
/**
 * @template V
 * @typedef {object} Listener
 * @property {(view: V, at: string) => void} view The view, which later patches change in place.
 * @property {(status: Status, detail?: string) => void} [status]
 * @property {(notice: any) => void} [notice] Of checkouts and sight, and refusals that name no command.
 * @property {(unapplied: {command: object, refused: Refusal}[]) => void} [unapplied] Offline commands that failed.
 * @property {() => void} [outdated] Called last: show what was unapplied before you update.
 */

/** @template V */
export class Room {
  /** @type {WebSocket | undefined} */ #socket;
  /** @type {V | undefined} */ #view;
  /** Sent, and not answered yet. @type {Map<string, Sent>} */ #pending = new Map();
  /** Made offline. @type {Sent[]} */ #queue = [];
  /** @type {Status} */ #status = "offline";
  #at = "";
  #queuedAt = "";
  /** Whether the queue has been sent, so that the host may have applied it. */ #flushed = false;
  #failures = 0;
  #clockOffset = 0;
  #host;
  #room;
  #token;
  #listener;

  /** @param {string} host Its base URL. @param {string} room @param {string} token @param {Listener<V>} listener */
  constructor(host, room, token, listener) {
    this.#host = host;
    this.#room = room;
    this.#token = token;
    this.#listener = listener;
    document.addEventListener("visibilitychange", () => this.tell({ type: "visibility", visible: !document.hidden }));
    this.#connect();
  }

  /** The server's time, in milliseconds since 1970. */
  now() {
    return performance.now() + this.#clockOffset;
  }

  /**
   * Runs a command once, however often the connection breaks. A retry can come after a later command: await one first.
   * @param {object} command @returns {Promise<Outcome>}
   */
  send(command) {
    const id = Array.from(crypto.getRandomValues(new Uint32Array(4)), (part) => part.toString(36)).join("-");
    return new Promise((settle) => {
      if (this.#status === "live") {
        this.#pending.set(id, { id, command, settle });
        this.tell({ type: "command", id, command });
      } else if (this.#status === "offline" && this.#at && this.#queue.length + this.#pending.size < MOST_QUEUED) {
        if (this.#queue.length === 0) this.#queuedAt = this.#at;
        this.#queue.push({ id, command, settle });
      } else {
        settle({ refused: { code: "NotConnected", message: "there is no connection to the room" } });
      }
    });
  }

  /** Sends a message that is not worth retrying, such as `checkout` or `confirm`. @param {object} message */
  tell(message) {
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(message));
  }

  #connect() {
    const base = this.#host.replace(/^http/, "ws").replace(/\/$/, "");
    const url = `${base}/v1/rooms/${encodeURIComponent(this.#room)}/live?protocol=${PROTOCOL}&visible=${!document.hidden}`;
    this.#socket = new WebSocket(url, ["roomlog", `bearer.${this.#token}`]);
    this.#socket.onmessage = ({ data }) => this.#receive(JSON.parse(data));
    this.#socket.onclose = () => {
      if (this.#status === "closed") return;
      if (this.#status === "offline") this.#askWhyRefused();
      this.#become("offline");
      // Players who were dropped together should not all come back together.
      setTimeout(() => this.#status === "closed" || this.#connect(), Math.min(5000, 200 * 2 ** this.#failures++) * (0.5 + Math.random() / 2));
    };
  }

  /** A browser hides why a WebSocket was refused, and a bad token would be retried for ever. */
  async #askWhyRefused() {
    const url = `${this.#host.replace(/\/$/, "")}/v1/rooms/${encodeURIComponent(this.#room)}/view`;
    const answer = await fetch(url, { headers: { Authorization: `Bearer ${this.#token}` } }).catch(() => undefined);
    if (answer && [401, 403, 404].includes(answer.status)) this.#close((await answer.json()).detail);
  }

  /** Gives up for good, and answers everyone who is waiting. @param {string} detail */
  #close(detail) {
    const unknown = { code: "OutcomeUnknown", message: `${detail}; it may have been applied` };
    for (const { settle } of this.#pending.values()) settle({ refused: unknown });
    this.#pending.clear();
    this.#refuseQueue(this.#flushed ? unknown : { code: "NotConnected", message: detail });
    this.#become("closed", detail);
  }

  /** @param {Refusal} refused */
  #refuseQueue(refused) {
    this.#settleQueue(this.#queue.map(({ id }) => ({ id, refused })));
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
        return this.#resume(message.min_protocol > PROTOCOL);
      case "view":
      case "patch":
        this.#view = message.type === "view" ? message.view : message.patch.reduce(patched, this.#view);
        [this.#at, this.#failures] = [message.at, 0];
        this.#clockOffset = Date.parse(message.time) - performance.now();
        return this.#listener.view(/** @type {V} */ (this.#view), this.#at);
      case "ack":
      case "refused":
        return this.#answer(message);
      case "intents":
        return this.#settleQueue(message.results);
      case "moved":
        this.#host = message.owner;
        return;
      case "closing":
        return message.retry_after_ms === undefined ? this.#close(message.detail) : undefined;
      case "update_required":
        this.#close("this page is out of date");
        return this.#listener.outdated?.();
      default:
        return this.#listener.notice?.(message);
    }
  }

  /** @param {boolean} outdated An outdated client may send intents only. */
  #resume(outdated) {
    if (outdated) {
      if (this.#queue.length === 0) this.#queuedAt = this.#at;
      this.#queue.unshift(...this.#pending.values());
      this.#pending.clear();
    }
    for (const { id, command } of this.#pending.values()) this.tell({ type: "command", id, command });
    if (this.#at && (outdated || this.#queue.length > 0)) this.#flush();
    if (!outdated) this.#become("live");
  }

  #flush() {
    this.#flushed = true;
    this.tell({ type: "intents", at: this.#queuedAt, intents: this.#queue.map(({ id, command }) => ({ id, command })) });
  }

  /** @param {{id: string, at?: string, code: string, detail: string, retry_after_ms?: number}} answer */
  #answer(answer) {
    const { id, at, code, detail, retry_after_ms } = answer;
    const sent = this.#pending.get(id);
    if (!id && this.#flushed) {
      if (retry_after_ms === undefined) this.#refuseQueue({ code, message: detail });
      else setTimeout(() => this.#flushed && this.#flush(), retry_after_ms);
      return;
    }
    if (!sent) return this.#listener.notice?.(answer);
    if (retry_after_ms !== undefined) {
      setTimeout(() => this.#pending.has(id) && this.tell({ type: "command", id, command: sent.command }), retry_after_ms);
      return;
    }
    this.#pending.delete(id);
    sent.settle(at ? { at } : { refused: { code, message: detail } });
  }

  /** @param {({id: string} & Outcome)[]} results */
  #settleQueue(results) {
    const unapplied = [];
    this.#flushed = false;
    for (const { id, at, refused } of results) {
      const sent = this.#queue.find((queued) => queued.id === id);
      this.#queue = this.#queue.filter((queued) => queued !== sent);
      sent?.settle({ at, refused });
      if (sent && refused) unapplied.push({ command: sent.command, refused });
    }
    if (unapplied.length > 0) this.#listener.unapplied?.(unapplied);
  }
}

/** @param {any} root @param {{op: string, path: string, value?: unknown}} change One step of a JSON Patch. */
function patched(root, { op, path, value }) {
  const keys = path.split("/").slice(1).map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
  const last = keys.pop();
  if (last === undefined) return value;
  const parent = keys.reduce((node, key) => node[key], root);
  if (Array.isArray(parent)) parent.splice(last === "-" ? parent.length : Number(last), op === "add" ? 0 : 1, ...(op === "remove" ? [] : [value]));
  else if (op === "remove") delete parent[last];
  // Assigning would take a key of "__proto__" for the prototype.
  else Object.defineProperty(parent, last, { value, writable: true, enumerable: true, configurable: true });
  return root;
}
