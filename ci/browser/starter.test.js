// The page that `roomlog new` writes.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { deployment } from "./harness.js";
import { apartFromOutage } from "./inspection.js";
import { playStarter } from "./starter.js";

test("two players play the starter to its end, through a crash", async (t) => {
  const roomlog = deployment(t);
  const folder = roomlog.file("dice");
  roomlog.run("new", folder);
  const flags = [
    ...["--rules", join(folder, "game.js"), "--only-rules", "--watch"],
    ...["--site", join(folder, "site"), "--guests"],
  ];
  const host = await roomlog.serve({ flags });

  const faults = await playStarter(t, host, async () => {
    await roomlog.crash();
    await roomlog.serve({ flags, port: new URL(host).port });
  });
  assert.deepEqual(apartFromOutage(faults), []);
});
