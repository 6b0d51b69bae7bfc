// The client as a package: in Node.js, and on a page of another origin.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import WebSocket from "ws";
import {
  Lobby,
  Room,
  guest,
  parseJson,
  stringifyJson,
} from "../../client/src/client.js";
import { applyPatch } from "../../client/src/patch.js";
import { browse, deployment } from "./harness.js";
import { relay } from "./relay.js";
import { project, serveFiles, until } from "./site.js";

const OPEN = {
  type: "Open",
  name: "North",
  settings: { target: 100, turn_seconds: 30, private: true },
};

async function createDocument(host, token) {
  const response = await fetch(`${host}/v1/rooms/notes`, {
    method: "PUT",
    headers: { Authorization: `Bearer ${token}` },
    body: JSON.stringify({ cartridge: "document" }),
  });
  assert.ok(response.ok);
}

/** A room that has its first view, and all that its listener hears. */
async function enter(t, host, name, token) {
  const heard = { statuses: [] };
  const listener = {
    view: (view) => (heard.view = view),
    status: (status) => heard.statuses.push(status),
  };
  const room = new Room(host, name, token, listener, { WebSocket });
  t.after(() => room.close());
  await until(() => heard.statuses.length > 0);
  return { room, heard };
}

/** A browser on an empty page of a site that has the client installed. */
async function visitSite(t) {
  const { folder } = project(t);
  const script = `import * as client from "./node_modules/roomlog-client/src/client.js";
    Object.assign(globalThis, client);`;
  const html = `<!doctype html><link rel="icon" href="data:,"><script type="module">${script}</script>`;
  writeFileSync(join(folder, "index.html"), html);

  const site = await serveFiles(t, folder);
  const { page } = await browse(t, site);
  await page.goto(site);
  return { page, site };
}

test("no integer changes on its way through JSON", () => {
  const text = `{"a":[9007199254740993,-18446744073709551615,9007199254740991,1e+30],"12345678901234567890":"a \\" 12345678901234567890"}`;
  const value = parseJson(text);
  assert.deepEqual(value.a, [
    2n ** 53n + 1n,
    1n - 2n ** 64n,
    2 ** 53 - 1,
    1e30,
  ]);
  assert.equal(stringifyJson(value), text);
  for (const number of [2 ** 53, NaN, Infinity]) {
    assert.throws(() => stringifyJson([number]), RangeError);
  }
});

test("a patch changes no item of a list that a page may hold", () => {
  const view = { hand: [{ card: { rank: 2 } }, { card: { rank: 3 } }] };
  const [held] = view.hand;
  applyPatch(view, [
    { op: "replace", path: "/hand/0/card/rank", value: 3 },
    { op: "remove", path: "/hand/1" },
  ]);
  assert.deepEqual(
    [held.card, view.hand],
    [{ rank: 2 }, [{ card: { rank: 3 } }]],
  );
});

test("a program in Node.js plays with large integers, and ends once it has closed its room", async (t) => {
  const roomlog = deployment(t);
  const host = await roomlog.serve();
  const token = roomlog.token("gm-1", "gm");
  await createDocument(host, token);

  const { folder, run } = project(t);
  const program = `
    import { Room, stringifyJson } from "roomlog-client";
    import WebSocket from ${JSON.stringify(import.meta.resolve("ws"))};
    const [host, token] = process.argv.slice(2);
    let isSent = false;
    const room = new Room(host, "notes", () => token, {
      async view(view) {
        if (isSent) {
          console.log(stringifyJson(view));
          room.close();
          console.log((await room.send({ type: "Set", key: "late", value: 1 })).refused.code);
          return;
        }
        isSent = true;
        console.log((await room.send({ type: "Set", key: "id", value: 2 ** 60 })).refused.code);
        room.send({ type: "Set", key: "id", value: 2n ** 60n + 1n });
      },
    }, { WebSocket });`;
  writeFileSync(join(folder, "bot.js"), program);

  const [rounded, view, late] = run(["node", "bot.js", host, token])
    .trim()
    .split("\n");
  assert.equal(rounded, "InvalidInput");
  assert.match(view, /"id":1152921504606846977\b/);
  assert.equal(late, "NotConnected");
});

