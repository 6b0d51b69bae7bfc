// The leaderboards: today's daily, and wins in lobbies.

import { h } from "./dom.js";
import { dayName, racerName, seconds } from "./route-names.js";
import { lobby } from "./route-start.js";
import { explain } from "./seat.js";

/** @typedef {{player: string, wins?: number, races: number, best_ms: number}} Leader */
/** @typedef {{top: Leader[], my_rank: number | null}} Board */
/** @typedef {{day: number, daily: Board, overall: Board} | {failure: string}} Leaders */

const SHOWN = 10;

/**
 * @param {number} day Any time of it.
 * @returns {Promise<Leaders>}
 */
export async function readLeaders(day) {
  try {
    const [daily, overall] = await Promise.all([
      lobby.lookup("daily_leaderboard", { day: new Date(day).toISOString() }),
      lobby.lookup("leaderboard"),
    ]);
    return { day, daily, overall };
  } catch (error) {
    return { failure: explain(error) };
  }
}

/**
 * @param {Leaders | undefined} leaders
 * @param {string} actor
 */
export function leaderboards(leaders, actor) {
  if (!leaders) return null;
  if ("failure" in leaders) {
    return h(
      "p",
      { key: "leaders", class: "muted" },
      `The leaderboard could not be read. ${leaders.failure}`,
    );
  }
  const byTime = (/** @type {Leader} */ leader) => seconds(leader.best_ms);
  const byWins = (/** @type {Leader} */ leader) => String(leader.wins);
  return h(
    "div",
    { id: "leaders", class: "cards" },
    board(
      `The daily of ${dayName(leaders.day)}`,
      "Best time",
      leaders.daily,
      byTime,
      actor,
    ),
    board(
      "Wins against others",
      "Wins",
      onlyWinners(leaders.overall),
      byWins,
      actor,
    ),
  );
}

/**
 * The totals also have those who have only raced alone.
 * @param {Board} board
 */
function onlyWinners({ top, my_rank }) {
  const winners = top.filter(({ wins }) => wins);
  const isUnranked =
    winners.length < top.length && Number(my_rank) > winners.length;
  return { top: winners, my_rank: isUnranked ? null : my_rank };
}

/**
 * @param {string} title
 * @param {string} measure
 * @param {Board} board
 * @param {(leader: Leader) => string} score
 * @param {string} actor
 */
function board(title, measure, { top, my_rank }, score, actor) {
  const rows = top
    .slice(0, SHOWN)
    .map((leader) =>
      h(
        "tr",
        { key: leader.player, class: leader.player === actor && "own" },
        h("td", {}, racerName(leader.player)),
        h("td", {}, score(leader)),
      ),
    );
  const headings = h("tr", {}, h("th", {}, "Racer"), h("th", {}, measure));
  return h(
    "section",
    { class: "card" },
    h("h2", {}, title),
    rows.length > 0
      ? h("table", {}, headings, rows)
      : h("p", { class: "muted" }, "Nobody yet."),
    my_rank !== null && h("p", { class: "muted" }, `Your rank: ${my_rank}`),
  );
}
