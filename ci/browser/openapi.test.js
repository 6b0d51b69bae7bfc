// Holds /openapi.json to what a host does. Every request here is checked
// against it, and so is every answer.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { request } from "node:http";
import { test } from "node:test";
import { Ajv2020 } from "ajv/dist/2020.js";
import { Lobby } from "../../client/src/client.js";
import { editor } from "./editors.js";
import { setLine } from "./fixtures.js";
import { deployment, until } from "./harness.js";

const UPGRADE = {
  Connection: "Upgrade",
  Upgrade: "websocket",
  "Sec-WebSocket-Version": "13",
  "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
};

/**
 * @typedef {Record<string, string | number | boolean>} Values
 * @typedef {object} Call
 * @property {Values} [path]
 * @property {Values} [query]
 * @property {Values} [header]
 * @property {object} [body]
 * @typedef {{status: number, type?: string, text: string}} Answer
 */

/**
 * @param {string} url
 * @param {string} route
 * @param {Call} call
 * @param {string} [token]
 * @returns {Promise<Answer>}
 */
async function send(
  url,
  route,
  { path = {}, query = {}, header = {}, body },
  token,
) {
  const [method, template] = route.split(" ");
  const filledPath = template.replace(/{(\w+)}/g, (_, name) => path[name]);
  const target = `${url}${filledPath}?${new URLSearchParams(query)}`;
  const headers = token
    ? { ...header, authorization: `Bearer ${token}` }
    : header;
  const sent = request(target, { method, headers, agent: false }).end(
    body && JSON.stringify(body),
  );
  const [answer] = await Promise.race([
    once(sent, "response"),
    once(sent, "upgrade"),
  ]);
  const type = answer.headers["content-type"]?.split(";")[0];
  const isEndless = answer.statusCode === 101 || type === "text/event-stream";
  const text = isEndless
    ? ""
    : (await answer.setEncoding("utf8").toArray()).join("");
  answer.socket?.destroy();
  return { status: answer.statusCode, type, text };
}

/** A deployment with something to show on every route but the lobby's. */
function stock(t) {
  const roomlog = deployment(t);
  const set = (value) => setLine("r", "a", value);
  roomlog.load([
    set(1),
    set(2),
    { room: "r", checkout: "1@1", reason: "again" },
    set(3),
  ]);
  roomlog.run("projections", "run", "--until-idle");
  roomlog.run(
    "snapshots",
    "schedule",
    "--release",
    "next",
    "--all",
    "--not-before",
    "2999-01-01",
  );
  return roomlog;
}

/** A host of this deployment, and its document. */
async function described(roomlog) {
  const url = await roomlog.serve({ flags: ["--guests"] });
  const document = await (await fetch(`${url}/openapi.json`)).json();
  const ajv = new Ajv2020({ strict: false, validateFormats: false });

  const assertFits = (schema, value, what) => {
    const validate = ajv.compile({
      ...schema,
      components: document.components,
    });
    assert.ok(
      validate(value),
      `${what}: ${ajv.errorsText(validate.errors)} in ${JSON.stringify(value)}`,
    );
  };
  const operationOf = (route) => {
    const [method, template] = route.split(" ");
    return document.paths[template][method.toLowerCase()];
  };
  const ask = async (route, call, token) => {
    const answer = await send(url, route, call, token);
    const what = `${route} answered ${answer.status} ${answer.type}`;
    const response = operationOf(route).responses[answer.status];
    assert.ok(response, `${what}, which is not listed: ${answer.text}`);
    if (!answer.type) {
      assert.equal(response.content, undefined, what);
      return answer;
    }
    const content = response.content?.[answer.type];
    assert.ok(content, `${what}, which is not listed`);
    const value = answer.type.endsWith("json")
      ? JSON.parse(answer.text)
      : answer.text;
    assertFits(content.schema, value, what);
    return answer;
  };
  const tokens = Object.fromEntries(
    ["visitor", "player", "gm", "auditor", "operator"].map((role) => [
      role,
      roomlog.token(role, role),
    ]),
  );
  return { url, document, operationOf, ask, assertFits, tokens };
}

/**
 * For each route, a call that succeeds in this order, with only what it must
 * have.
 * @returns {[string, Call][]}
 */
