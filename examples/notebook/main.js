// A notebook that a table's players write in together, offline too.

import { defaultKeymap } from "@codemirror/commands";
import { EditorView, keymap } from "@codemirror/view";
import { Room } from "roomlog-client";
import { yCollab, yUndoManagerKeymap } from "y-codemirror.next";
import { IndexeddbPersistence } from "y-indexeddb";
import { WebsocketProvider } from "y-websocket";
import * as Y from "yjs";

const DOCUMENT = "notebook";
const COLOURS = ["#a4262c", "#0b5cad", "#1d6b35", "#6b3fa0", "#8a4b08"];

const host = find("meta[name=roomlog-host]").getAttribute("content") ?? "";
const link = new URLSearchParams(location.hash.slice(1));
addEventListener("hashchange", () => location.reload());
let hasStopped = false;

/** @param {string} selector */
function find(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/** @param {string} text */
function showStatus(text) {
  if (!hasStopped) find("#status").textContent = text;
}

/** @param {string} reason */
function stop(reason) {
  showStatus(`Edits are no longer sent: ${reason}`);
  hasStopped = true;
}

/** @param {string} name The room's. */
function openNotebook(name) {
  const doc = new Y.Doc();
  // Edits that the host has not had yet outlive a reload here.
  new IndexeddbPersistence(`${host} ${name} ${DOCUMENT}`, doc);

  const room = new Room(host, name, link.get("token") ?? "", {
    /** @param {{you: {actor: string}, names: Record<string, string>}} view */
    view: ({ you, names }) =>
      introduce(provider, names[you.actor] ?? you.actor),
    status(status, reason) {
      if (status === "closed") stop(`${reason}. Open a new link.`);
    },
  });
  const provider = new WebsocketProvider(room.documentsUrl, DOCUMENT, doc, {
    connect: false,
  });
  room.attach(provider);

  followSaving(room, provider);
  provider.awareness.on("change", () => showPeople(provider));
  new EditorView({
    parent: find("#editor"),
    extensions: [
      // In place of the editor's own undo, which would take back others' edits.
      keymap.of([...yUndoManagerKeymap, ...defaultKeymap]),
      yCollab(doc.getText("text"), provider.awareness),
      EditorView.lineWrapping,
      EditorView.contentAttributes.of({ "aria-label": "The notebook" }),
    ],
  });
}

/**
 * @param {WebsocketProvider} provider
 * @param {string} name
 */
function introduce({ awareness }, name) {
  if (awareness.getLocalState()?.user?.name === name) return;
  const color = COLOURS[awareness.clientID % COLOURS.length];
  awareness.setLocalStateField("user", {
    name,
    color,
    colorLight: `${color}33`,
  });
}

/** @param {WebsocketProvider} provider */
function showPeople({ awareness }) {
  const states = [...awareness.getStates().values()];
  const names = new Set(states.flatMap(({ user }) => user?.name ?? []));
  find("#people").textContent =
    names.size > 0 ? `Here: ${[...names].join(", ")}` : "";
}

/**
 * @param {Room<any>} room
 * @param {WebsocketProvider} provider
 */
function followSaving(room, provider) {
  const OFFLINE = "Offline. Your edits are kept in this browser.";
  let changes = 0;

  async function update() {
    changes += 1;
    const latest = changes;
    showStatus(provider.synced ? "Saving…" : OFFLINE);
    const isStored = await room.stored();
    if (isStored && provider.synced && latest === changes) showStatus("Saved.");
  }

  provider.on("sync", update);
  provider.doc.on("update", (_, origin) => {
    if (origin !== provider) update();
  });
  provider.on("connection-close", (close) => {
    // After these it does not connect again.
    if (close && close.code >= 4400 && close.code < 4500) {
      stop(`${close.reason}. Reload to try again.`);
    }
    update();
  });
  update();
}

const name = link.get("room");
if (name) openNotebook(name);
else showStatus("Add #room=…&token=… from a table’s link to this address.");
