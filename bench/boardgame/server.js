// Prints its port. It has the default store, which is in memory.

import { Server } from "boardgame.io/dist/cjs/server.js";

import { game } from "./game.js";

const job = JSON.parse(process.argv[2]);
const server = Server({ games: [game(job)], origins: [] });

const { appServer } = await server.run({
  port: { host: "127.0.0.1", port: 0 },
});
console.log(appServer.address().port);
