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

/** @typedef {{room: string, cartridge: string, at: string, records: number, time: string, archived: boolean}} Room */

/** @type {import("./console-parts.js").View} */
export async function rooms(asked, signal) {
  /** @type {{rooms: Room[], next: string | null}} */
  const page = await get(
    "rooms",
    { after: asked.after, limit: asked.limit },
    signal,
  );
  const rows = page.rooms.map(
    ({ room, cartridge, at, records, time: last, archived }) => [
      archived ? [room, " ", badge("archived")] : roomLink(room),
      cartridge,
      archived ? at : link("state", { room, at }, at),
      number(records),
      time(last),
    ],
  );
  return [
    form("branches", {}, "Open", field("Room name", "room", "")),
    table(
      ["Room", "Cartridge", "Head", "Records", "Last record"],
      rows,
      "There are no rooms.",
    ),
    pager("rooms", asked, page.next),
  ];
}
