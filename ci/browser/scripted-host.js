// The client with no browser: its sockets say what a test tells them to, and
// its timers are the test's.

import { Room } from "../../client/src/client.js";

const HOME = "http://127.0.0.1:1";

/**
 * A live room at `1@4`, the sockets that it opens, and what its listener hears.
 */
export function connected(t) {
  t.mock.timers.enable({ apis: ["setTimeout"] });
  const fetch = t.mock.fn(() =>
    Promise.reject(new TypeError("there is no network")),
  );
  const sockets = [];
  const heard = [];
  const statuses = [];
  globalThis.fetch = fetch;
  globalThis.document = Object.assign(new EventTarget(), { hidden: false });
  globalThis.WebSocket = class {
    sent = [];
    closed = false;
    constructor(url, protocols) {
      this.url = url;
      this.protocols = protocols;
      this.port = Number(new URL(url).port);
      sockets.push(this);
    }
    send(text) {
      this.sent.push(JSON.parse(text));
    }
    close() {
      this.closed = true;
    }
    says(message) {
      this.onmessage({ data: JSON.stringify(message) });
    }
    welcomes(min_protocol = 1) {
      this.says({ type: "welcome", min_protocol, max_message_bytes: 10_000 });
    }
    shows(at) {
      this.says({ type: "view", at, time: "2030-01-01T00:00:00Z", view: {} });
    }
  };
  const room = new Room(HOME, "r", "token", {
    view() {},
    status: (status) => statuses.push(status),
    notice: ({ code }) => heard.push(code),
    unapplied: (all) => heard.push(all[0].refused.code),
    outdated: () => heard.push("outdated"),
  });
  const [first] = sockets;
  first.welcomes();
  first.shows("1@4");

  /** Lets time pass until `happened`, and says how much it took. */
  function waitFor(happened) {
    for (let waited = 0; waited < 200_000; waited += 100) {
      if (happened()) return waited;
      t.mock.timers.tick(100);
    }
    throw new Error("it never happened");
  }
  function nextSocket() {
    const count = sockets.length;
    waitFor(() => sockets.length > count);
    return sockets.at(-1);
  }
  function reconnect(min_protocol) {
    const socket = nextSocket();
    socket.welcomes(min_protocol);
    return socket;
  }
  return {
    room,
    first,
    sockets,
    heard,
    statuses,
    fetch,
    waitFor,
    nextSocket,
    reconnect,
  };
}
