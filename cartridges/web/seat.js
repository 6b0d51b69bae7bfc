// What both stock pages do: take the room and the token from the link, connect, and show notices.

import { Room } from "./client.js";
import { fill, h } from "./dom.js";

/** @param {string} id */
export const part = (id) =>
  /** @type {HTMLElement} */ (document.getElementById(id));

/** A notice, which stays until it is dismissed or is the oldest of four. @param {string} text */
export function announce(text) {
  const notice = h(
    "p",
    { class: "notice warn" },
    text,
    " ",
    h("button", { click: () => notice.remove() }, "Dismiss"),
  );
  part("notices").append(notice);
  if (part("notices").children.length > 3)
    part("notices").firstElementChild?.remove();
}

/** Redraws without costing a keyboard user their place, which is known by its label. @param {() => void} redraw */
export function keepingFocus(redraw) {
  const label = document.activeElement?.getAttribute("aria-label");
  redraw();
  const controls = /** @type {NodeListOf<HTMLElement>} */ (
    document.querySelectorAll("button, input")
  );
  if (label)
    [...controls]
      .find((it) => it.getAttribute("aria-label") === label)
      ?.focus({ preventScroll: true });
}

/** @template V @param {Pick<import("./client.js").Listener<V>, "view" | "notice">} listener */
export function sit(listener) {
  const link = new URLSearchParams(location.hash.slice(1));
  const name = link.get("room") ?? "";
  fill(part("room"), name);
  if (!name || !link.has("token"))
    announce("This link needs #room=NAME&token=TOKEN.");
  const room = new Room(
    new URL("..", location.href).href,
    name,
    link.get("token") ?? "",
    {
      ...listener,
      status(status, detail) {
        const text = {
          live: "Live",
          offline: "Reconnecting; what you do is queued",
          closed: `Closed: ${detail}`,
        }[status];
        fill(
          part("status"),
          h(
            "span",
            { class: `badge ${status === "live" ? "good" : "warn"}` },
            text,
          ),
        );
        if (status === "closed")
          announce(`The connection is closed: ${detail}.`);
      },
      unapplied: (all) =>
        announce(
          `Not applied: ${all.map(({ command }) => JSON.stringify(command)).join(", ")}`,
        ),
      outdated: () =>
        part("status").append(
          " ",
          h("button", { click: () => location.reload() }, "Update"),
        ),
    },
  );
  /** Whether it was applied. @param {object} command */
  async function act(command) {
    const { refused } = await room.send(command);
    if (refused && !refused.code.startsWith("Intent"))
      announce(refused.message);
    return !refused;
  }
  return { room, act };
}
