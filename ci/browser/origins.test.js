// The packed client on a page whose origin is not the host's.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Lobby, guest, stringifyJson } from "../../client/src/client.js";
import { OPEN_HEARTS } from "./fixtures.js";
import { browse, deployment, until } from "./harness.js";
import { relay } from "./relay.js";
import { createDocument, enter } from "./rooms.js";
import { project, serveFiles } from "./site.js";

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
  const name = await new Lobby(owner, "hearts", token).create(OPEN_HEARTS);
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
