// A Colyseus server with its defaults. It prints its port, and serves until it is killed.

import { Room, Server } from "@colyseus/core";
import { Encoder, StateView } from "@colyseus/schema";
import { WebSocketTransport } from "@colyseus/ws-transport";

import { owned, shared } from "./state.js";

// The whole state of 100,000 units fits, so the encoder never has to start again.
Encoder.BUFFER_SIZE = 16 * 1024 * 1024;

class Units extends Room {
  onCreate({ hasOwners, entities, viewers, patchRate }) {
    const { Unit, State } = hasOwners ? owned : shared;
    this.hasOwners = hasOwners;
    if (patchRate) this.patchRate = patchRate;

    this.state = new State();
    for (let number = 0; number < entities; number++) {
      const owner = `player-${number % viewers}`;
      const unit = new Unit({ owner, x: 0, y: 0, secret: 0 });
      this.state.entries.set(`unit-${number}`, unit);
    }

    this.onMessage("Set", (_, { key, value }) => {
      this.state.entries.get(key).assign(value);
    });
  }

  onJoin(client, { actor }) {
    if (!this.hasOwners) return;

    client.view = new StateView();
    for (const unit of this.state.entries.values()) {
      if (unit.owner === actor) client.view.add(unit);
    }
  }
}

const transport = new WebSocketTransport();
const server = new Server({ transport, greet: false });
server.define("units", Units);
await server.listen(0, "127.0.0.1");
console.log(transport.server.address().port);
