// The stock webhook, against a receiver on loopback that checks each request
// with the Standard Webhooks project's own package.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { Webhook } from "standardwebhooks";
import { setLine } from "./fixtures.js";
import { deployment, until } from "./harness.js";

const newSecret = () => `whsec_${randomBytes(32).toString("base64")}`;

/** It keeps each request, and answers with what `status` is then. */
async function receiver(t) {
  const state = { requests: [], status: 204 };
  const server = createServer(async (request, response) => {
    const { url, headers } = request;
    state.requests.push({ url, headers, body: await text(request) });
    response.writeHead(state.status, { location: "/elsewhere" }).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  state.url = `http://127.0.0.1:${server.address().port}/hook`;
  return state;
}

const set = (value) => setLine("r", "k", value);

const webhookStatus = (roomlog) =>
  roomlog
    .run("projections", "status", "--json")
    .split("\n")
    .map((line) => JSON.parse(line))
    .find(({ name }) => name === "webhook");

test("each new record comes signed, and with no personal text", async (t) => {
  const roomlog = deployment(t);
  const hook = await receiver(t);
  const secrets = [newSecret(), newSecret()];
  roomlog.load([set("before")]);
  const origin = await roomlog.serve({
    flags: ["--webhook-url", hook.url, "--webhook-secret", secrets.join()],
  });

  const send = async (method, path, body) => {
    const response = await fetch(`${origin}/v1/rooms/${path}`, {
      method,
      body: JSON.stringify(body),
      headers: {
        authorization: `Bearer ${roomlog.token("gm", "gm")}`,
        "content-type": "application/json",
        "idempotency-key": "k",
      },
    });
    assert.ok(response.ok, await response.text());
  };
  await send("PUT", "table", { cartridge: "tabletop" });
  await send("POST", "table/commands", {
    command: { type: "Say", text: "my address" },
  });
  await until(() => hook.requests.length === 1);
  roomlog.load([set("undone é"), { room: "r", checkout: "1@1" }]);
  await until(() => hook.requests.length === 3);

  const events = hook.requests.map(({ headers, body }) => {
    assert.match(headers["content-type"], /^application\/cloudevents\+json/);
    assert.doesNotMatch(body, /my address/);
    assert.throws(() => new Webhook(newSecret()).verify(body, headers));
    assert.throws(() => new Webhook(secrets[0]).verify(`${body} `, headers));
    new Webhook(secrets[0]).verify(body, headers);
    return new Webhook(secrets[1]).verify(body, headers);
  });
  assert.deepEqual(
    events.map((event) => [event.source, event.type, event.roomlogontimeline]),
    [
      ["/rooms/table", "roomlog.tabletop.Said", true],
      ["/rooms/r", "roomlog.document.Set", false],
      ["/rooms/r", "roomlog.Checkout", true],
    ],
  );
});

test("a refused delivery is parked, and can be retried or skipped", async (t) => {
  const roomlog = deployment(t);
  const hook = await receiver(t);
  roomlog.load([]);
  roomlog.start(
    ...["projections", "run", "--deliver"],
    ...["--webhook-url", hook.url, "--webhook-secret", newSecret()],
    ...["--webhook-type", "roomlog.document.Set"],
  );
  await until(() => webhookStatus(roomlog));
  const values = () => hook.requests.map(({ body }) => JSON.parse(body).data);
  const parked = () => webhookStatus(roomlog).parked_rooms[0];

  hook.status = 307;
  roomlog.load([set(1), set(2), { room: "r", checkout: "1@2" }, set(3)]);
  await until(parked);
  assert.match(parked().cause, /answered 307/);
  assert.equal(parked().place, "1@1");

  roomlog.run("projections", "skip", "webhook", "--room", "r");
  await until(() => parked()?.place === "1@2");
  hook.status = 200;
  roomlog.run("projections", "retry", "webhook");
  await until(() => webhookStatus(roomlog).lag === 0);

  const sent = values().map(({ value }) => value);
  assert.match(sent.join(""), /^1+22+3$/);
  assert.ok(hook.requests.every(({ url }) => url === "/hook"));
  const ids = hook.requests.map(({ headers }) => headers["webhook-id"]);
  assert.equal(new Set(ids).size, 3);
});