function calls(anchor) {
  const path = { room: "r" };
  const expelled = { path: { ...path, actor: "someone" } };
  const notes = { ...path, name: "notes" };
  const release = { path: { release: "next" } };
  return [
    ["PUT /v1/rooms/{room}", { path, body: { cartridge: "document" } }],
    [
      "POST /v1/rooms/{room}/commands",
      {
        path,
        header: { "Idempotency-Key": "k" },
        body: { command: { type: "Set", key: "b", value: 1 } },
      },
    ],
    ["GET /v1/rooms/{room}/view", { path }],
    [
      "GET /v1/rooms/{room}/lookups/{name}",
      { path: { ...path, name: "next_round" } },
    ],
    ["POST /v1/rooms/{room}/checkouts", { path, body: { to: "1@2" } }],
    ["POST /v1/rooms/{room}/checkouts/{candidate}/commit", { path }],
    ["GET /v1/rooms/{room}/live", { path, header: UPGRADE }],
    ["GET /v1/rooms/{room}/timeline", { path }],
    ["GET /v1/rooms/{room}/documents/{name}", { path: notes, header: UPGRADE }],
    ["DELETE /v1/rooms/{room}/documents/{name}", { path: notes }],
    ["GET /v1/rooms/{room}/events", { path }],
    ["POST /v1/rooms/{room}/events/sign-in", { path }],
    ["GET /v1/projections/{name}", { path: { name: "activity" } }],
    [
      "GET /v1/projections/{name}/rank",
      { path: { name: "actors" }, query: { index: "events", key: "gm" } },
    ],
    ["GET /v1/rooms", {}],
    ["GET /v1/rooms/{room}/branches", { path }],
    ["GET /v1/rooms/{room}/explain", { path, query: { at: "1@2" } }],
    ["GET /v1/rooms/{room}/state", { path, query: { at: "1@2" } }],
    ["GET /v1/rooms/{room}/diff", { path, query: { from: "1@1", to: "1@2" } }],
    ["GET /v1/history", {}],
    ["GET /v1/history.csv", {}],
    ["GET /v1/rooms/{room}/commit", { path, query: { at: "1@2" } }],
    ["GET /v1/rooms/{room}/record", { path, query: { position: 1 } }],
    ["GET /v1/rooms/{room}/diagnostics", { path }],
    ["GET /v1/erasures", {}],
    ["GET /v1/deletions", {}],
    ["GET /v1/me", {}],
    ["POST /v1/projections/{name}/retry", { path: { name: "activity" } }],
    ["POST /v1/verify", { body: { anchor } }],
    ["GET /v1/verify", {}],
    ["GET /v1/projections", {}],
    ["GET /v1/releases", {}],
    ["GET /v1/gate", {}],
    ["POST /v1/releases/{release}/pause", release],
    ["POST /v1/releases/{release}/resume", release],
    [
      "POST /v1/releases/{release}/throttle",
      { ...release, body: { rate: null } },
    ],
    ["POST /v1/releases/{release}/cancel", release],
    ["PUT /v1/rooms/{room}/expelled/{actor}", expelled],
    ["DELETE /v1/rooms/{room}/expelled/{actor}", expelled],
    ["POST /v1/guests", {}],
    ["GET /console", {}],
    ["GET /assets/{file}", { path: { file: "client.js" } }],
    ["GET /healthz", {}],
    ["GET /metrics", {}],
    ["GET /openapi.json", {}],
  ];
}

/** The same for the routes that need a game with a lobby, and its deployment. */
async function lobbyCalls(t) {
  const hearts = deployment(t, { program: "hearts" });
  const url = await hearts.serve();
  const settings = { target: 100, turn_seconds: 30, private: false };
  const open = { type: "Open", name: "North", settings };
  const lobby = new Lobby(url, "hearts", hearts.token("player", "player"));
  const [waiting, finished] = [
    await lobby.create(open),
    await lobby.create(open),
  ];
  await hearts.retire(url);
  hearts.load([{ room: finished, type: "GameEnded", data: { standings: [] } }]);

  const path = { cartridge: "hearts" };
  const sending = (id, command) => ({
    header: { "Idempotency-Key": id },
    body: { command },
  });
  const sit = { type: "Sit", name: "East" };
  const calls = [
    ["POST /v1/lobbies/{cartridge}/rooms", { path, ...sending("open", open) }],
    ["GET /v1/lobbies/{cartridge}/rooms", { path }],
    ["GET /v1/lobbies/{cartridge}/mine", { path }],
    ["POST /v1/lobbies/{cartridge}/match", { path, ...sending("match", sit) }],
    [
      "POST /v1/rooms/{room}/join",
      { path: { room: waiting }, ...sending("join", sit) },
    ],
    [
      "POST /v1/rooms/{room}/invitations",
      { path: { room: waiting }, body: {} },
    ],
    ["GET /v1/rooms/{room}/review", { path: { room: finished } }],
    ["GET /v1/lookups/{name}", { path: { name: "leaderboard" } }],
  ];
  return [hearts, calls];
}

/**
 * @param {object} values
 * @param {string} name
 */
