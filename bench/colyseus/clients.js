// The viewers of one room, who change it in turn as those of bench/src/views/room.rs do.
//
// It prints "ready" once they have joined and warmed up. Given a line, it makes the changes that
// are measured, and prints the bytes that the viewers got. It ends when its input does.

import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

import { Client } from "@colyseus/sdk";

import { owned, shared } from "./state.js";

const job = JSON.parse(process.argv[2]);
const client = new Client(`http://127.0.0.1:${job.port}`);

function nextState(room) {
  return new Promise((resolve) => room.onStateChange.once(resolve));
}

class Viewers {
  rooms = [];
  changes = 0;
  bytes = 0;

  constructor(options) {
    this.options = options;
  }

  async join() {
    const { State } = job.hasOwners ? owned : shared;
    for (let seat = 0; seat < job.viewers; seat++) {
      const options = { ...this.options, actor: `player-${seat}` };
      const room =
        seat === 0
          ? await client.create("units", options, State)
          : await client.joinById(this.rooms[0].roomId, options, State);
      await nextState(room);
      assert.equal(room.state.entries.size, this.options.entities);

      room.connection.transport.ws.addEventListener("message", ({ data }) => {
        this.bytes += data.byteLength;
      });
      this.rooms.push(room);
    }
  }

  /** Ends once every viewer has the change, so the next one has a patch of its own. */
  async change() {
    const nth = this.changes++;
    const number = (nth * 7919) % this.options.entities;
    const owner = number % job.viewers;
    const key = `unit-${number}`;
    const value = {
      owner: `player-${owner}`,
      x: 1_000_000 + nth,
      y: 0,
      secret: 2_000_000 + nth,
    };

    const checks = this.rooms.map(async (room, seat) => {
      // A patch may still be on its way for what a viewer was given on joining.
      do await nextState(room);
      while (room.state.entries.get(key).x !== value.x);

      const maySee = !job.hasOwners || seat === owner;
      const { secret } = room.state.entries.get(key);
      assert.equal(secret, maySee ? value.secret : undefined);
    });
    this.rooms[owner].send("Set", { key, value });
    await Promise.all(checks);
  }

  async play(changes, paceMs) {
    for (let left = changes; left > 0; left--) {
      await Promise.all([this.change(), sleep(paceMs)]);
    }
  }

  async leave() {
    await Promise.all(this.rooms.map((room) => room.leave()));
  }
}

const { hasOwners, viewers, entities } = job;

// V8 optimises only code that has run often, as a server's has after a minute or two. A small room
// with a fast timer gets it there sooner.
const rehearsal = new Viewers({
  hasOwners,
  viewers,
  entities: viewers,
  patchRate: 1,
});
await rehearsal.join();
await rehearsal.play(job.rehearsal, 0);
await rehearsal.leave();

const measured = new Viewers({ hasOwners, viewers, entities });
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
