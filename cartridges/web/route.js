// The page for `route`. The introduction is a function of the server's time, so
// a reload never restarts it.

import { fill, h } from "./dom.js";
import { drawChart } from "./route-chart.js";
import { CATEGORIES, capitalise, createRaceForm } from "./route-form.js";
import { byId, joinRoom, keepingFocus } from "./seat.js";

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
 * @property {string | null} place
 * @property {number} moves
 * @property {number | null} finished_after_ms
 */

/**
 * @typedef {object} View
 * @property {string | null} mode
 * @property {Round | null} round
 * @property {string | null} artwork
 * @property {string | null} started_at
 * @property {string[]} targets
 * @property {Record<string, string[]>} crossings
 * @property {string[]} trail
 * @property {Record<string, Racer>} racers
 */

/**
 * A step of the introduction, in milliseconds.
 * @typedef {{beforeStart: number, length: number}} Phase
 */

const CARDS_APPEAR = { beforeStart: 3800, length: 600 };
const CROSS_FADE = { beforeStart: 450, length: 450 };
const CARDS_SPREAD = {
  beforeStart: 2000,
  length: 2000 - CROSS_FADE.beforeStart,
};

let startsAt = 0;

const { room, act } = joinRoom({ view: draw });
const raceForm = createRaceForm(byId("next"), room, act);

/** @param {View} view */
function draw(view) {
  drawBoard(view);
  fill(byId("standings"), standings(view));
  raceForm.update(view);

  const previousStart = startsAt;
  startsAt = view.started_at ? Date.parse(view.started_at) : 0;
  if (view.round && startsAt !== previousStart) {
    drawIntroduction(view, view.round);
    animateIntroduction();
  }
}

/** @param {string | null} artwork */
function picture(artwork) {
  return h("img", { class: "artwork", src: artwork ?? undefined, alt: "" });
}

// ---- The introduction ----

/**
 * @param {View} view
 * @param {Round} round
 */
function drawIntroduction({ artwork }, { category, difficulty, start, goal }) {
  const heading = h("h1", { class: "name" }, `${category} · ${difficulty}`);
  const cards = [endpointCard("start", start), endpointCard("goal", goal)];
  fill(
    byId("introduction"),
    picture(artwork),
    heading,
    h("div", { class: "endpoints" }, cards),
  );
}

/**
 * @param {string} role
 * @param {string} place
 */
function endpointCard(role, place) {
  return h(
    "div",
    { class: `card name ${role}` },
    h("span", { class: "muted" }, role),
    h("strong", {}, place),
  );
}

function animateIntroduction() {
  const timeLeft = startsAt - room.now();
  const introduction = byId("introduction");
  introduction.hidden = timeLeft <= 0;
  byId("play").inert = timeLeft > 0;

  const { style } = introduction;
  style.setProperty("--cards", progressOf(CARDS_APPEAR, timeLeft));
  style.setProperty("--spread", progressOf(CARDS_SPREAD, timeLeft));
  style.setProperty("--fade", progressOf(CROSS_FADE, timeLeft));
  if (timeLeft > 0) requestAnimationFrame(animateIntroduction);
}

/**
 * From "0" to "1".
 * @param {Phase} phase
 * @param {number} timeLeft
 */
function progressOf({ beforeStart, length }, timeLeft) {
  const share = (beforeStart - timeLeft) / length;
  return String(Math.min(1, Math.max(0, share)));
}

// ---- The board ----

/** @param {View} view */
function drawBoard(view) {
  const board = byId("board");
  const choiceHadFocus = document.activeElement?.closest("#board .choices");
  keepingFocus(() => {
    fill(board, view.round ? race(view, view.round) : lobby());
  });

  // The button that was pressed is gone with the place that it left.
  if (choiceHadFocus && document.activeElement === document.body) {
    board.querySelector("button")?.focus();
  }
  centreChart();
}

/** A narrow screen shows only part of the chart. */
function centreChart() {
  const chart = document.querySelector(".chart");
  const here = document.querySelector(".place.here");
  if (!chart || !here) return;

  const offset =
    here.getBoundingClientRect().x - chart.getBoundingClientRect().x;
  chart.scrollLeft += offset - chart.clientWidth / 3;
}

function lobby() {
  const pictures = CATEGORIES.map((category) =>
    picture(`route-${category}.svg`),
  );
  const help =
    "Sail from the start to the goal. The chart shows only what you have found.";
  return [
    h("div", { class: "gallery" }, pictures),
    h("h1", {}, "Island race"),
    h("p", { class: "muted" }, help),
  ];
}

/**
 * @param {View} view
 * @param {Round} round
 */
function race(view, round) {
  const { crossings, trail, targets } = view;
  const explored = { crossings, trail, targets, goal: round.goal };

  /** @param {string} place */
  function pick(place) {
    if (targets.includes(place)) sailTo(place);
  }

  const isRacing = trail.length > 0;
  return [
    banner(view, round),
    isRacing && drawChart(explored, pick),
    choices(view),
  ];
}

/**
 * @param {View} view
 * @param {Round} round
 */
function banner({ artwork, mode }, { category, difficulty, start, goal }) {
  const title = h("h1", {}, `${capitalise(start)} to ${capitalise(goal)}`);
  const subtitle = h(
    "span",
    { class: "muted name" },
    `${category} · ${difficulty} · ${mode}`,
  );
  const caption = h("div", {}, title, subtitle);
  return h("div", { class: "banner" }, picture(artwork), caption);
}

/** @param {View} view */
function choices(view) {
  const mayJoin = view.trail.length === 0 && view.mode === "lobby";
  return h(
    "p",
    { class: "choices" },
    h("strong", {}, whereabouts(view)),
    view.targets.map(sailButton),
    mayJoin && h("button", { click: () => act({ type: "Join" }) }, "Join"),
  );
}

/** @param {View} view */
function whereabouts({ trail, targets }) {
  const here = trail.at(-1);
  if (!here) return "You are watching.";
  if (targets.length === 0) return `You reached ${capitalise(here)}.`;
  return `You are at ${capitalise(here)}.`;
}

/** @param {string} place */
function sailButton(place) {
  const attributes = {
    type: "submit",
    "aria-label": `Sail to ${place}`,
    click: () => sailTo(place),
  };
  const name = h("span", { class: "name" }, place);
  return h("button", attributes, "Sail to ", name);
}

/** @param {string} place */
function sailTo(place) {
  act({ type: "Go", to: place });
}

// ---- The standings ----

/** @param {View} view */
function standings(view) {
  const racers = Object.entries(view.racers);
  if (racers.length === 0) return null;
  racers.sort(([, one], [, other]) => finishTime(one) - finishTime(other));

  const titles = ["Racer", "At", "Crossings", "Time"];
  const headings = titles.map((title) => h("th", {}, title));
  const rows = racers.map(([actor, racer]) => racerRow(actor, racer));
  const table = h("table", {}, h("tr", {}, headings), rows);
  return h("div", { class: "card scroll" }, table);
}

/**
 * Those who have not finished come last.
 * @param {Racer} racer
 */
function finishTime(racer) {
  return racer.finished_after_ms ?? Number.MAX_SAFE_INTEGER;
}

/**
 * @param {string} actor
 * @param {Racer} racer
 */
function racerRow(actor, { place, moves, finished_after_ms }) {
  const hasFinished = finished_after_ms !== null;
  const time = hasFinished ? `${(finished_after_ms / 1000).toFixed(1)} s` : "";
  return h(
    "tr",
    {},
    h("td", {}, actor),
    h("td", { class: "name" }, place),
    h("td", {}, moves),
    h("td", {}, time),
  );
}
