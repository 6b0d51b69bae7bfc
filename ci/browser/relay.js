// A loopback relay between a browser and a host, whose connections can go
// silent and tell neither end.

import { once } from "node:events";
import { connect, createServer } from "node:net";

/**
 * Relays a free port to the host at `url`, until the test ends. An answer takes
 * `roundTrip` milliseconds longer.
 */
export async function relay(t, url, roundTrip = 0) {
  const { hostname, port } = new URL(url);
  const pairs = new Set();
  let holdsNew = false;
  const server = createServer((browser) => {
    const host = connect(Number(port), hostname);
    const pair = {
      up: direction(browser, host, roundTrip / 2),
      down: direction(host, browser, roundTrip / 2),
      cut() {
        browser.destroy();
        host.destroy();
      },
    };
    pairs.add(pair);
    if (holdsNew) pair.up.hold();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  function cut() {
    for (const pair of pairs) pair.cut();
  }
  t.after(() => {
    server.close();
    cut();
  });
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    cut,
    /**
     * Holds what passes on the open connections: "up" to the host, "down" to
     * the browser, or both.
     */
    hold(...ways) {
      for (const pair of pairs) {
        for (const way of ways) pair[way].hold();
      }
    },
    /** Whether new connections hang. */
    holdNew(holds) {
      holdsNew = holds;
    },
    /** Delivers all that was held, late. */
    release(...ways) {
      for (const pair of pairs) {
        for (const way of ways) pair[way].release();
      }
    },
  };
}

function direction(from, to, delay) {
  let held;
  function pass(deliver) {
    if (held) held.push(deliver);
    else if (delay > 0) setTimeout(deliver, delay);
    else deliver();
  }

  from.setNoDelay(true);
  from.on("data", (bytes) => pass(() => to.write(bytes)));
  from.on("close", () => pass(() => to.end()));
  from.on("error", () => {});
  return {
    hold() {
      held ??= [];
    },
    release() {
      const late = held ?? [];
      held = undefined;
      for (const deliver of late) deliver();
    },
  };
}
