// The viewers of one match. It takes its job and answers as bench/colyseus/clients.js does.

import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

import { Client, LobbyClient } from "boardgame.io/dist/cjs/client.js";
import { SocketIO } from "boardgame.io/dist/cjs/multiplayer.js";

import { game } from "./game.js";

const job = JSON.parse(process.argv[2]);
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
    const nth = this.changes++;
    const number = (nth * 7919) % this.entities;
    const owner = number % job.viewers;
    const key = `unit-${number}`;
    const value = {
      owner: `player-${owner}`,
      x: 1_000_000 + nth,
      y: 0,
      secret: 2_000_000 + nth,
    };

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

  async play(changes, paceMs) {
    for (let left = changes; left > 0; left--) {
      await Promise.all([this.change(), sleep(paceMs)]);
    }
  }
}

// For V8 to optimise the server.
const rehearsal = new Viewers(job.viewers);
await rehearsal.join();
await rehearsal.play(job.rehearsal, 0);
for (const client of rehearsal.clients) client.stop();

const measured = new Viewers(job.entities);
await measured.join();
await measured.play(job.warmUp, job.paceMs);

const input = createInterface({ input: process.stdin });
input.once("line", async () => {
  measured.bytes = 0;
  await measured.play(job.changes, job.paceMs);
  console.log(measured.bytes);
});
input.once("close", () => process.exit());
console.log("ready");
