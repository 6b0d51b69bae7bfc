// Writes a line in the crypt's shared notes, for ci/keep-formats.

import { once } from "node:events";

import { editor } from "./editors.js";

const [host, token, line] = process.argv.slice(2);
const cleanUps = [];
const scope = { after: (cleanUp) => cleanUps.push(cleanUp) };

const { provider, text } = editor(scope, host, token);
await new Promise((resolve) => provider.once("sync", resolve));
text.insert(0, line);

const closed = once(provider.ws, "close");
for (const cleanUp of cleanUps) cleanUp();
await closed;
