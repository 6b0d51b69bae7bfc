// Choosing a race, and finding a room for it.

import { capitalise, choice } from "./controls.js";
import { h } from "./dom.js";
import { announce } from "./outcomes.js";
import { addressOf, explain, lobbyOf, memory } from "./seat.js";

/** @typedef {{mode: string, category?: string, difficulty?: string}} RaceChoice */

export const CATEGORIES = ["harbours", "peaks", "ruins"];
const DIFFICULTIES = ["easy", "normal", "hard"];

export const lobby = lobbyOf("route");

/** The fields of a form that chooses a round. They start as they were last sent. */
export function roundFields() {
  const chosen = memory.get("difficulty") ?? "normal";
  const levels = DIFFICULTIES.map((value) => {
    const input = h("input", {
      type: "radio",
      name: "difficulty",
      value,
      checked: value === chosen,
    });
    return h("label", {}, input, capitalise(value));
  });
  const categories = [
    ["", "Any"],
    ...CATEGORIES.map((value) => [value, capitalise(value)]),
  ];
  return [
    h("fieldset", {}, h("legend", {}, "Difficulty"), levels),
    choice("Category", "category", categories, {
      value: memory.get("category") ?? "",
    }),
  ];
}

/** @param {RaceChoice} chosen */
export function rememberChoice({ mode, category = "", difficulty = "normal" }) {
  if (mode === "daily") return;
  memory.set("category", category);
  memory.set("difficulty", difficulty);
}

/**
 * The room in which someone races alone. It is used again, since they may create
 * only so many a day.
 */
export const ownRoom = {
  /** @param {string} actor */
  get: (actor) => memory.get(`own-room:${actor}`),
  /** @type {(actor: string, room: string) => void} */
  set: (actor, room) => memory.set(`own-room:${actor}`, room),
};

/**
 * Goes to their own room, whose page then starts the race.
 * @param {string} actor
 * @param {RaceChoice} chosen
 */
export async function raceAlone(actor, chosen) {
  const room = ownRoom.get(actor) || (await lobby.create({ type: "Open" }));
  ownRoom.set(actor, room);
  location.hash = addressOf({ room, ...chosen });
}

/**
 * @param {string} what What did not happen, if it fails.
 * @param {() => Promise<unknown>} action
 */
export async function attempt(what, action) {
  try {
    await action();
  } catch (error) {
    announce(`${what} ${explain(error)}`);
  }
}
