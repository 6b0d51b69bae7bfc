// Commands, deeds and rolls, in the game's own words.

import { count } from "./controls.js";
import { personName, stepsBetween, valueAt } from "./table-state.js";

/** @import { Cell, Creature, Deed, Dice, Rolled, View } from "./table-state.js" */

const LONGEST_QUOTE = 40;

/** @param {Cell} cell */
export function squareName({ x, y }) {
  return `${x},${y}`;
}

/** @param {Dice} dice */
function diceName({ count, sides, bonus }) {
  const sign = bonus > 0 ? "+" : "";
  return `${count > 1 ? count : ""}d${sides}${bonus ? sign + bonus : ""}`;
}

/** What `parseDice` takes, as an input's `pattern`. */
export const DICE_PATTERN = String.raw`\s*(\d*)\s*[dD]\s*(\d+)\s*(?:([+\-])\s*(\d+))?\s*`;

/**
 * @param {string} text Such as `2d6+1`.
 * @returns {Dice | undefined}
 */
export function parseDice(text) {
  const found = new RegExp(`^${DICE_PATTERN}$`).exec(text);
  if (!found) return undefined;
  const [, number, sides, sign = "", bonus = "0"] = found;
  return {
    count: Number(number || 1),
    sides: Number(sides),
    bonus: Number(sign + bonus),
  };
}

/** @param {string} text */
export function quote(text) {
  const characters = [...text];
  const cut = characters.length > LONGEST_QUOTE ? "…" : "";
  return `“${characters.slice(0, LONGEST_QUOTE).join("")}${cut}”`;
}

/**
 * @param {any} command
 * @param {View | undefined} view None if the room has refused the connection.
 * @returns {string}
 */
export function describeCommand(command, view) {
  /** @param {string} id */
  const name = (id) => valueAt(view?.creatures, id)?.name ?? id;
  const { type, creature, by, target, cell } = command;

  /** @type {Record<string, () => string>} */
  const words = {
    AddCondition: () => `make ${name(target)} ${command.condition}`,
    AddCreature: () => `add ${command.name}`,
    AddDoor: () => `put a door at ${squareName(cell)}`,
    Attack: () => `${name(by)} attacks ${name(target)}`,
    Blast: () => `${name(by)} casts a blast`,
    Dismiss: () =>
      `dismiss ${view ? personName(command.player, view) : "a player"}`,
    DrawMap: () => "start a new map",
    EndFight: () => "end the fight",
    EndTurn: () => "end the turn",
    Finish: () => `${name(by)} tries to finish ${name(target)}`,
    GiveItem: () => `give ${name(creature)} ${command.count} × ${command.item}`,
    Heal: () => `heal ${name(target)}`,
    Move: () => {
      // A wall may end a player's walk sooner.
      const isSure =
        view?.you.gm || !view || isNear(view, creature, command.to);
      return `move ${name(creature)} ${isSure ? "to" : "towards"} ${squareName(command.to)}`;
    },
    OpenDoor: () => `${command.open ? "open" : "close"} the door`,
    RemoveCondition: () => `${name(target)} is no longer ${command.condition}`,
    RemoveCreature: () => `remove ${name(creature)}`,
    Roll: () => `roll ${diceName(command.dice)}`,
    SaveNote: () => `save the note ${quote(command.title)}`,
    Say: () => `say ${quote(command.text)}`,
    SetDaylight: () =>
      command.daylight ? "let daylight in" : "let night fall",
    SetHidden: () => `${command.hidden ? "hide" : "reveal"} ${name(creature)}`,
    SetLight: () => `${command.radius ? "put up" : "take down"} a light`,
    SetName: () => `call you ${command.name}`,
    SetNote: () => `remove the note ${quote(command.title)}`,
    SetPlayer: () => `say who plays ${name(creature)}`,
    SetSenses: () => `set the senses of ${name(creature)}`,
    SetTitle: () => `call the campaign ${quote(command.title)}`,
    SetWall: () => `${command.wall ? "build" : "clear"} a wall`,
    SetWalls: () =>
      `${command.wall ? "build" : "clear"} ${count(command.cells.length, "square")}`,
    StartFight: () => "start the fight",
  };
  return valueAt(words, type)?.() ?? "an earlier action";
}

/** @type {(view: View, id: string, to: Cell) => boolean} */
function isNear(view, id, to) {
  return stepsBetween(valueAt(view.creatures, id)?.cell ?? to, to) <= 1;
}

/** @param {Deed} deed */
export function describeDeed({ kind, by, targets }) {
  const doer = by ?? "Something";
  const [{ name, amount }] = targets;
  const names = new Intl.ListFormat("en-GB").format(
    targets.map((one) => one.name),
  );
  const words = {
    attack:
      amount === null
        ? `${doer} misses ${name}.`
        : `${doer} hits ${name} for ${amount}.`,
    blast: `${doer} blasts ${names} for ${amount}.`,
    finish: `${doer} finishes ${name} off.`,
    heal: by
      ? `${by} heals ${name} for ${amount}.`
      : `${name} is healed for ${amount}.`,
  };
  const deaths = targets
    .filter(({ dies }) => dies)
    .map((one) => `${one.name} dies.`);
  return [words[kind], ...deaths].join(" ");
}

/** @param {Rolled} rolled */
export function totalOf({ roll }) {
  return roll.faces.reduce((sum, face) => sum + face, roll.bonus);
}

/** @param {Rolled} rolled */
export function diceOf({ roll: { faces, sides, bonus } }) {
  return diceName({ count: faces.length, sides, bonus });
}

/**
 * @param {Rolled} rolled
 * @param {View} view
 */
export function describeRoll(rolled, view) {
  const [, fighter] = /^initiative of (.*)$/.exec(rolled.purpose) ?? [];
  const name = valueAt(view.creatures, fighter)?.name;
  if (name) return `${name} rolls ${totalOf(rolled)} for initiative.`;

  const who = personName(rolled.by, view);
  return `${who} rolls ${totalOf(rolled)} on ${diceOf(rolled)} for ${rolled.purpose}.`;
}

/** @param {Creature} creature */
export function describeItems({ sheet }) {
  const items = Object.entries(sheet?.inventory ?? {});
  return (
    items.map(([item, held]) => `${held} × ${item}`).join(", ") || "nothing"
  );
}
