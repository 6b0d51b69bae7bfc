// Above and below the map: whose turn it is, and what the acting creature can
// do now.

import { button, once } from "./controls.js";
import { h } from "./dom.js";
import { announce } from "./outcomes.js";
import { link, memory } from "./seat.js";
import { MOST } from "./table-limits.js";
import { cellOf, toggleDoor } from "./table-moves.js";
import {
  creatureOf,
  isWall,
  stepsBetween,
  table,
  useTool,
} from "./table-state.js";
import { parseDice, squareName } from "./table-words.js";

/** @import { Cell } from "./table-state.js" */

const USUAL_DICE = {
  bonus: "5",
  damage: "1d8+3",
  healing: "2d4+2",
  blast: "3d6",
  radius: "1",
};

/**
 * The creatures that the GM has ticked or unticked for the next fight.
 * @type {Map<string, boolean>}
 */
export const fightTicks = new Map();

function diceKey() {
  return `dice:${link.get("room")}:${table.acting}`;
}

/**
 * The rules let a command name its dice, so each browser keeps its own for each
 * creature.
 * @returns {typeof USUAL_DICE}
 */
export function diceOfActing() {
  return { ...USUAL_DICE, ...JSON.parse(memory.get(diceKey()) ?? "{}") };
}

/**
 * @param {keyof typeof USUAL_DICE} name
 * @param {string} value
 */
export function chooseDice(name, value) {
  memory.set(diceKey(), JSON.stringify({ ...diceOfActing(), [name]: value }));
}

/**
 * @param {"damage" | "healing" | "blast"} kind
 * @param {(dice: object) => object} command
 */
function actWith(kind, command) {
  const dice = parseDice(diceOfActing()[kind]);
  if (dice) return table.act(command(dice));
  return announce(`Write the ${kind} dice like 2d6+1.`);
}

/** @param {string} target */
export function attack(target) {
  const bonus = Math.trunc(Number(diceOfActing().bonus));
  return actWith("damage", (damage) => ({
    type: "Attack",
    by: table.acting,
    target,
    bonus,
    damage,
  }));
}

/** @param {string} target */
export function heal(target) {
  return actWith("healing", (dice) => ({
    type: "Heal",
    by: table.acting,
    target,
    dice,
  }));
}

/** @param {string | undefined} id */
export function isFoe(id) {
  const acting = creatureOf(table.acting);
  const other = creatureOf(id);
  return Boolean(
    acting && other && other.side !== acting.side && other.health !== "dead",
  );
}

/** @param {string} id */
export function joinsNextFight(id) {
  const { health, hidden } = table.view.creatures[id];
  return health !== "dead" && (fightTicks.get(id) ?? !hidden);
}

export function turnStrip() {
  const { order, active, round } = table.view.turns;
  const name = creatureOf(active)?.name;
  const title = round
    ? [`Round ${round}`, name].filter(Boolean).join(": ")
    : "Exploring";
  const fighters = order.map((id) => {
    const { name, side } = table.view.creatures[id];
    return h(
      "li",
      { key: id, class: side, "aria-current": id === active && "true" },
      name,
    );
  });
  return [
    h("p", { id: "turn", role: "status" }, title),
    fighters.length > 0 &&
      h("ol", { "aria-label": "The order of turns" }, fighters),
  ];
}

export function actionBar() {
  const { tool } = table;
  const buttons = tool
    ? [h("strong", {}, tool.name), button("Done", () => useTool(undefined))]
    : [...creatureButtons(), ...fightButtons()];
  return [
    h("div", { class: "row" }, buttons),
    h("p", { id: "help", class: "muted" }, helpText()),
  ];
}

function helpText() {
  const { tool, view } = table;
  if (tool) return `${tool.help} With keys: the arrows, then Enter.`;
  if (view.you.gm && !view.map) return "Start with a map, under Build.";
  if (table.acting) {
    return "Drag a token, tap a square, or use the arrow keys. Tap another creature to select it.";
  }
  if (view.you.gm) {
    return "Draw walls under Build, and add creatures under Creatures.";
  }
  return "You have no living creature. The GM can give you one.";
}

function creatureButtons() {
  const { acting, selected } = table;
  const creature = creatureOf(acting);
  if (!acting || !creature) return [];

  const doors = table.view.map?.doors ?? [];
  const nearDoors = doors.filter(
    (door) => stepsBetween(door, cellOf(acting)) === 1,
  );
  const target = selected !== undefined && isFoe(selected) && selected;
  return [
    h("span", { id: "acting" }, "Acting: ", h("strong", {}, creature.name)),
    target &&
      button(`Attack ${creatureOf(target)?.name}`, () => attack(target), {
        class: "primary",
      }),
    ...nearDoors.map(doorButton),
    button("Blast…", aimBlast),
  ];
}

/** @param {Cell} cell */
function doorButton(cell) {
  const label = isWall(cell) ? "Open the door" : "Close the door";
  return button(label, () => toggleDoor(cell), { key: squareName(cell) });
}

function aimBlast() {
  const by = table.acting;
  const typed = Math.trunc(Number(diceOfActing().radius));
  const radius = Math.min(MOST.blastRadius, Math.abs(typed));
  useTool({
    name: "Blast",
    help: "Tap the square where it bursts.",
    shape: "square",
    radius,
    apply([centre]) {
      useTool(undefined);
      actWith("blast", (damage) => ({
        type: "Blast",
        by,
        centre,
        radius,
        damage,
      }));
    },
  });
}

function fightButtons() {
  const { turns, you, creatures } = table.view;
  /** @param {object} command */
  const send = (command) => () => once("fight", () => table.act(command));

  if (turns.round === 0) {
    const fighters = Object.keys(creatures).filter(joinsNextFight);
    const start = send({ type: "StartFight", creatures: fighters });
    return [
      you.gm &&
        fighters.length > 0 &&
        button("Start fight", start, { class: "last" }),
    ];
  }

  const isOwnTurn = you.gm || creatureOf(turns.active)?.player === you.actor;
  // It stays on others' turns, and so keeps the focus.
  const endTurn = isOwnTurn
    ? send({ type: "EndTurn" })
    : () => announce("It is not your turn.");
  return [
    button("End turn", endTurn, { class: isOwnTurn ? "last primary" : "last" }),
    you.gm && button("End fight", send({ type: "EndFight" })),
  ];
}
