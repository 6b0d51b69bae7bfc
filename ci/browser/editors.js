// Clients of a document, on Yjs and y-websocket as npm has them.

import WebSocket from "ws";
import { WebsocketProvider } from "y-websocket";
import * as Y from "yjs";

/** In one process, providers would else reach each other without the host. */
const IN_NODE = { WebSocketPolyfill: WebSocket, disableBc: true };

export function connect(t, url, name, options) {
  const doc = new Y.Doc();
  const provider = new WebsocketProvider(url, name, doc, {
    ...IN_NODE,
    ...options,
  });
  t.after(() => {
    provider.destroy();
    doc.destroy();
  });
  return { doc, provider, text: doc.getText("text") };
}

export function editor(t, host, token, name = "notes", room = "crypt") {
  const url = `${host.replace("http", "ws")}/v1/rooms/${room}/documents`;
  return connect(t, url, name, { protocols: ["roomlog", `bearer.${token}`] });
}
