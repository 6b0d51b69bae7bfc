// The console as an auditor uses it: searching, explaining and verifying.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { openConsole } from "./console-page.js";
import { addedMonster, setLine } from "./fixtures.js";
import { BACKENDS, deployment } from "./harness.js";

const LONG_NAME = "a-very-long-name".repeat(15);
const LONG_TEXT = "lorem ipsum ".repeat(400);

function history() {
  const time = "2026-03-04T15:00:00Z";
  const event = (type, data, rest) => ({
    room: "crypt",
    cartridge: "tabletop",
    actor: "gm",
    time,
    type,
    data,
    ...rest,
  });
  const add = (creature, x) =>
    event("CreatureAdded", addedMonster(creature, creature, x));
  const kill = (by, actor) => [
    event(
      "Damaged",
      { target: "wolf", amount: 11, kind: "weapon", by },
      { version: 3, actor, command: by },
    ),
    event("Died", { creature: "wolf", by }, { actor, command: by }),
  ];
  return [
    add("rogue-1", 1),
    add("wolf", 2),
    add("ogre", 3),
    ...kill("ogre", "bob"),
    {
      room: "crypt",
      checkout: "1@3",
      reason: "Out of turn",
      actor: "dana",
      time,
    },
    ...kill("rogue-1", "=ann"),
    setLine("notes", "spaces", "a b"),
    setLine("notes", "spaces", "a  b"),
    setLine("notes", "pair", { x: 1, y: 2 }),
    setLine("notes", "pair", { x: 2, y: 1 }),
    setLine("notes", "long", `${LONG_TEXT}cat${LONG_TEXT}`),
    setLine("notes", "long", `${LONG_TEXT}cut${LONG_TEXT}`),
    ...[LONG_NAME, "shelved", "doomed"].map((room) => setLine(room, "k", 1)),
  ];
}

/** A hosted table where `player-1` has said something. */
async function play(origin, roomlog) {
  const send = (method, path, actor, role, body) =>
    fetch(`${origin}/v1/rooms/live${path}`, {
      method,
      headers: {
        authorization: `Bearer ${roomlog.token(actor, role)}`,
        "idempotency-key": actor,
      },
      body: JSON.stringify(body),
    });
  await send("PUT", "", "gm", "gm", { cartridge: "tabletop" });
  for (const actor of ["player-1", "player-2"]) {
    const command = { type: "Say", text: `Hello from ${actor}` };
    assert.ok(
      (await send("POST", "/commands", actor, "player", { command })).ok,
    );
  }
}

