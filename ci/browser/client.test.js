// The client against a scripted host, for what a real one seldom does.

import assert from "node:assert/strict";
import { test } from "node:test";
import { connected } from "./scripted-host.js";

test("a command follows its room to another host, under the same id and as an intent", async (t) => {
  const { room, first, reconnect } = connected(t);
  const outcome = room.send({ type: "A" });
  first.says({
    type: "patch",
    at: "1@9",
    time: "2030-01-01T00:00:00Z",
    patch: [],
  });
  first.says({ type: "moved", owner: "http://127.0.0.1:2" });
  first.onclose();
  const second = reconnect(1);
  assert.match(second.url, /^ws:\/\/127.0.0.1:2\//);
  const [{ id, command }] = first.sent;
  assert.deepEqual(
    second.sent.map(({ type, at, intents }) => [type, at, intents]),
    [["intents", "1@4", [{ id, command }]]],
  );
  second.says({ type: "intents", results: [{ id, at: "1@5" }] });
  assert.deepEqual(await outcome, { at: "1@5" });
});

test("a queue is sent again when the host asks, and its fate is shown before an update", async (t) => {
  const { room, first, reconnect, heard } = connected(t);
  first.onclose();
  const outcome = room.send({ type: "A" });
  const second = reconnect(2);
  second.says({
    type: "refused",
    id: second.sent[0].id,
    code: "RateLimited",
    retry_after_ms: 10,
  });
  t.mock.timers.tick(10);
  assert.deepEqual(
    second.sent.map(({ type, at }) => [type, at]),
    [
      ["intents", "1@4"],
      ["intents", "1@4"],
    ],
  );
  second.says({ type: "update_required" });
  assert.equal((await outcome).refused.code, "OutcomeUnknown");
  assert.deepEqual(heard, ["OutcomeUnknown", "outdated"]);
});

const kinds = (socket) =>
  socket.sent.map(
    ({ command, intents }) =>
      command?.type ?? intents.map((intent) => intent.command.type),
  );

test("a retried command lands before a later one", async (t) => {
  const { room, first } = connected(t);
  const outcomes = Promise.all([
    room.send({ type: "A" }),
    room.send({ type: "B" }),
  ]);
  first.says({
    type: "refused",
    id: first.sent[0].id,
    code: "Overloaded",
    retry_after_ms: 10,
  });
  t.mock.timers.tick(10);
  assert.deepEqual(first.sent, [first.sent[0], first.sent[0]]);
  first.says({ type: "ack", id: first.sent[0].id, at: "1@5" });
  first.says({ type: "ack", id: first.sent[2].id, at: "1@6" });
  assert.deepEqual(kinds(first), ["A", "A", "B"]);
  assert.deepEqual(await outcomes, [{ at: "1@5" }, { at: "1@6" }]);
});

test("commands from before, during and after an outage keep their order", (t) => {
  const { room, first, reconnect } = connected(t);
  room.send({ type: "A" });
  first.says({
    type: "refused",
    id: first.sent[0].id,
    code: "Draining",
    retry_after_ms: 6000,
  });
  first.onclose();
  room.send({ type: "B" });
  room.send({ type: "C" });
  const second = reconnect(1);
  second.shows("1@4");
  room.send({ type: "D" });
  t.mock.timers.tick(4500);
  assert.deepEqual(kinds(second), [["A", "B", "C"]]);
  second.says({
    type: "intents",
    results: second.sent[0].intents.map(({ id }) => ({ id, at: "1@6" })),
  });
  assert.deepEqual(kinds(second), [["A", "B", "C"], "D"]);
});

test("a command keeps the position of its view, which is never taken apart", (t) => {
  const { room, first } = connected(t);
  first.shows("zebra");
  for (const type of ["A", "B"]) room.send({ type });
  first.says({ type: "ack", id: first.sent[0].id, at: "yak" });
  first.says({
    type: "patch",
    at: "ant",
    time: "2030-01-01T00:00:00Z",
    patch: [],
  });
  first.says({ type: "ack", id: first.sent[1].id, at: "bee" });
  room.send({ type: "C" });
  assert.deepEqual(
    first.sent.map(({ at }) => at),
    ["zebra", "zebra", "ant"],
  );
});

test("intents come after the latest 32 commands and intents that were applied", (t) => {
  const { room, first, reconnect } = connected(t);
  for (let count = 0; count < 40; count++) {
    room.send({ type: "A" });
    first.says({ type: "ack", id: first.sent.at(-1).id, at: "token" });
  }
  const applied = first.sent.map(({ id }) => id);
  room.send({ type: "Refused" });
  first.says({ type: "refused", id: first.sent.at(-1).id, code: "No" });
  first.onclose();
  for (const type of ["B", "C"]) room.send({ type });

  const second = reconnect(1);
  const [{ after, intents }] = second.sent;
  assert.deepEqual(after, applied.slice(-32));
  const [b, c] = intents.map(({ id }) => id);
  second.says({
    type: "intents",
    results: [
      { id: b, at: "token" },
      { id: c, refused: { code: "No" } },
    ],
  });
  second.onclose();
  room.send({ type: "D" });
  assert.deepEqual(reconnect(1).sent[0].after, [...applied.slice(-31), b]);
});

test("a command that waits for others keeps its date", (t) => {
  let now = 0;
  t.mock.method(performance, "now", () => now);
  const { room, first } = connected(t);
  for (const type of ["A", "B"]) room.send({ type });
  now += 5000;
  first.says({
    type: "ack",
    id: first.sent[0].id,
    at: "1@5",
    elapsed_ms: 5000,
  });
  assert.deepEqual(
    first.sent.map(({ made_ms }) => made_ms),
    [0, 0],
  );
});

test("a command is dated by the host's clock for the connection, and a retry keeps its date", (t) => {
  let now = 0;
  t.mock.method(performance, "now", () => now);
  const { room, first } = connected(t);
  // The page's clock stood still for a minute, as it does in sleep.
  first.says({
    type: "pong",
    time: "2030-01-01T00:01:00Z",
    elapsed_ms: 60_000,
  });
  now += 500;
  room.send({ type: "A" });
  first.says({
    type: "refused",
    id: first.sent[0].id,
    code: "Unavailable",
    retry_after_ms: 1000,
  });
  now += 1000;
  t.mock.timers.tick(1000);
  assert.deepEqual(
    first.sent.map(({ made_ms }) => made_ms),
    [60_500, 60_500],
  );
  assert.equal(room.now(), Date.parse("2030-01-01T00:01:01.5Z"));
});

test("a command that came too late is reported as unapplied", (t) => {
  const { room, first, heard } = connected(t);
  room.send({ type: "A" });
  first.says({ type: "refused", id: first.sent[0].id, code: "IntentStale" });
  assert.deepEqual(heard, ["IntentStale"]);
});

test("commands that outlive their connection go in as many messages as they need", (t) => {
  const { room, first, reconnect } = connected(t);
  for (const type of ["A", "B", "C"]) {
    room.send({ type, text: "x".repeat(4000) });
  }
  first.onclose();
  const second = reconnect(1);
  second.says({
    type: "intents",
    results: second.sent[0].intents.map(({ id }) => ({ id, at: "1@6" })),
  });
  assert.deepEqual(kinds(second), [["A", "B"], ["C"]]);
});

test("a queue that may still arrive is not given new members", (t) => {
  const { room, first, reconnect } = connected(t);
  room.send({ type: "A" });
  first.onclose();
  reconnect(1).onclose();
  room.send({ type: "B" });
  const third = reconnect(1);
  third.says({
    type: "intents",
    results: [{ id: first.sent[0].id, at: "1@5" }],
  });
  assert.deepEqual(kinds(third), [["A"], ["B"]]);
});

test("a confirmation is never sent again, and one that cannot be sent is refused", (t) => {
  const { room, first, reconnect, heard } = connected(t);
  room.tell({ type: "confirm", candidate: "lost" });
  first.onclose();
  room.tell({ type: "confirm", candidate: "offline" });
  assert.deepEqual(reconnect(1).sent, []);
  assert.deepEqual(heard, ["NotConnected"]);
});

test("a refused checkout is not taken for a refused queue", async (t) => {
  const { room, first, reconnect, heard } = connected(t);
  first.onclose();
  const outcome = room.send({ type: "A" });
  const second = reconnect(1);
  second.says({ type: "refused", id: null, code: "NotFound" });
  second.says({ type: "refused", id: second.sent[0].id, code: "InvalidInput" });
  assert.equal((await outcome).refused.code, "InvalidInput");
  assert.deepEqual(heard, ["NotFound", "InvalidInput"]);
});

test("closing tells a command that may have landed from one that never left", async (t) => {
  const { room, first } = connected(t);
  const outcomes = Promise.all([
    room.send({ type: "A" }),
    room.send({ type: "B" }),
  ]);
  first.says({
    type: "closing",
    code: "Unauthenticated",
    detail: "the token has expired",
  });
  assert.deepEqual(
    (await outcomes).map(({ refused }) => refused.code),
    ["OutcomeUnknown", "NotConnected"],
  );
});

test("a lookup leaves out what is undefined, and throws a refusal", async (t) => {
  const { room } = connected(t);
  const fetch = t.mock.method(globalThis, "fetch", async () =>
    Response.json(
      { code: "InvalidInput", detail: "no such kind" },
      { status: 400 },
    ),
  );
  await assert.rejects(room.lookup("next", { kind: "a&b", size: undefined }), {
    code: "InvalidInput",
    message: "no such kind",
  });
  assert.equal(
    fetch.mock.calls[0].arguments[0],
    "http://127.0.0.1:1/v1/rooms/r/lookups/next?kind=a%26b",
  );
});

test("a command that the host would hang up on is refused, and holds up no other", async (t) => {
  const { room, first } = connected(t);
  assert.equal(
    (await room.send({ type: "A", text: "é".repeat(5000) })).refused.code,
    "TooLarge",
  );
  room.send({ type: "B" });
  assert.deepEqual(kinds(first), ["B"]);
});
