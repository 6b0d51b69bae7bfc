// A room's state at one position, and the difference between two.

import { get } from "./api.js";
import {
  attempt,
  badge,
  block,
  field,
  form,
  link,
  payload,
  roomPath,
  seqOf,
  table,
} from "./console-parts.js";
import { h } from "./dom.js";

/** @import { View } from "./console-parts.js" */

/** @type {Record<string, string>} */
const TONES = { add: "good", remove: "bad", replace: "warn" };

/** @param {string | undefined} room @param {AbortSignal} signal @returns {Promise<string>} */
async function headOf(room, signal) {
  if (!room) throw new Error("Name a room.");
  return (await get("rooms", { room }, signal)).rooms[0].at;
}

/** @param {string} at */
const previous = (at) => `${parseInt(at)}@${Math.max(seqOf(at) - 1, 0)}`;

/** @type {View} */
export async function state({ room, at: asked }, signal) {
  const at = asked || (await headOf(room, signal));
  return [
    form("state", { room }, "Show", field("Position", "at", at, "branch@seq")),
    ...(await attempt(async () => [
      seqOf(at) > 0 &&
        h(
          "p",
          { class: "row" },
          link("state", { room, at: previous(at) }, "One event earlier"),
          link("explain", { room, at }, "Explain the last event"),
          link("diff", { room, from: at }, "Diff with current"),
        ),
      block(await get(roomPath(room, "state"), { at }, signal)),
    ])),
  ];
}

/** @type {View} */
export async function diff({ room, ...asked }, signal) {
  const to = asked.to || (await headOf(room, signal));
  const from = asked.from || previous(to);
  return [
    form(
      "diff",
      { room },
      "Compare",
      field("From", "from", from, "branch@seq"),
      field("To", "to", to, "branch@seq"),
    ),
    ...(await attempt(async () => {
      /** @type {{changes: {op: string, path: string, value?: unknown, was?: unknown}[]}} */
      const { changes } = await get(
        roomPath(room, "diff"),
        { from, to },
        signal,
      );
      const rows = changes.map(({ op, path, value, was }) => [
        badge(op, TONES[op]),
        h("code", {}, path),
        op !== "add" && payload(was),
        op !== "remove" && payload(value),
      ]);
      return [
        table(
          ["Change", "Path", `At ${from}`, `At ${to}`],
          rows,
          "The two states are the same.",
        ),
      ];
    })),
  ];
}