for (const backend of BACKENDS) {
  test(`an auditor finishes a job in the console, on ${backend}`, async (t) => {
    const roomlog = deployment(t, { backend });
    roomlog.load(history());
    const origin = await roomlog.serve();
    await play(origin, roomlog);
    const { page, faults, main, see, go, inspect, press, follow, marks } =
      await openConsole(t, origin, roomlog.token("audrey", "auditor"));

    await t.test("lists say when they are empty", async () => {
      assert.match(await go("erasures"), /Nobody’s texts/);
      assert.match(await go("deletions"), /No room has been deleted/);
      assert.match(await go("archives"), /No room is archived/);
      assert.match(await go("releases"), /No release is declared/);
    });

    await t.test("links go by commits, and one looks inside", async () => {
      await go("explain?room=crypt&at=2@5");
      await inspect("explain");
      await follow("What its commit changed");
      await see(/At 2@3.*At 2@5/s);
      await inspect("diff");

      await go("explain?room=crypt&at=2@4");
      await follow("State just after this event");
      await see("This is inside a commit");

      await go("state?room=crypt&as=bob");
      await follow("Previous commit");
      await see(/CreatureAdded at 1@3.*What bob sees/s);
      await page.keyboard.press("Enter");
      await see("CreatureAdded at 1@2");
      await follow("Next commit");
      await see("CreatureAdded at 1@3");
      await page.keyboard.press("Enter");
      await see("Died at 2@5");
      await inspect("state");
    });

    await t.test("no link on a room’s pages leads to an error", async () => {
      const addresses = new Set(["branches?room=crypt", "branches?room=live"]);
      for (const address of addresses) {
        const text = await go(address);
        assert.equal(
          await main.getByRole("alert").count(),
          0,
          `${address}: ${text}`,
        );
        const links = await main
          .locator("a")
          .evaluateAll((all) => all.map((one) => one.getAttribute("href")));
        for (const href of links) addresses.add(href.slice("#/".length));
      }
      assert.ok(addresses.size > 50);
    });

    await t.test("an undo is explained from both sides", async () => {
      assert.match(
        await go("explain?room=crypt&at=1@5"),
        /dana undid it at .* 1@3: “Out of turn”/s,
      );
      await go("history?actor=dana");
      await follow("Show their checkouts");
      await see("Out of turn");
      await go("branches?room=crypt");
      await inspect("branches");
    });

    await t.test("the change itself is marked", async () => {
      await go("diff?room=notes&to=1@2");
      assert.deepEqual(await marks(), ["", "␣"]);
      await go("explain?room=notes&at=1@4");
      assert.deepEqual((await marks()).slice(-4), ["1", "2", "2", "1"]);
      const shown = await go("diff?room=notes&to=1@6");
      assert.deepEqual(await marks(), ["a", "u"]);
      assert.ok(shown.length < 600);
      await inspect("long-diff");
    });

    await t.test("a search finds what was meant, or names it", async () => {
      for (const fields of [
        { Entity: "rogue-1 " },
        { "Payload field": "by = rogue-1" },
        { Since: "2026-03-04", Until: "2026-03-04" },
      ]) {
        await go("history?room=notes");
        for (const [label, text] of Object.entries({
          Room: "crypt",
          ...fields,
        })) {
          await page.getByRole("textbox", { name: label }).fill(text);
        }
        await press("Search");
        await see(/2026-03-04 15:00.*rogue-1/s);
      }
      await go("history?type=died");
      await follow("Died");
      await see("=ann");
      await inspect("history");
    });

    await t.test("its result can be taken away as CSV", async () => {
      await go("history?room=crypt&limit=1");
      const [download] = await Promise.all([
        page.waitForEvent("download"),
        press("Download all as CSV"),
      ]);
      const saved = readFileSync(await download.path(), "utf8");
      assert.equal(
        saved.trim(),
        roomlog.run("audit", "events", "--room", "crypt", "--csv"),
      );
      assert.match(saved, /"'=ann"/);
    });

    const anchor = roomlog.file("anchor");
    await t.test("what was removed is marked, and listed", async () => {
      roomlog.run("audit", "anchor", "--out", anchor);
      roomlog.run(
        "privacy",
        "erase",
        "--subject",
        "player-1",
        "--actor",
        "dpo",
      );
      roomlog.run("room", "delete", "doomed", "--actor", "dpo");

      for (const address of ["history?room=live", "state?room=live"]) {
        assert.match(await go(address), /Hello from player-2/);
        assert.equal(
          await main.locator(".badge", { hasText: "erased" }).count(),
          1,
        );
      }
      assert.match(await go("erasures"), /player-1\s+dpo/);
      await inspect("erasures");
      assert.match(await go("deletions"), /doomed\s+dpo/);
      await inspect("deletions");
    });

    await t.test(
      "an anchor needs the receipt of a later deletion",
      async () => {
        await go("verify");
        await page.getByLabel("Anchor", { exact: true }).setInputFiles(anchor);
        await press("Verify against the anchor");
        await see(/Not intact.*deleted by "dpo"/s);

        await page
          .getByLabel("Receipts")
          .setInputFiles(roomlog.file("receipts"));
        await press("Verify against the anchor");
        await see(/Intact\..*player-1.*receipt given/s);
        await inspect("verify");

        roomlog.run(
          "archive",
          "create",
          "shelved",
          "--out",
          roomlog.file("shelved"),
        );
        assert.match(await go("archives"), /shelved/);
        await inspect("archives");
      },
    );

    await t.test("damage is named, and leads to its record", async () => {
      roomlog.tamper(
        "UPDATE roomlog_records SET data = '{' WHERE type = 'Said' AND position = 2",
      );
      const shown = await go("history");
      assert.match(
        shown,
        /1 room could not be searched.*(live\s+1@2|journal position 2)/s,
      );
      assert.match(shown, /CreatureAdded.*Set/s);

      await go("verify?room=live&run=true");
      let runs = 0;
      page.on(
        "request",
        (request) => (runs += request.url().includes("/v1/verify")),
      );
      await follow("Record 2");
      await see("It cannot be read: the payload is not JSON");
      await page.goBack();
      await see("Not intact");
      await page.reload();
      await see("Not intact");
      assert.equal(runs, 0);
      assert.match(await go("record?room=live&position=1"), /Said, version 1/);
      await inspect("record");
    });

    await t.test(
      "a long name fits, and the short addresses lead here",
      async () => {
        await go("rooms");
        await inspect("rooms");
        await go(`history?room=${LONG_NAME}`);
        await inspect("long-name");
        for (const path of ["/", "/console/"]) {
          await page.goto(origin + path);
          await see("crypt");
        }
      },
    );
    assert.deepEqual(faults, []);
  });
}
