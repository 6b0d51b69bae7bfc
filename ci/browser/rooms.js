// Rooms on a real host, for tests that play from Node.js.

import assert from "node:assert/strict";
import WebSocket from "ws";
import { Room } from "../../client/src/client.js";
import { until } from "./harness.js";

/** Creates the room `notes`. */
export async function createDocument(host, token) {
  const response = await fetch(`${host}/v1/rooms/notes`, {
    method: "PUT",
    headers: { Authorization: `Bearer ${token}` },
    body: JSON.stringify({ cartridge: "document" }),
  });
  assert.ok(response.ok);
}

/** A room that has its first view, and all that its listener hears. */
export async function enter(t, host, name, token) {
  const heard = { statuses: [] };
  const listener = {
    view: (view) => (heard.view = view),
    status: (status) => heard.statuses.push(status),
  };
  const room = new Room(host, name, token, listener, { WebSocket });
  t.after(() => room.close());
  await until(() => heard.statuses.length > 0);
  return { room, heard };
}