test("the generated types of each stock cartridge check, and catch a wrong command", (t) => {
  const input = deployment(t).run("schema", "export");
  const { folder, run } = project(t);
  const files = Object.keys(JSON.parse(input).cartridges).map((name) => {
    writeFileSync(
      join(folder, `${name}.d.ts`),
      run(["roomlog-types", name], { input }),
    );
    return `${name}.d.ts`;
  });

  const game = `
    import { Room } from "roomlog-client";
    import type { CartridgeCommand, CartridgeView } from "./tabletop.js";
    const room = new Room<CartridgeView, CartridgeCommand>("", "", "", { view: (view) => view.log.length });
    room.send({ type: "EndTurn" });
    // @ts-expect-error
    room.send({ type: "EndGame" });`;
  writeFileSync(join(folder, "game.ts"), game);
  run([
    "tsc",
    "--noEmit",
    "--strict",
    "--module",
    "nodenext",
    "game.ts",
    ...files,
  ]);

  assert.throws(
    () => run(["roomlog-types", "chess"], { input }),
    /there is no cartridge chess/,
  );
  assert.throws(
    () => run(["roomlog-types", "route"], { input: "{" }),
    /not what `schema export` prints/,
  );
});

test("an expelled player's room closes, and says why", async (t) => {
  const hearts = deployment(t, { program: "hearts" });
  const host = await hearts.serve({ flags: ["--guests"] });
  const token = guest(host);
  const name = await new Lobby(host, "hearts", token).create(OPEN);
  const { room, heard } = await enter(t, host, name, token);

  const expelled = await fetch(
    `${host}/v1/rooms/${name}/expelled/${room.actor}`,
    {
      method: "PUT",
      headers: {
        Authorization: `Bearer ${hearts.token("operator-1", "operator")}`,
      },
    },
  );
  assert.equal(expelled.status, 204);
  await until(() => heard.statuses.includes("closed"));
  assert.deepEqual((await enter(t, host, name, token)).heard.statuses, [
    "closed",
  ]);
});

test("a room closes rather than send one actor's commands as another", async (t) => {
  const roomlog = deployment(t);
  const host = await roomlog.serve();
  const token = roomlog.token("gm-1", "gm");
  await createDocument(host, token);
  const link = await relay(t, host);
  const { room, heard } = await enter(t, link.url, "notes", token);

  link.hold("up");
  room.send({ type: "Set", key: "mine", value: 1 }).catch(() => {});
  room.renew(roomlog.token("gm-2", "gm"));
  link.cut();

  await until(() => heard.statuses.includes("closed"));
  assert.equal(room.actor, "gm-1");
  assert.doesNotMatch(roomlog.run("export", "--room", "notes"), /gm-2/);
});

test("a page reads answers only from a host that allows its origin", async (t) => {
  const { page, site } = await visitSite(t);
  const roomlog = deployment(t);
  const token = roomlog.token("gm-1", "gm");
  const closed = await roomlog.serve();
  await createDocument(closed, token);

  const read = (host) =>
    page.evaluate(
      ([url, token]) =>
        fetch(url, { headers: { Authorization: `Bearer ${token}` } }).then(
          (response) => response.status,
          (error) => error.name,
        ),
      [`${host}/v1/rooms/notes/view`, token],
    );
  assert.equal(await read(closed), "TypeError");

  const status = await page.evaluate(
    ([host, token]) =>
      new Promise(
        (status) =>
          new globalThis.Room(host, "notes", token, { view() {}, status }),
      ),
    [closed, token],
  );
  assert.equal(status, "live");

  await roomlog.retire(closed);
  assert.equal(
    await read(await roomlog.serve({ flags: ["--allow-origin", site] })),
    200,
  );
});

