// The view of a race, and the table of its racers.

import { h } from "./dom.js";
import { racerName, seconds } from "./route-names.js";

/**
 * @typedef {object} Round
 * @property {string} id
 * @property {string} category
 * @property {string} difficulty
 * @property {string} start
 * @property {string} goal
 */

/**
 * @typedef {object} Racer
 * @property {number} moves
 * @property {number | null} finished_after_ms
 * @property {boolean} [waiting] For the next round, since they are in none.
 * @property {boolean} [gave_up]
 * @property {boolean} [away]
 * @property {boolean} [left]
 */

/**
 * @typedef {object} View
 * @property {string | null} mode
 * @property {Round | null} round
 * @property {string | null} artwork
 * @property {string | null} started_at
 * @property {string | null} lead
 * @property {string[]} targets
 * @property {Record<string, string[]>} crossings
 * @property {string[]} trail
 * @property {Record<string, Racer>} racers
 * @property {Record<string, number | null>} departed The times of those who left.
 */

/** @param {Racer} racer */
export function isRacing({ waiting, finished_after_ms, gave_up }) {
  return !waiting && finished_after_ms === null && !gave_up;
}

/**
 * None for someone who only watches.
 * @param {View} view
 * @param {string} actor
 */
export function racerOf({ racers }, actor) {
  return Object.hasOwn(racers, actor) ? racers[actor] : undefined;
}

/**
 * Those who have finished come first, by their times.
 * @param {View} view
 */
function inOrder(view) {
  const timeOf = (/** @type {Racer} */ racer) =>
    racer.finished_after_ms ?? Number.MAX_SAFE_INTEGER;
  const racers = new Map(Object.entries(view.racers));
  for (const [actor, finished_after_ms] of Object.entries(view.departed)) {
    racers.set(actor, { moves: 0, finished_after_ms, left: true });
  }
  return [...racers].sort(([, one], [, other]) => timeOf(one) - timeOf(other));
}

/** @param {View} view */
export function winnerOf(view) {
  const first = inOrder(view).find(
    ([, racer]) => racer.finished_after_ms !== null,
  );
  return first?.[0];
}

/** @param {Racer} racer */
function resultOf(racer) {
  if (racer.finished_after_ms !== null) return seconds(racer.finished_after_ms);
  if (racer.left) return "Left";
  if (racer.gave_up) return "Gave up";
  if (racer.away) return "Away";
  return racer.waiting ? "Ready" : "Racing";
}

/**
 * @param {View} view
 * @param {string} own The viewer's actor.
 */
export function standings(view, own) {
  const racers = inOrder(view);
  const isAlone =
    racers.length === 1 && view.round !== null && view.mode !== "lobby";
  if (racers.length === 0 || isAlone) return null;

  const starters = racers.filter(([, racer]) => !racer.waiting);
  const winner = starters.length > 1 ? winnerOf(view) : undefined;
  const rows = racers.map(([actor, racer]) =>
    h(
      "tr",
      { key: actor, class: actor === own && "own" },
      h(
        "td",
        {},
        racerName(actor),
        actor === winner && h("span", { class: "badge good" }, "Winner"),
        actor === view.lead && h("span", { class: "badge" }, "Lead"),
      ),
      h("td", {}, !racer.waiting && !racer.left && racer.moves),
      h("td", {}, resultOf(racer)),
    ),
  );
  const headings = ["Racer", "Crossings", "Result"].map((title) =>
    h("th", {}, title),
  );
  return h(
    "section",
    { id: "standings", class: "card" },
    h("h2", {}, winner ? `${racerName(winner)} wins` : "Racers"),
    h("table", {}, h("tr", {}, headings), rows),
  );
}
