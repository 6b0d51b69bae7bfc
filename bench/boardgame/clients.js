// The viewers of one match.

import assert from "node:assert/strict";

import { Client, LobbyClient } from "boardgame.io/dist/cjs/client.js";
import { SocketIO } from "boardgame.io/dist/cjs/multiplayer.js";

import { job, measure, nthChange, play } from "../changes.mjs";
import { game } from "./game.js";

const server = `http://127.0.0.1:${job.port}`;

/** Gives the game's state, once it is as wanted. */
async function shown(client, isWanted) {
  let stop;
  const state = await new Promise((resolve) => {
    stop = client.subscribe(
      (state) => state && isWanted(state.G) && resolve(state.G),
    );
  });
  stop();
  return state;
}

class Viewers {
  clients = [];
  changes = 0;
  bytes = 0;

  constructor(entities) {
    this.entities = entities;
  }

  async join() {
    const { matchID } = await new LobbyClient({ server }).createMatch("units", {
      numPlayers: job.viewers,
      setupData: { entities: this.entities, viewers: job.viewers },
    });
    for (let seat = 0; seat < job.viewers; seat++) {
      const socketOpts = { transports: ["websocket"], forceNew: true };
      const client = Client({
        game: game(job),
        multiplayer: SocketIO({ server, socketOpts }),
        matchID,
        playerID: String(seat),
        debug: false,
      });
      client.start();
      const { entries } = await shown(client, () => true);
      assert.equal(Object.keys(entries).length, this.entities);

      client.transport.socket.io.engine.on("message", (text) => {
        this.bytes += text.length;
      });
      this.clients.push(client);
    }
  }

  /** Ends once every viewer has the change. */
  async change() {
    const { owner, key, value } = nthChange(this.changes++, this.entities);

    const checks = this.clients.map(async (client, seat) => {
      const { entries } = await shown(
        client,
        (G) => G.entries[key].x === value.x,
      );
      const maySee = !job.hasOwners || seat === owner;
      assert.equal(entries[key].secret, maySee ? value.secret : undefined);
    });
    this.clients[owner].moves.Set({ key, value });
    await Promise.all(checks);
  }
}

// For V8 to optimise the server.
const rehearsal = new Viewers(job.viewers);
await rehearsal.join();
await play(rehearsal, job.rehearsal, 0);
for (const client of rehearsal.clients) client.stop();

const measured = new Viewers(job.entities);
await measured.join();
await measure(measured);
