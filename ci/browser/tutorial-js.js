// What the reader of docs/tutorial-js.md does in a browser. ci/manual.py runs it, and gives the host.

import assert from "node:assert/strict";
import { test } from "node:test";
import { playStarter } from "./starter.js";

test("two players play the tutorial's game", async (t) => {
  assert.deepEqual(await playStarter(t, process.argv[2]), []);
});
