// What has been taken out of the database: texts, and whole rooms.

import { get } from "./api.js";
import { badge, hint, number, pager, table, time } from "./console-parts.js";
import { h } from "./dom.js";

/** @import { View } from "./console-parts.js" */
/** @import { RoomPage } from "./console-rooms.js" */

/** @typedef {{actor: string, time: string, finished: boolean}} Removal */
/** @typedef {Removal & {subject: string, texts: number}} Erasure */
/** @typedef {Removal & {room: string, position: number, hash: string, has_receipt?: boolean}} Deletion */

/** @param {Removal} removal */
function when(removal) {
  return [
    time(removal.time),
    " ",
    !removal.finished && badge("not finished", "warn"),
  ];
}

/** @param {Erasure[]} all */
export function erasureTable(all, ifEmpty = "") {
  const rows = all.map((erasure) => [
    erasure.subject,
    erasure.actor,
    when(erasure),
    number(erasure.texts),
  ]);
  return table(["Subject", "Erased by", "When", "Texts"], rows, ifEmpty);
}

/** @param {Deletion[]} all */
export function deletionTable(all, ifEmpty = "") {
  const rows = all.map((deletion) => [
    [
      deletion.room,
      " ",
      deletion.has_receipt && badge("receipt given", "good"),
    ],
    deletion.actor,
    when(deletion),
    number(deletion.position),
    h("code", {}, deletion.hash),
  ]);
  return table(
    ["Room", "Deleted by", "When", "Records", "Last hash"],
    rows,
    ifEmpty,
  );
}

/** @type {View} */
export async function erasures(_parameters, signal) {
  const page = await get("erasures", {}, signal);
  return [erasureTable(page.erasures, "Nobody’s texts have been erased.")];
}

/** @type {View} */
export async function deletions(parameters, signal) {
  const page = await get("deletions", { after: parameters.after }, signal);
  return [
    hint(
      "Whoever can write the database could forge these. Verify against an anchor, with the receipts.",
    ),
    deletionTable(page.deletions, "No room has been deleted."),
    pager("deletions", parameters, page.next),
  ];
}

/** @type {View} */
export async function archives(parameters, signal) {
  /** @type {RoomPage} */
  const page = await get(
    "rooms",
    { only: "archived", after: parameters.after },
    signal,
  );
  const rows = page.rooms.map((room) => [
    room.room,
    room.cartridge,
    number(room.records),
    time(room.time),
  ]);
  return [
    hint(
      "These rooms are in files. To read one, give its file to a command’s --archive.",
    ),
    table(
      ["Room", "Cartridge", "Records", "Last record"],
      rows,
      "No room is archived.",
    ),
    pager("archives", parameters, page.next),
  ];
}
