// The page for `route`. The introduction is a function of the server's time, so a reload never restarts it.

import { fill, h } from "./dom.js";
import { drawChart } from "./route-chart.js";
import { CATEGORIES, raceForm } from "./route-form.js";
import { keepingFocus, part, sit } from "./seat.js";

/**
 * @typedef {{id: string, category: string, difficulty: string, start: string, goal: string}} Round
 * @typedef {{mode: string | null, round: Round | null, artwork: string | null, started_at: string | null, targets: string[],
 *   crossings: Record<string, string[]>, trail: string[],
 *   racers: Record<string, {place: string | null, moves: number, finished_after_ms: number | null}>}} View
 */

/** Milliseconds before the start. */
const [CARDS_APPEAR, CARDS_SPREAD, CROSS_FADE] = [3800, 2000, 450];

let startsAt = 0;

const { room, act } = sit({
  /** @param {View} view */
  view(view) {
    const { round, started_at, artwork } = view;
    const sailing = document.activeElement?.closest("#board .choices");
    keepingFocus(() =>
      fill(part("board"), round ? board(view, round) : lobby()),
    );
    // The button that was pressed is gone with the place that it left.
    if (sailing && document.activeElement === document.body)
      part("board").querySelector("button")?.focus();
    centreChart();
    fill(part("standings"), standings(view));
    form.follow(view);
    const previous = startsAt;
    startsAt = started_at ? Date.parse(started_at) : 0;
    if (!round || startsAt === previous) return;
    fill(
      part("introduction"),
      picture(artwork),
      heading(round),
      endpoints(round),
    );
    introduce();
  },
});

const form = raceForm(part("next"), room, act);

/** A narrow screen shows only part of the chart. */
function centreChart() {
  const [chart, here] = [
    document.querySelector(".chart"),
    document.querySelector(".place.here"),
  ];
  if (chart && here)
    chart.scrollLeft +=
      here.getBoundingClientRect().x -
      chart.getBoundingClientRect().x -
      chart.clientWidth / 3;
}

function introduce() {
  const [left, introduction] = [startsAt - room.now(), part("introduction")];
  const progress = (/** @type {number} */ from, /** @type {number} */ length) =>
    String(Math.min(1, Math.max(0, (from - left) / length)));
  [introduction.hidden, part("play").inert] = [left <= 0, left > 0];
  introduction.style.setProperty("--cards", progress(CARDS_APPEAR, 600));
  introduction.style.setProperty(
    "--spread",
    progress(CARDS_SPREAD, CARDS_SPREAD - CROSS_FADE),
  );
  introduction.style.setProperty("--fade", progress(CROSS_FADE, CROSS_FADE));
  if (left > 0) requestAnimationFrame(introduce);
}

/** @param {string | null} artwork */
const picture = (artwork) =>
  h("img", { class: "artwork", src: artwork ?? undefined, alt: "" });
/** @param {string} place */
const capital = (place) => place[0].toUpperCase() + place.slice(1);
/** @param {Round} round */
const heading = ({ category, difficulty }) =>
  h("h1", { class: "name" }, `${category} · ${difficulty}`);
/** @param {string} role @param {string} place */
const card = (role, place) =>
  h(
    "div",
    { class: `card name ${role}` },
    h("span", { class: "muted" }, role),
    h("strong", {}, place),
  );
/** @param {Round} round */
const endpoints = ({ start, goal }) =>
  h("div", { class: "endpoints" }, card("start", start), card("goal", goal));

/** @param {View} view @param {Round} round */
function board({ mode, targets, artwork, crossings, trail }, round) {
  const go = (/** @type {string} */ to) =>
    targets.includes(to) && act({ type: "Go", to });
  const sail = (/** @type {string} */ to) =>
    h(
      "button",
      { type: "submit", "aria-label": `Sail to ${to}`, click: () => go(to) },
      "Sail to ",
      h("span", { class: "name" }, to),
    );
  const here = trail.at(-1);
  const progress = !here
    ? "You are watching."
    : `${targets.length ? "You are at" : "You reached"} ${capital(here)}.`;
  return [
    h(
      "div",
      { class: "banner" },
      picture(artwork),
      h(
        "div",
        {},
        h("h1", {}, `${capital(round.start)} to ${capital(round.goal)}`),
        h(
          "span",
          { class: "muted name" },
          `${round.category} · ${round.difficulty} · ${mode}`,
        ),
      ),
    ),
    here && drawChart({ crossings, trail, targets, goal: round.goal }, go),
    h(
      "p",
      { class: "choices" },
      h("strong", {}, progress),
      targets.map(sail),
      !here &&
        mode === "lobby" &&
        h("button", { click: () => act({ type: "Join" }) }, "Join"),
    ),
  ];
}

function lobby() {
  return [
    h(
      "div",
      { class: "gallery" },
      CATEGORIES.map((category) => picture(`route-${category}.svg`)),
    ),
    h("h1", {}, "Island race"),
    h(
      "p",
      { class: "muted" },
      "Sail from the start to the goal. The chart shows only what you have found.",
    ),
  ];
}

/** @param {View} view */
function standings({ racers }) {
  const time = (/** @type {string} */ actor) =>
    racers[actor].finished_after_ms ?? Number.MAX_SAFE_INTEGER;
  const rows = Object.entries(racers)
    .sort(([one], [other]) => time(one) - time(other))
    .map(([actor, { place, moves, finished_after_ms }]) =>
      h(
        "tr",
        {},
        h("td", {}, actor),
        h("td", { class: "name" }, place),
        h("td", {}, moves),
        h(
          "td",
          {},
          finished_after_ms !== null &&
            `${(finished_after_ms / 1000).toFixed(1)} s`,
        ),
      ),
    );
  const titles = ["Racer", "At", "Crossings", "Time"].map((title) =>
    h("th", {}, title),
  );
  return (
    rows.length > 0 &&
    h(
      "div",
      { class: "card scroll" },
      h("table", {}, h("tr", {}, titles), rows),
    )
  );
}
