// Drawing a round: its banner, the chart, and the crossings to choose from.

import { button, capitalise, count, once } from "./controls.js";
import { h } from "./dom.js";
import { drawChart } from "./route-chart.js";
import { COUNTDOWN_MS } from "./route-introduction.js";
import { dayName, seconds } from "./route-names.js";

/** @import { Racer, Round, View } from "./route-standings.js" */

/**
 * @param {View} view
 * @param {Round} round
 */
function banner({ mode, artwork, started_at }, round) {
  const { category, difficulty, start, goal } = round;
  const startsAt = started_at ? Date.parse(started_at) : 0;
  const kind =
    mode === "daily"
      ? `the daily of ${dayName(startsAt - COUNTDOWN_MS)}`
      : mode;
  return h(
    "div",
    { key: "banner", class: "banner" },
    h("img", { class: "artwork", src: artwork ?? undefined, alt: "" }),
    h(
      "div",
      {},
      h("h1", {}, `${capitalise(start)} to ${capitalise(goal)}`),
      h(
        "span",
        { class: "muted" },
        `${capitalise(category)} · ${difficulty} · ${kind}`,
      ),
    ),
    h("span", { id: "clock", role: "timer", "aria-label": "Your time" }),
  );
}

/**
 * @param {View} view
 * @param {Round} round
 * @param {Racer | undefined} racer The viewer's.
 * @param {{sailTo: (place: string) => void, giveUp: () => unknown}} actions
 */
export function drawRace(view, round, racer, { sailTo, giveUp }) {
  const { crossings, trail, targets } = view;
  const explored = { crossings, trail, targets, goal: round.goal };
  const ways = targets.map((place) =>
    button(`Sail to ${capitalise(place)}`, () => sailTo(place), {
      // A button for the same place is another crossing now.
      key: `${trail.at(-1)} ${place}`,
      class: "sail primary",
    }),
  );
  const choices = h(
    "div",
    { key: "choices", class: "choices" },
    h("strong", { id: "whereabouts", tabindex: -1 }, whereabouts(view, racer)),
    ways,
    ways.length > 0 && button("Give up", () => once("give up", giveUp)),
  );
  return [
    banner(view, round),
    trail.length > 0 && drawChart(explored, sailTo),
    choices,
  ];
}

/**
 * @param {View} view
 * @param {Racer | undefined} racer The viewer's.
 */
export function whereabouts(view, racer) {
  const here = capitalise(view.trail.at(-1) ?? "");
  if (!racer) return "You are watching.";
  if (!here) return "You are in for the next round.";
  if (racer.gave_up) return `You gave up at ${here}.`;
  if (racer.finished_after_ms === null) return `You are at ${here}.`;
  return `You reached ${here} in ${seconds(racer.finished_after_ms)} and ${count(racer.moves, "crossing")}.`;
}

/** A narrow screen shows only part of the chart. */
export function centreChart() {
  const chart = document.querySelector(".chart");
  const here = document.querySelector(".place.here");
  if (!chart || !here) return;
  const offset =
    here.getBoundingClientRect().x - chart.getBoundingClientRect().x;
  chart.scrollLeft += offset - chart.clientWidth / 8;
}