const without = (values, name) =>
  Object.fromEntries(Object.entries(values).filter(([key]) => key !== name));

test("the OpenAPI document is true of every route", async (t) => {
  const roomlog = stock(t);
  roomlog.run("audit", "anchor", "--out", roomlog.file("anchor"));
  const stockCalls = calls(readFileSync(roomlog.file("anchor"), "utf8"));
  const host = await described(roomlog);
  const [hearts, callsOfLobby] = await lobbyCalls(t);
  const routes = Object.entries(host.document.paths).flatMap(
    ([path, methods]) =>
      Object.keys(methods).map((method) => `${method.toUpperCase()} ${path}`),
  );
  const onlyForHosts = [
    "POST /v1/rooms/{room}/document-news",
    { path: { room: "r" } },
  ];
  assert.deepEqual(
    [...stockCalls, ...callsOfLobby, onlyForHosts]
      .map(([route]) => route)
      .sort(),
    routes.sort(),
    "each route needs a call here",
  );

  assert.equal((await host.ask(...onlyForHosts)).status, 401);
  const open = () => editor(t, host.url, host.tokens.gm, "notes", "r");
  const [writer, reader] = [open(), open()];
  writer.text.insert(0, "Something to clear.");
  await until(() => reader.text.length > 0);

  await checkCalls(host, stockCalls);
  await checkCalls(await described(hearts), callsOfLobby);
});

async function checkCalls(host, calls) {
  let candidate;
  for (const [route, call] of calls) {
    const { security = [] } = host.operationOf(route);
    const roles = security[0]?.token;
    const token =
      roles && host.tokens[roles.find((role) => role !== "visitor")];
    if (route.includes("{candidate}")) call.path = { ...call.path, candidate };

    const trial = { route, call, roles, token };
    await checkRequiredParameters(host, trial);
    await checkBody(host, trial);
    await checkRoles(host, trial);
    await checkUnknownNames(host, trial);

    const answer = await host.ask(route, call, token);
    assert.ok(answer.status < 300, `${route}: ${answer.text}`);
    if (route.endsWith("/checkouts")) {
      candidate = JSON.parse(answer.text).candidate;
    }
  }
}

/**
 * What the document calls required is just what the call has, and the host
 * refuses the call without any of it.
 */
async function checkRequiredParameters(host, { route, call, roles, token }) {
  const { parameters } = host.operationOf(route);
  for (const place of ["path", "query", "header"]) {
    const required = parameters.filter(
      (parameter) => parameter.in === place && parameter.required,
    );
    assert.deepEqual(
      required.map(({ name }) => name).sort(),
      Object.keys(call[place] ?? {}).sort(),
      `${route}: its ${place}`,
    );
    for (const { name, schema } of required) {
      host.assertFits(schema, call[place][name], `${route}: ${name}`);
      const values =
        place === "path"
          ? { ...call.path, [name]: "%FF" }
          : without(call[place], name);
      const spoilt = { ...call, [place]: values };
      const { status } = await host.ask(route, spoilt, token);
      assert.equal(status, roles ? 400 : 404, `${route} without its ${name}`);
    }
  }
}

/** The same for the members of its body. */
async function checkBody(host, { route, call, token }) {
  const { requestBody } = host.operationOf(route);
  assert.equal(Boolean(requestBody), Boolean(call.body), `${route}: its body`);
  if (!requestBody) return;

  const { schema } = requestBody.content["application/json"];
  host.assertFits(schema, call.body, route);
  for (const name of Object.keys(call.body)) {
    const body = without(call.body, name);
    assert.throws(
      () => host.assertFits(schema, body, route),
      `${route} is said not to need ${name}`,
    );
    const { status } = await host.ask(route, { ...call, body }, token);
    assert.equal(status, 400);
  }
}

/** Only the roles that the document lists get in. */
async function checkRoles(host, { route, call, roles }) {
  if (!roles) return;
  assert.equal((await host.ask(route, call)).status, 401);
  for (const [role, token] of Object.entries(host.tokens)) {
    if (roles.includes(role)) continue;
    assert.equal((await host.ask(route, call, token)).status, 403);
  }
}

/**
 * Names that stand for nothing get a status that the document lists, as `ask`
 * asserts.
 */
async function checkUnknownNames(host, { route, call, token }) {
  const unknown = route.startsWith("PUT") ? "new" : "absent";
  for (const name of Object.keys(call.path ?? {})) {
    const path = { ...call.path, [name]: unknown };
    await host.ask(route, { ...call, path }, token);
  }
  for (const parameter of host.operationOf(route).parameters) {
    if (parameter.in !== "query") continue;
    const query = { ...call.query, [parameter.name]: "absent" };
    await host.ask(route, { ...call, query }, token);
  }
}
