import { get } from "./api.js";
import {
  badge,
  count,
  duration,
  form,
  number,
  roomLink,
  table,
} from "./console-parts.js";
import { h } from "./dom.js";

/**
 * @typedef {{room: string, place: string, cause: string, attempts: number, retry_in_seconds: number}} Parked
 * @typedef {{name: string, version: number, state: string, lag: number, lag_seconds: number, parked: number,
 *   holders: Record<string, number>, parked_rooms: Parked[]}} Status
 */

/** @type {import("./console-parts.js").View} */
export async function projections(_, signal) {
  /** @type {{projections: Status[]}} */
  const { projections: all } = await get("projections", {}, signal);
  const builds = all.map((one) => [
    one.name,
    one.version || "subscription",
    badge(one.state, one.state === "live" ? "good" : ""),
    one.lag
      ? `${count(one.lag, "record")}, ${duration(one.lag_seconds)}`
      : "Caught up",
    one.parked ? badge(number(one.parked), "bad") : 0,
    Object.keys(one.holders).length
      ? Object.entries(one.holders).map(([worker, held]) =>
          h("div", {}, `${worker}: ${count(held, "partition")}`),
        )
      : h("span", { class: "muted" }, "None at work"),
  ]);
  const parked = all.flatMap(({ name, parked_rooms }) =>
    parked_rooms.map((one) => [
      name,
      roomLink(one.room),
      one.place,
      one.cause,
      one.attempts,
      duration(one.retry_in_seconds),
    ]),
  );
  const total = all.reduce((sum, one) => sum + one.parked, 0);
  return [
    form("projections", {}, "Refresh"),
    table(
      ["Name", "Version", "State", "Lag", "Parked rooms", "Workers"],
      builds,
      "There are no projections.",
    ),
    h("h2", {}, "Parked rooms"),
    total > parked.length &&
      h(
        "p",
        { class: "muted" },
        `The first ${number(parked.length)} of ${number(total)}.`,
      ),
    table(
      ["Projection", "Room", "Place", "Cause", "Attempts", "Next try in"],
      parked,
      "No room is parked.",
    ),
  ];
}
