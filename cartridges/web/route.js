// The page for `route`. The introduction is a function of the server's time, so a reload never restarts it.

import { fill, h } from "./dom.js";
import { part, sit } from "./seat.js";

/**
 * @typedef {{id: string, category: string, difficulty: string, start: string, goal: string}} Round
 * @typedef {{mode: string | null, round: Round | null, artwork: string | null, started_at: string | null, targets: string[],
 *   racers: Record<string, {place: string | null, moves: number, finished_after_ms: number | null}>}} View
 */

/** Milliseconds before the start. */
const [CARDS_APPEAR, CARDS_SPREAD, CROSS_FADE] = [3800, 2000, 450];

let startsAt = 0;

const { room, act } = sit({
  /** @param {View} view */
  view(view) {
    const { round, started_at, artwork } = view;
    fill(part("board"), round ? board(view, round) : lobby(), standings(view));
    const previous = startsAt;
    startsAt = started_at ? Date.parse(started_at) : 0;
    if (!round || startsAt === previous) return;
    fill(part("introduction"), picture(artwork), heading(round), endpoints(round));
    introduce();
  },
});

function introduce() {
  const [left, introduction] = [startsAt - room.now(), part("introduction")];
  const progress = (/** @type {number} */ from, /** @type {number} */ length) => String(Math.min(1, Math.max(0, (from - left) / length)));
  [introduction.hidden, part("board").inert] = [left <= 0, left > 0];
  introduction.style.setProperty("--cards", progress(CARDS_APPEAR, 600));
  introduction.style.setProperty("--spread", progress(CARDS_SPREAD, CARDS_SPREAD - CROSS_FADE));
  introduction.style.setProperty("--fade", progress(CROSS_FADE, CROSS_FADE));
  if (left > 0) requestAnimationFrame(introduce);
}

/** @param {string | null} artwork */
const picture = (artwork) => h("img", { class: "artwork", src: artwork ?? undefined, alt: "" });
/** @param {Round} round */
const heading = ({ category, difficulty }) => h("h1", {}, `${category} · ${difficulty}`);
/** @param {string} role @param {string} place */
const card = (role, place) => h("div", { class: `card ${role}` }, h("span", { class: "muted" }, role), h("strong", {}, place));
/** @param {Round} round */
const endpoints = ({ start, goal }) => h("div", { class: "endpoints" }, card("start", start), card("goal", goal));

/** @param {View} view @param {Round} round */
function board({ mode, targets, artwork, racers }, round) {
  const crossings = targets.map((to) => h("button", { type: "submit", click: () => act({ type: "Go", to }) }, `Sail to ${to}`));
  // A player is shown no place but their own.
  const mayJoin = mode === "lobby" && Object.values(racers).every(({ place }) => place === null);
  const join = mayJoin ? h("button", { click: () => act({ type: "Join" }) }, "Join") : "Another race needs a new room.";
  return [picture(artwork), heading(round), endpoints(round), h("p", { class: "choices" }, targets.length ? crossings : join)];
}

function lobby() {
  const round = h("input", { "aria-label": "Round", placeholder: "gullhaven-emberhorn" });
  const start = (/** @type {string} */ mode) => () => act({ type: "Start", mode, round: round.value || round.placeholder });
  return [
    h("h1", {}, "Island race"),
    h("p", { class: "choices" },
      h("button", { type: "submit", click: () => act({ type: "Start", mode: "daily" }) }, "Play today’s round"),
      h("button", { click: () => act({ type: "Join" }) }, "Join")),
    h("p", { class: "choices" }, round, h("button", { click: start("solo") }, "Start solo"), h("button", { click: start("lobby") }, "Start for the lobby")),
  ];
}

/** @param {View} view */
function standings({ racers }) {
  const rows = Object.entries(racers).map(([actor, { place, moves, finished_after_ms }]) =>
    h("tr", {}, h("td", {}, actor), h("td", {}, place), h("td", {}, moves), h("td", {}, finished_after_ms !== null && `${(finished_after_ms / 1000).toFixed(1)} s`)));
  const titles = ["Racer", "At", "Crossings", "Finished in"].map((title) => h("th", {}, title));
  return rows.length > 0 && h("div", { class: "card scroll" }, h("table", {}, h("tr", {}, titles), rows));
}
