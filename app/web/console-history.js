import { get } from "./api.js";
import {
  attempt,
  badge,
  checkbox,
  count,
  field,
  form,
  link,
  notice,
  pager,
  payload,
  roomLink,
  table,
  time,
} from "./console-parts.js";

/**
 * @typedef {{room: string, at: string, position: number, time: string, actor: string, type: string, version: number,
 *   data: unknown, command: string, cause: string | null, entities: string[], abandoned: boolean}} Match
 */

/** @param {import("./console-parts.js").Asked} asked @param {AbortSignal} signal */
async function results(asked, signal) {
  /** @type {{matches: Match[], abandoned: number, archived_rooms: number, next: string | null}} */
  const { matches, abandoned, archived_rooms, next } = await get(
    "history",
    { limit: 50, ...asked },
    signal,
  );
  const rows = matches.map(({ room, at, type, ...match }) => [
    ...(asked.room ? [] : [roomLink(room)]),
    // A checkout has the address of the event that it went back to, so explaining it would mislead.
    [
      link(
        type === "roomlog.Checkout" ? "branches" : "explain",
        { room, at },
        at,
      ),
      " ",
      match.abandoned && badge("abandoned", "warn"),
    ],
    time(match.time),
    match.actor,
    type,
    payload(match.data),
  ]);
  return [
    abandoned > 0 &&
      asked.all_branches !== "true" &&
      notice(
        "warn",
        `${count(abandoned, "more match lies", "more matches lie")} in abandoned history${next || asked.after ? ", within this page’s range" : ""}. `,
        link(
          "history",
          { ...asked, after: null, all_branches: "true" },
          "Show all branches",
        ),
      ),
    archived_rooms > 0 &&
      notice(
        "warn",
        `${count(archived_rooms, "archived room is", "archived rooms are")} not searched.`,
      ),
    table(
      [
        ...(asked.room ? [] : ["Room"]),
        "Event",
        "Time",
        "Actor",
        "Type",
        "Data",
      ],
      rows,
      next
        ? "Nothing matches so far; there is more to search."
        : "Nothing matches.",
    ),
    pager("history", asked, next),
  ];
}

/** @type {import("./console-parts.js").View} */
export async function history(asked, signal) {
  return [
    form(
      "history",
      { limit: asked.limit },
      "Search",
      field("Room", "room", asked.room, "every room"),
      field("Actor", "actor", asked.actor),
      field("Entity", "entity", asked.entity),
      field("Type", "type", asked.type),
      field("Since", "since", asked.since, "YYYY-MM-DD"),
      field("Until", "until", asked.until, "YYYY-MM-DD"),
      field("Payload field", "field", asked.field, "path=value"),
      checkbox("All branches", "all_branches", asked.all_branches),
      checkbox("As stored", "raw", asked.raw),
    ),
    ...(await attempt(() => results(asked, signal))),
  ];
}
