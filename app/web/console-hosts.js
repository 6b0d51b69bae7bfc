// Which rooms are live where, and what hosts have noted of one.

import { get } from "./api.js";
import {
  facts,
  hint,
  link,
  pager,
  roomPath,
  table,
  time,
} from "./console-parts.js";
import { h } from "./dom.js";

/** @import { View } from "./console-parts.js" */
/** @import { RoomPage } from "./console-rooms.js" */

/** @typedef {{time: string, host: string, event: string, reason: string}} Diagnostic */

/** @type {View} */
export async function hosts(parameters, signal) {
  /** @type {RoomPage} */
  const page = await get(
    "rooms",
    { only: "hosted", after: parameters.after },
    signal,
  );
  const rows = page.rooms.map((summary) => [
    link("diagnostics", { room: summary.room }, summary.room),
    summary.host,
    summary.cartridge,
    time(summary.time),
    time(summary.next_due),
  ]);
  return [
    hint(
      "A host that has crashed keeps its rooms here until another loads them.",
    ),
    table(
      ["Room", "Host", "Cartridge", "Last record", "Next timer"],
      rows,
      "No host has a room loaded.",
    ),
    pager("hosts", parameters, page.next),
  ];
}

/** @type {View} */
export async function diagnostics({ room }, signal) {
  if (!room) throw new Error("Name a room.");
  /** @type {{diagnostics: Diagnostic[]}} */
  const noted = await get(roomPath(room, "diagnostics"), {}, signal);
  /** @type {RoomPage} */
  const { rooms } = await get("rooms", { room }, signal);

  const [{ host, at, next_due }] = rooms;
  const summary = facts({
    Host: host ?? "None",
    Head: at,
    "Next timer": time(next_due),
  });
  const rows = noted.diagnostics.map((one) => [
    time(one.time),
    one.host,
    one.event,
    one.reason,
  ]);
  return [
    h("div", { class: "card" }, summary),
    table(
      ["Time", "Host", "Event", "Reason"],
      rows.reverse(),
      "No host has had it.",
    ),
  ];
}
