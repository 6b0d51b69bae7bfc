// The list of rooms.

import { get } from "./api.js";
import {
  badge,
  field,
  form,
  link,
  number,
  pager,
  roomLink,
  table,
  time,
} from "./console-parts.js";

/** @import { View } from "./console-parts.js" */

/**
 * @typedef {object} RoomSummary
 * @property {string} room
 * @property {string} cartridge
 * @property {string} at
 * @property {number} records
 * @property {string} time
 * @property {boolean} archived
 * @property {string | null} host
 * @property {string | null} next_due
 */

/** @typedef {{rooms: RoomSummary[], next: string | null}} RoomPage */

/** @param {RoomSummary} summary */
function roomRow(summary) {
  const { room, at, archived } = summary;
  return [
    archived ? [room, " ", badge("archived")] : roomLink(room),
    summary.cartridge,
    archived ? at : link("state", { room, at }, at),
    number(summary.records),
    time(summary.time),
  ];
}

/** @type {View} */
export async function rooms(parameters, signal) {
  const { after, limit } = parameters;
  /** @type {RoomPage} */
  const page = await get("rooms", { after, limit }, signal);

  const headings = ["Room", "Cartridge", "Head", "Records", "Last record"];
  return [
    form("branches", {}, "Open", field("Room name", "room", "")),
    table(headings, page.rooms.map(roomRow), "There are no rooms."),
    pager("rooms", parameters, page.next),
  ];
}
