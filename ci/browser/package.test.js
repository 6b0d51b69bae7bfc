// The client as a package, in Node.js, and as the binary serves it.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import {
  Lobby,
  guest,
  parseJson,
  stringifyJson,
} from "../../client/src/client.js";
import { applyPatch } from "../../client/src/patch.js";
import { OPEN_HEARTS } from "./fixtures.js";
import { deployment, until } from "./harness.js";
import { relay } from "./relay.js";
import { createDocument, enter } from "./rooms.js";
import { project } from "./site.js";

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
  const name = await new Lobby(host, "hearts", token).create(OPEN_HEARTS);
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
  room.send({ type: "Set", key: "mine", value: 1 });
  room.renew(roomlog.token("gm-2", "gm"));
  link.cut();

  await until(() => heard.statuses.includes("closed"));
  assert.equal(room.actor, "gm-1");
  assert.doesNotMatch(roomlog.run("export", "--room", "notes"), /gm-2/);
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