test("a page follows a room to a host of another origin, over HTTP too", async (t) => {
  const { page, site } = await visitSite(t);
  const hearts = deployment(t, { program: "hearts" });
  const flags = ["--guests", "--allow-origin", site];
  const [owner, other] = [
    await hearts.serve({ flags }),
    await hearts.serve({ flags }),
  ];

  const token = guest(owner);
  const name = await new Lobby(owner, "hearts", token).create(OPEN);
  const { room, heard } = await enter(t, owner, name, token);

  await page.evaluate(
    async ([host, name, invitation]) => {
      const { Lobby, Room, guest } = globalThis;
      const token = guest(host);
      await new Lobby(host, "hearts", token).join(
        name,
        { type: "Sit", name: "East" },
        invitation,
      );
      globalThis.room = new Room(host, name, token, { view() {} });
    },
    [other, name, await room.invite()],
  );
  await until(() => heard.view.connected[1]);
  assert.equal(heard.view.seats[1].name, "East");
});

test("commands that were made offline outlive a reload, and land once", async (t) => {
  const { page } = await visitSite(t);
  const roomlog = deployment(t);
  const host = await roomlog.serve();
  const token = roomlog.token("gm-1", "gm");
  await createDocument(host, token);
  const link = await relay(t, host);
  const { heard } = await enter(t, host, "notes", token);

  const connect = () =>
    page.evaluate(
      ([host, token]) =>
        new Promise((view) => {
          globalThis.room = new globalThis.Room(host, "notes", token, { view });
        }),
      [link.url, token],
    );
  const set = (key) =>
    page.evaluate(
      (key) =>
        void globalThis.room.send({ type: "Set", key, value: 2n ** 60n }),
      key,
    );

  // The first is stored, but its answer is lost. The second is never sent.
  await connect();
  link.hold("down");
  await set("first");
  await set("second");
  await until(() => stringifyJson(heard.view).includes("first"));

  await page.reload();
  await connect();
  await until(() =>
    stringifyJson(heard.view).includes(`"second":${2n ** 60n}`),
  );
  await page.waitForFunction(() => globalThis.sessionStorage.length === 0);
  const events = roomlog.run("export", "--room", "notes").split("\n");
  assert.equal(events.filter((line) => line.includes('"key"')).length, 2);
});

test("a page on another site follows an event stream by cookie", async (t) => {
  const { page, site } = await visitSite(t);
  const roomlog = deployment(t);
  const host = await roomlog.serve({ flags: ["--allow-origin", site] });
  const token = roomlog.token("gm-1", "gm");
  await createDocument(host, token);
  const { room } = await enter(t, host, "notes", token);
  await room.send({ type: "Set", key: "title", value: "Minutes" });

  const line = await page.evaluate(
    async ([url, token]) => {
      const headers = { Authorization: `Bearer ${token}` };
      await fetch(`${url}/sign-in`, {
        method: "POST",
        headers,
        credentials: "include",
      });
      const events = new globalThis.EventSource(url, { withCredentials: true });
      return new Promise((resolve, reject) => {
        events.onmessage = ({ data }) => resolve(data);
        events.onerror = () => reject(new Error("the stream failed"));
      });
    },
    [`${host}/v1/rooms/notes/events`, roomlog.token("auditor-1", "auditor")],
  );
  assert.match(line, /Minutes/);
});

test("the binary serves the same client as one file", async (t) => {
  const host = await deployment(t).serve();
  const source = await (await fetch(`${host}/assets/client.js`)).text();
  const served = await import(
    `data:text/javascript,${encodeURIComponent(source)}`
  );
  const packaged = await import("../../client/src/client.js");
  for (const name of Object.keys(packaged)) {
    assert.equal(String(served[name]), String(packaged[name]), name);
  }
});
