// How the client finds its way back, against a scripted host.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as settled } from "node:timers/promises";
import { connected } from "./scripted-host.js";

const moved = (port) => ({ type: "moved", owner: `http://127.0.0.1:${port}` });

function setHidden(hidden) {
  globalThis.document.hidden = hidden;
  globalThis.document.dispatchEvent(new Event("visibilitychange"));
}

test("a link that carries frames but no answers is given up, and what it delivers afterwards is ignored", (t) => {
  const { first, statuses, waitFor } = connected(t);
  const waited = waitFor(() => {
    first.shows("1@5");
    return first.closed;
  });
  assert.equal(waited, 12_000);
  assert.deepEqual(
    first.sent.map(({ type }) => type),
    ["ping"],
  );
  first.shows("1@6");
  assert.deepEqual(statuses, ["live", "offline"]);
});

test("a status is reported once, however many tries fail", (t) => {
  const { first, statuses, nextSocket, reconnect } = connected(t);
  first.onclose();
  for (let tries = 0; tries < 3; tries++) nextSocket().onclose();
  reconnect().shows("1@4");
  assert.deepEqual(statuses, ["live", "offline", "live"]);
});

test("a quiet link that answers is kept, even if it refuses the pings", (t) => {
  const { first, heard, waitFor } = connected(t);
  for (let pings = 1; pings < 20; pings++) {
    waitFor(() => first.sent.length === pings);
    first.says({
      type: "refused",
      id: first.sent.at(-1).id,
      code: "InvalidInput",
    });
  }
  assert.equal(first.closed, false);
  assert.deepEqual(heard, []);
});

test("a view that is too large for a slow link gets longer at each try", (t) => {
  const { first, reconnect, waitFor } = connected(t);
  first.onclose();
  const lives = [1, 2, 3].map(() => {
    const socket = reconnect();
    return waitFor(() => socket.closed);
  });
  assert.deepEqual(lives, [12_000, 19_000, 33_000]);
  const served = reconnect();
  served.shows("1@4");
  assert.equal(
    waitFor(() => served.closed),
    12_000,
  );
});

test("a connect that hangs is given up, and after any number the next follows within two seconds", (t) => {
  const { first, sockets, waitFor } = connected(t);
  first.onclose();
  for (let tries = 1; tries < 20; tries++) {
    assert.ok(waitFor(() => sockets.length > tries) <= 2000);
    assert.equal(
      waitFor(() => sockets[tries].closed),
      10_000,
    );
  }
});

test("a circle of redirects leads back home, and is never called live", (t) => {
  const { first, sockets, statuses, reconnect } = connected(t);
  first.says(moved(2));
  for (const port of [3, 2, 3, 4]) reconnect().says(moved(port));
  reconnect();
  assert.deepEqual(
    sockets.map(({ port }) => port),
    [1, 2, 3, 2, 1, 4],
  );
  assert.equal(statuses.lastIndexOf("live"), 0);
});

test("an owner that drains, cannot read the room or cannot be dialled leads back home", (t) => {
  const { first, nextSocket, reconnect } = connected(t);
  let home = first;
  for (const closing of [
    { code: "Draining", retry_after_ms: 1000 },
    { code: "RoomUnreadable" },
  ]) {
    home.says(moved(2));
    reconnect().says({ type: "closing", ...closing });
    home = reconnect();
    assert.equal(home.port, 1);
    home.shows("1@4");
  }
  home.says({ type: "moved", owner: "no URL" });
  assert.equal(nextSocket().port, 1);
});

test("if home has retired, the last owner is tried too, however often it has failed", (t) => {
  const { first, sockets, nextSocket, reconnect } = connected(t);
  first.says(moved(2));
  const owner = reconnect();
  owner.shows("1@4");
  owner.onclose();
  for (let tries = 0; tries < 7; tries++) nextSocket().onclose();
  assert.deepEqual(
    sockets.map(({ port }) => port),
    [1, 2, 1, 2, 1, 1, 1, 2, 1],
  );
});

test("only the host's own refusal ends the tries, not a proxy's error page", async (t) => {
  const { first, statuses, fetch, nextSocket } = connected(t);
  first.onclose();
  const refuse = async (response) => {
    fetch.mock.mockImplementation(async () => response);
    nextSocket().onclose();
    for (let turns = 0; turns < 10; turns++) await settled();
    return statuses.at(-1);
  };
  assert.equal(
    await refuse(new Response("<h1>No such upstream</h1>", { status: 404 })),
    "offline",
  );
  assert.equal(
    await refuse(
      Response.json({ message: "no such service" }, { status: 404 }),
    ),
    "offline",
  );
  assert.equal(
    await refuse(
      Response.json(
        { code: "Unauthenticated", detail: "expired" },
        { status: 401 },
      ),
    ),
    "closed",
  );
  assert.throws(nextSocket, /never happened/);
});

test("a token that was renewed carries the queue past the old one's end", async (t) => {
  const { room, first, statuses, reconnect } = connected(t);
  const expired = {
    type: "closing",
    code: "Unauthenticated",
    detail: "expired",
  };
  const outcome = room.send({ type: "A" });
  room.renew("fresh");
  first.says(expired);
  const second = reconnect();
  assert.deepEqual(second.protocols, ["roomlog", "bearer.fresh"]);
  second.says({
    type: "intents",
    results: [{ id: first.sent[0].id, at: "1@5" }],
  });
  assert.deepEqual(await outcome, { at: "1@5" });
  second.says(expired);
  assert.equal(statuses.at(-1), "closed");
});

test("a token that is about to become valid is waited for, and one that is far from it is not", async (t) => {
  const { room, first, statuses, fetch, nextSocket } = connected(t);
  const date = "Tue, 01 Jan 2030 00:00:00 GMT";
  fetch.mock.mockImplementation(async () =>
    Response.json(
      { code: "Unauthenticated" },
      { status: 401, headers: { date } },
    ),
  );
  first.onclose();
  const tryWith = async (ahead) => {
    const claims = JSON.stringify({ nbf: Date.parse(date) / 1000 + ahead });
    room.renew(`head.${Buffer.from(claims).toString("base64url")}.mac`);
    nextSocket().onclose();
    for (let turns = 0; turns < 10; turns++) await settled();
    return statuses.at(-1);
  };
  assert.deepEqual(
    [await tryWith(2), await tryWith(3600)],
    ["offline", "closed"],
  );
});

test("a page that comes back checks its link at once, and reports what changed while it connected", (t) => {
  const { first, sockets } = connected(t);
  setHidden(true);
  setHidden(false);
  assert.deepEqual(
    first.sent.map(({ type }) => type),
    ["visibility", "visibility", "ping"],
  );
  first.onclose();
  setHidden(false);
  setHidden(true);
  sockets[1].welcomes();
  assert.deepEqual(sockets[1].sent, [{ type: "visibility", visible: false }]);
});

test("a patch that does not fit is followed by a new connection", (t) => {
  const { first, nextSocket } = connected(t);
  first.says({
    type: "patch",
    at: "1@5",
    patch: [{ op: "add", path: "/gone/away", value: 1 }],
  });
  assert.equal(first.closed, true);
  assert.equal(nextSocket().port, 1);
});
