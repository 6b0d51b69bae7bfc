import { get } from "./api.js";
import {
  badge,
  block,
  facts,
  link,
  payload,
  roomPath,
  seqOf,
  table,
  time,
} from "./console-parts.js";
import { h } from "./dom.js";
import { stringify } from "./json.js";

/** @import { Match } from "./console-history.js" */
/**
 * @typedef {{event: Match, commit: Match[], cartridge_version: string, stored_version: number, hash: string,
 *   causes: {cause: string, summary: string, event: Match | null}[],
 *   entities: Record<string, {before: unknown, after: unknown}>}} Explanation
 */

/** One side of a change, with the lines that the other lacks marked. @param {unknown} value @param {unknown} other */
function side(value, other) {
  if (value === null || value === undefined)
    return h("span", { class: "muted" }, "Absent");
  const shared = new Set(stringify(other, 2).split("\n"));
  const lines = stringify(value, 2).split("\n");
  return h(
    "pre",
    {},
    lines.flatMap((line) => [
      shared.has(line) ? line : h("mark", {}, line),
      "\n",
    ]),
  );
}

/** @type {import("./console-parts.js").View} */
export async function explain({ room, at }, signal) {
  /** @type {Explanation} */
  const { event, commit, causes, entities, ...stored } = await get(
    roomPath(room, "explain"),
    { at },
    signal,
  );
  const eventLink = (/** @type {Match} */ one) =>
    link("explain", { room, at: one.at }, `${one.type} at ${one.at}`);
  const before = `${parseInt(event.at)}@${seqOf(event.at) - 1}`;
  const changes = Object.entries(entities).map(
    ([entity, { before, after }]) => [
      link("history", { room, entity }, entity),
      ...(stringify(before) === stringify(after)
        ? [payload(before), h("span", { class: "muted" }, "Unchanged")]
        : [side(before, after), side(after, before)]),
    ],
  );
  return [
    h(
      "section",
      { class: "card" },
      h(
        "h2",
        {},
        `${event.type} at ${event.at} `,
        event.abandoned && badge("abandoned", "warn"),
      ),
      facts({
        Actor: link("history", { room, actor: event.actor }, event.actor),
        Time: time(event.time),
        Command: h("code", {}, event.command),
        "Journal position": event.position,
        "Event version": `${event.version}, stored as ${stored.stored_version}`,
        "Cartridge version": stored.cartridge_version,
        Hash: h("code", {}, stored.hash),
      }),
    ),
    h(
      "p",
      { class: "row" },
      link("state", { room, at: event.at }, "State after it"),
      link("diff", { room, from: before, to: event.at }, "What it changed"),
    ),
    h("h2", {}, "Why it happened"),
    causes.length
      ? h(
          "ol",
          { class: "causes" },
          causes.map((one) =>
            h("li", {}, one.summary, " ", one.event && eventLink(one.event)),
          ),
        )
      : h("p", {}, `A command from ${event.actor}.`),
    h("h2", {}, "Its commit"),
    h(
      "p",
      { class: "row" },
      commit.map((one) =>
        one.position === event.position
          ? h("strong", {}, `${one.type} at ${one.at}`)
          : eventLink(one),
      ),
    ),
    h("h2", {}, "Data"),
    block(event.data),
    h("h2", {}, "Entities"),
    table(["Entity", "Before", "After"], changes, "It touches none.", "sides"),
  ];
}
