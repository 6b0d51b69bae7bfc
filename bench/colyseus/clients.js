// The viewers of one room, who change it in turn as those of bench/src/views/room.rs do.

import assert from "node:assert/strict";

import { Client } from "@colyseus/sdk";

import { job, measure, nthChange, play } from "../changes.mjs";
import { owned, shared } from "./state.js";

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
    const { owner, key, value } = nthChange(
      this.changes++,
      this.options.entities,
    );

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
await play(rehearsal, job.rehearsal, 0);
await rehearsal.leave();

const measured = new Viewers({ hasOwners, viewers, entities });
await measured.join();
await measure(measured);
