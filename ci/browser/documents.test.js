// Shared documents, with Yjs and y-websocket as npm has them.

import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { test } from "node:test";
import { isDeepStrictEqual } from "node:util";
import WebSocket from "ws";
import * as Y from "yjs";
import { Room } from "../../client/src/client.js";
import { connect, editor } from "./editors.js";
import {
  BACKENDS,
  browse,
  deployment,
  inRepository,
  see,
  until,
} from "./harness.js";
import { apartFromOutage, inspectBoth } from "./inspection.js";
import { project, serveFiles, useHost } from "./site.js";

/** All that a client has, with its formatting. */
function contents({ doc, text }) {
  const rest = [
    doc.getMap("loot"),
    doc.getArray("list"),
    doc.getXmlFragment("page"),
  ];
  return [text.toDelta(), ...rest.map((one) => one.toJSON())];
}

for (const backend of BACKENDS) {
  test(`three clients converge after offline edits and a kill -9, on ${backend}`, async (t) => {
    const roomlog = deployment(t, { backend });
    const hosts = [await roomlog.serve({ demo: true }), await roomlog.serve()];
    const tokens = ["ann", "bob", "cy"].map((actor) =>
      roomlog.token(actor, "player"),
    );
    const clients = tokens.map((token, nth) =>
      editor(t, hosts[nth % 2], token),
    );
    const [ann, bob, cy] = clients;
    ann.text.insert(0, "The 🐉 sleeps here.");
    ann.provider.awareness.setLocalStateField("user", "Ann");
    await until(() => clients.every(({ text }) => text.length > 0));
    await until(
      () => bob.provider.awareness.getStates().get(ann.doc.clientID)?.user,
    );

    ann.text.insert(0, "Under way. ");
    await roomlog.crash();
    await until(() => clients.every(({ provider }) => !provider.wsconnected));
    ann.text.format(11, 6, { bold: true });
    bob.text.delete(bob.text.toString().indexOf("sleeps"), 6);
    bob.text.insert(bob.text.toString().indexOf(" here"), "wakes");
    bob.doc.getMap("loot").set("gold", { coins: 12.5, gems: [1, null, "ж"] });
    cy.text.insert(cy.text.length, " Run.");
    cy.doc
      .getArray("list")
      .push([new Y.Map([["rope", true]]), Uint8Array.of(1)]);
    const paragraph = new Y.XmlElement("p");
    paragraph.insert(0, [new Y.XmlText("Hello")]);
    cy.doc.getXmlFragment("page").push([paragraph]);

    for (const host of hosts) await roomlog.serve({ port: new URL(host).port });
    const merged = "Under way. The 🐉 wakes here. Run.";
    await until(() => clients.every(({ text }) => text.toString() === merged));
    await until(() =>
      clients.every((one) => isDeepStrictEqual(contents(one), contents(ann))),
    );

    await roomlog.crash();
    const fresh = editor(t, await roomlog.serve(), tokens[0]);
    await until(() => fresh.provider.synced);
    assert.deepEqual(contents(fresh), contents(ann));
    assert.match(
      JSON.stringify(contents(fresh)),
      /bold.*gold.*rope.*<p>Hello<\/p>/,
    );
  });
}

test("a stock client is told why it is refused, and does not come back", async (t) => {
  const roomlog = deployment(t);
  const host = await roomlog.serve({ demo: true });
  const { provider } = editor(
    t,
    host,
    roomlog.token("ann", "player"),
    "gm.plot",
  );
  const { code, reason } = await new Promise((hear) =>
    provider.on("connection-close", hear),
  );
  assert.equal(code, 4403);
  assert.match(reason, /do not let you read/);
  await until(() => !provider.shouldConnect);
});

test("a forced update waits for edits that are not stored", async (t) => {
  const roomlog = deployment(t);
  const host = await roomlog.serve({ demo: true });
  const token = roomlog.token("player-1", "player");
  let allStored, socket;
  const listener = { view() {}, outdated: (stored) => (allStored = stored) };
  // No host speaks a later protocol yet, so the test says its message.
  class Overheard extends WebSocket {
    constructor(...parameters) {
      super(...parameters);
      socket = this;
    }
  }
  const room = new Room(host, "crypt", token, listener, {
    WebSocket: Overheard,
  });
  t.after(() => room.close());
  const { provider, text } = connect(t, room.documentsUrl, "notes", {
    connect: false,
  });
  room.attach(provider);
  assert.equal(await room.stored(), true);

  provider.disconnect();
  text.insert(0, "Written offline.");
  await until(() => room.actor);
  socket.onmessage({ data: JSON.stringify({ type: "update_required" }) });
  await until(() => socket.readyState === WebSocket.CLOSED);
  assert.equal(allStored, undefined);

  provider.connect();
  await until(() => allStored);
  await roomlog.crash();
  const fresh = editor(t, await roomlog.serve(), token);
  await until(() => fresh.provider.synced);
  assert.equal(fresh.text.toString(), "Written offline.");
});

test("the example's notebook merges what two people wrote offline", async (t) => {
  const packages = [
    "@codemirror",
    "y-codemirror.next",
    "y-indexeddb",
    "y-websocket",
    "yjs",
  ];
  const { folder, run } = project(t, packages);
  const filter = (path) => !path.includes("node_modules");
  cpSync(inRepository("examples/notebook"), folder, {
    recursive: true,
    filter,
  });
  run(["tsc"]);
  run(["npm", "run", "build"]);

  const site = await serveFiles(t, folder);
  const roomlog = deployment(t);
  const options = { demo: true, flags: ["--allow-origin", site] };
  const host = await roomlog.serve(options);
  useHost(folder, host);

  const seats = [];
  for (const player of ["player-1", "player-2"]) {
    const seat = await browse(t, site, host);
    await seat.page.goto(
      site + new URL(roomlog.link(`crypt, as ${player}`)).hash,
    );
    await see(seat.page, "Saved.", "#status");
    seats.push(seat);
  }
  const pages = seats.map(({ page }) => page);
  const [one, two] = pages;
  async function type(page, key, words) {
    await page.getByLabel("The notebook").click();
    await page.keyboard.press(key);
    await page.keyboard.type(words);
  }

  await type(one, "End", "The key is <b>here</b>.");
  await see(two, "The key is <b>here</b>.", "#editor");
  await see(two, "player-1", ".cm-ySelectionInfo");
  await inspectBoth(two, "notebook");

  await roomlog.crash();
  await see(one, "Offline", "#status");
  await type(one, "Control+Home", "First: ");
  await type(two, "Control+End", " Last.");
  await one.reload();
  await see(one, "First: The key", "#editor");
  await roomlog.serve({ ...options, port: new URL(host).port });
  for (const page of pages) {
    await see(page, /First: .*The key.* Last\./, "#editor");
    await see(page, "Saved.", "#status");
  }
  assert.deepEqual(apartFromOutage(seats.flatMap(({ faults }) => faults)), []);

  await one.goto(`${site}#room=crypt&token=mangled`);
  await see(one, /no longer sent: .*token/, "#status");
});
