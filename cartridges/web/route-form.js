// Chooses and starts a race. It is built once, so that a rival's move never
// resets a choice.

import { fill, h } from "./dom.js";
import { announce } from "./seat.js";

/** @import { Room } from "./client.js" */
/** @import { View } from "./route.js" */
/** @import { Act } from "./seat.js" */

export const CATEGORIES = ["harbours", "peaks", "ruins"];
const DIFFICULTIES = ["easy", "normal", "hard"];

/** @param {string} word */
export function capitalise(word) {
  return word[0].toUpperCase() + word.slice(1);
}

/**
 * @param {string} id
 * @param {string[]} values
 */
function dropDown(id, values) {
  const options = values.map((value) =>
    h("option", { value }, capitalise(value)),
  );
  return h("select", { id }, h("option", { value: "" }, "Any"), options);
}

/** @param {string} mode */
function modeButton(mode) {
  return h("button", { type: "submit", value: mode }, capitalise(mode));
}

/**
 * @param {HTMLElement} element
 * @param {Room<any>} room
 * @param {Act} act
 */
export function createRaceForm(element, room, act) {
  let isStarting = false;

  const heading = h("h2");
  const category = dropDown("category", CATEGORIES);
  const difficulty = dropDown("difficulty", DIFFICULTIES);
  const solo = modeButton("solo");
  const lobby = modeButton("lobby");
  const daily = modeButton("daily");
  const join = h(
    "button",
    { type: "button", click: () => act({ type: "Join" }) },
    "Join",
  );
  const form = h(
    "form",
    { submit },
    h("label", {}, "Category", category),
    h("label", {}, "Difficulty", difficulty),
    solo,
    lobby,
    daily,
    join,
  );
  const help =
    "Lobby races all who have joined; the first to join starts it. " +
    "Daily is the same round for everyone.";
  fill(element, heading, form, h("p", { class: "muted" }, help));

  /** @param {string} mode */
  async function start(mode) {
    if (mode === "daily") {
      await act({ type: "Start", mode });
      return;
    }

    const round = await room.lookup("next_round", {
      category: category.value || undefined,
      difficulty: difficulty.value || undefined,
    });
    if (round) await act({ type: "Start", mode, round: round.id });
    else announce("No round has that category and difficulty.");
  }

  /** @param {Event} event */
  async function submit(event) {
    event.preventDefault();
    if (isStarting) return;
    const { submitter } = /** @type {SubmitEvent} */ (event);
    const mode = /** @type {HTMLButtonElement} */ (submitter).value;

    isStarting = true;
    try {
      await start(mode);
    } catch (error) {
      const { message } = /** @type {Error} */ (error);
      announce(`No round could be chosen: ${message}`);
    }
    isStarting = false;
  }

  /** @param {View} view */
  function update(view) {
    const racers = Object.values(view.racers);
    const noneFinished = racers.every(
      (racer) => racer.finished_after_ms === null,
    );
    element.hidden = view.round !== null && noneFinished;
    fill(heading, view.round ? "Next race" : "Choose a race");

    const hasRivals = racers.length > 1;
    solo.disabled = hasRivals;
    daily.disabled = hasRivals;
    // A lobby under way is joined from the board.
    join.hidden = view.trail.length > 0 || view.mode === "lobby";
  }

  return { update };
}
