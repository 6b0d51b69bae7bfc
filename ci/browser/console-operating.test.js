// The console as an operator uses it: releases, hosts and read models.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { test } from "node:test";
import { openConsole } from "./console-page.js";
import { setLine } from "./fixtures.js";
import { BACKENDS, deployment, inRepository } from "./harness.js";

const coins = (room, type, time) => ({
  room,
  cartridge: "ledger",
  type,
  data: { coins: 1 },
  time,
});

for (const backend of BACKENDS) {
  test(`the console follows a release with a changed fold, on ${backend}`, async (t) => {
    const ledger = deployment(t, { backend, program: "ledger-old" });
    ledger.load([
      coins("thrifty", "Earned"),
      coins("lavish", "Spent"),
      coins("forgotten", "Earned", "2020-01-01"),
    ]);
    ledger.run("snapshots", "schedule", "--release", "v1", "--all");
    ledger.run("snapshots", "work", "--until-idle");
    ledger.run("snapshots", "cancel", "--release", "v1");
    const origin = await ledger.serve();
    const { page, faults, main, see, go, inspect, press } = await openConsole(
      t,
      origin,
      ledger.token("rita", "auditor"),
    );

    const old = ledger.file("old");
    const script = `#!/bin/sh\nunset LEDGER_EDIT\nexec '${inRepository("target/debug/ledger-old")}' "$@"\n`;
    writeFileSync(old, script, { mode: 0o755 });
    const release = (...words) =>
      ledger.ask({ LEDGER_EDIT: "changed_fold_raised" }, "snapshots", ...words);

    /** The page is never loaded again. */
    async function assertSameVerdict(expected) {
      const { go, reasons } = release("gate");
      assert.equal(go, expected);
      for (const text of go ? ["Go. It can load"] : reasons) await see(text);
      const card = await main.locator("section").first().innerText();
      assert.equal(card.includes("No-go."), !go);
    }

    await t.test(
      "before any work there is no verdict, and no time",
      async () => {
        release("schedule", "--release", "v2", "--rate", "1000");
        await go("releases");
        const card = await main.locator("section").first().innerText();
        assert.match(
          card,
          /ledger 2.*0 of 2 rooms.*No worker is on it.*None yet/s,
        );
        assert.doesNotMatch(card, /Time left|Go\./);
        assert.equal(await main.getByRole("button").count(), 0);
        assert.match(await page.locator("header").innerText(), /rita, auditor/);
      },
    );

    await t.test("no, compared and still no, and then go", async () => {
      release("work", "--until-idle");
      await assertSameVerdict(false);
      release("compare", "--with", old);
      await assertSameVerdict(false);
      await see(/1 of 2 rooms changed.*\/spent.*not accepted.*lavish at 1@1/s);
      await inspect("releases");

      release(
        "compare",
        "--with",
        old,
        "--accept",
        "/spent",
        "--actor",
        "rita",
      );
      await assertSameVerdict(true);
      await see("/spent was accepted by rita");
    });

    await t.test(
      "its own gate has the command’s scope, and names rooms",
      async () => {
        ledger.load([{ ...coins("thrifty", "Earned"), command: "more" }]);
        for (const [query, flags] of [
          ["", []],
          ["&all=true", ["--all"]],
          [
            "&active_within=9999d&cartridge=ledger",
            ["--active-within", "9999d", "--cartridge", "ledger"],
          ],
        ]) {
          const verdict = ledger.ask(
            {},
            "snapshots",
            "gate",
            "--max-tail",
            "0",
            ...flags,
          );
          const shown = await go(`gate?run=true&max_tail=0${query}`);
          assert.ok(shown.includes(verdict.reasons[0]), shown);
          assert.match(shown, /The longest replays:\s+thrifty/);
        }
        await inspect("gate");
        assert.deepEqual(faults, []);

        await page.getByLabel("Longest ready tail").fill("x");
        await press("Run the gate");
        await see('`max_tail` must be a whole number, not "x"');
        await inspect("error");
      },
    );
  });

  test(`an operator watches hosts and read models, on ${backend}`, async (t) => {
    const roomlog = deployment(t, { backend });
    const origin = await roomlog.serve();
    const { page, main, see, go, inspect, press, follow } = await openConsole(
      t,
      origin,
      roomlog.token("pat", "player"),
    );

    await t.test("a player stays at sign-in, with the reason", async () => {
      await see("pat’s token has the role player");
      assert.equal(await page.locator("header a").count(), 0);
      await inspect("sign-in");
      await page.getByLabel("Token").fill(roomlog.token("otto", "operator"));
      await page.keyboard.press("Enter");
      await see("There are no rooms");
    });

    await t.test("looking wakes an idle server’s work", async () => {
      roomlog.load([setLine("imported", "k", 1)]);
      roomlog.run("snapshots", "schedule", "--release", "spring", "--all");
      await go("releases");
      await see("1 of 1 room");
      await inspect("releases-operator");
      await go("projections");
      await main.locator("tr", { hasText: /^activity.*Caught up/ }).waitFor();
    });

    await t.test("a parked room is retried", async () => {
      roomlog.tamper(
        `UPDATE roomlog_checkpoints SET attempts = 9, behind = 1, done = 0, retry_at = 9000000000000000, place = '1@1', cause = 'a passing fault'
         WHERE build = (SELECT build FROM roomlog_builds WHERE name = 'rooms')`,
      );
      await see("a passing fault");
      await inspect("projections");
      await press("Retry now");
      await see("No room is parked");
    });

    await t.test("live rooms appear with their hosts", async () => {
      assert.match(await go("hosts"), /No host has a room/);
      const headers = { authorization: `Bearer ${roomlog.token("gm", "gm")}` };
      await fetch(`${origin}/v1/rooms/imported/view`, { headers });
      await see(origin);
      await inspect("hosts");
      await follow("imported");
      await see(/Event\s*Reason/);
      await inspect("diagnostics");
    });

    await t.test("a page comes back by itself after an outage", async () => {
      await roomlog.crash();
      assert.match(
        await go("history?room=imported"),
        /cannot be reached.*Trying again/s,
      );
      await roomlog.serve({ port: Number(new URL(origin).port) });
      await see("1@1");
    });
  });
}
