// What both stock pages do: take the room and the token from the link, connect,
// and show notices.

import { Room } from "./client.js";
import { fill, h } from "./dom.js";

/** @import { Listener, Status, Unapplied } from "./client.js" */

/**
 * Sends a command, and tells whether it was applied.
 * @typedef {(command: object) => Promise<boolean>} Act
 */

const MAX_NOTICES = 3;

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * A notice, which stays until it is dismissed or newer ones push it out.
 * @param {string} text
 */
export function announce(text) {
  const dismiss = h("button", { click: () => notice.remove() }, "Dismiss");
  const notice = h("p", { class: "notice warn" }, text, " ", dismiss);

  const notices = byId("notices");
  notices.append(notice);
  if (notices.children.length > MAX_NOTICES) {
    notices.firstElementChild?.remove();
  }
}

/**
 * Redraws without costing a keyboard user their place, which is known by its
 * label.
 * @param {() => void} redraw
 */
export function keepingFocus(redraw) {
  const label = document.activeElement?.getAttribute("aria-label");
  redraw();
  if (!label) return;

  /** @type {NodeListOf<HTMLElement>} */
  const controls = document.querySelectorAll("button, input");
  const successor = [...controls].find(
    (control) => control.getAttribute("aria-label") === label,
  );
  successor?.focus({ preventScroll: true });
}

/**
 * @param {Status} status
 * @param {string} [detail]
 */
function showStatus(status, detail) {
  const texts = {
    live: "Live",
    offline: "Reconnecting; what you do is queued",
    closed: `Closed: ${detail}`,
  };
  const tone = status === "live" ? "good" : "warn";
  fill(byId("status"), h("span", { class: `badge ${tone}` }, texts[status]));
  if (status === "closed") announce(`The connection is closed: ${detail}.`);
}

/** @param {Unapplied[]} unapplied */
function showUnapplied(unapplied) {
  const commands = unapplied.map(({ command }) => JSON.stringify(command));
  announce(`Not applied: ${commands.join(", ")}`);
}

function offerUpdate() {
  const update = h("button", { click: () => location.reload() }, "Update");
  byId("status").append(" ", update);
}

/**
 * @template V
 * @param {Pick<Listener<V>, "view" | "notice">} listener
 */
export function joinRoom(listener) {
  const link = new URLSearchParams(location.hash.slice(1));
  const name = link.get("room") ?? "";
  const token = link.get("token") ?? "";
  fill(byId("room"), name);
  if (!name || !link.has("token")) {
    announce("This link needs #room=NAME&token=TOKEN.");
  }

  const host = new URL("..", location.href).href;
  const room = new Room(host, name, token, {
    ...listener,
    status: showStatus,
    unapplied: showUnapplied,
    outdated: offerUpdate,
  });

  /** @type {Act} */
  async function act(command) {
    const { refused } = await room.send(command);
    if (!refused) return true;
    // An intent's refusal is shown as unapplied.
    if (!refused.code.startsWith("Intent")) announce(refused.message);
    return false;
  }

  return { room, act };
}
