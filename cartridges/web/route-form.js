// Chooses and starts a race. It is built once, so that a rival's move never resets a choice.

import { fill, h } from "./dom.js";
import { announce } from "./seat.js";

export const CATEGORIES = ["harbours", "peaks", "ruins"];
const DIFFICULTIES = ["easy", "normal", "hard"];

/** @param {string} id @param {string[]} values */
const choice = (id, values) =>
  h(
    "select",
    { id },
    h("option", { value: "" }, "Any"),
    values.map((value) =>
      h("option", { value }, value[0].toUpperCase() + value.slice(1)),
    ),
  );

/** @param {HTMLElement} element @param {import("./client.js").Room<any>} room @param {(command: object) => Promise<unknown>} act */
export function raceForm(element, room, act) {
  const [category, difficulty] = [
    choice("category", CATEGORIES),
    choice("difficulty", DIFFICULTIES),
  ];
  let starting = false;

  /** @param {string} mode */
  async function start(mode) {
    if (mode === "daily") return act({ type: "Start", mode });
    const round = await room.lookup("next_round", {
      category: category.value || undefined,
      difficulty: difficulty.value || undefined,
    });
    return round
      ? act({ type: "Start", mode, round: round.id })
      : announce("No round has that category and difficulty.");
  }
  /** @param {Event} event */
  async function submit(event) {
    event.preventDefault();
    if (starting) return;
    starting = true;
    const { value } = /** @type {HTMLButtonElement} */ (
      /** @type {SubmitEvent} */ (event).submitter
    );
    await start(value).catch((error) =>
      announce(`No round could be chosen: ${error.message}`),
    );
    starting = false;
  }

  const [solo, lobby, daily] = ["Solo", "Lobby", "Daily"].map((label) =>
    h("button", { type: "submit", value: label.toLowerCase() }, label),
  );
  const join = h(
    "button",
    { type: "button", click: () => act({ type: "Join" }) },
    "Join",
  );
  const heading = h("h2");
  fill(
    element,
    heading,
    h(
      "form",
      { submit },
      h("label", {}, "Category", category),
      h("label", {}, "Difficulty", difficulty),
      solo,
      lobby,
      daily,
      join,
    ),
    h(
      "p",
      { class: "muted" },
      "Lobby races all who have joined; the first to join starts it. Daily is the same round for everyone.",
    ),
  );
  return {
    /** @param {import("./route.js").View} view */
    follow({ mode, round, racers, trail }) {
      const all = Object.values(racers);
      element.hidden =
        round !== null &&
        all.every(({ finished_after_ms }) => finished_after_ms === null);
      fill(heading, round ? "Next race" : "Choose a race");
      solo.disabled = daily.disabled = all.length > 1;
      // A lobby under way is joined from the board.
      join.hidden = trail.length > 0 || mode === "lobby";
    },
  };
}
