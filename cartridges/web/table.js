// The page for `tabletop`.

import { fill, h } from "./dom.js";
import { announce, byId, joinRoom, keepingFocus } from "./seat.js";
import { drawMap } from "./table-map.js";
import { createNotes } from "./table-notes.js";
import { createTimeline } from "./table-timeline.js";

/** @import { Cell, Creature } from "./table-map.js" */

/** @typedef {{by: string, text: string | null}} Said */
/** @typedef {{faces: number[], bonus: number}} Roll */
/** @typedef {{by: string, purpose: string, roll: Roll}} Rolled */
/** @typedef {{said: Said} | {rolled: Rolled}} LogLine */

/**
 * @typedef {object} View
 * @property {{actor: string, gm: boolean}} you
 * @property {Record<string, Creature>} creatures
 * @property {LogLine[]} log
 * @property {{order: string[], active: string | null, round: number}} turns
 * @property {{rows: string[]} | null} map
 * @property {Record<string, string>} [notes]
 */

/** @type {Record<string, {x: number, y: number}>} */
const ARROW_STEPS = {
  ArrowLeft: { x: -1, y: 0 },
  ArrowRight: { x: 1, y: 0 },
  ArrowUp: { x: 0, y: -1 },
  ArrowDown: { x: 0, y: 1 },
};

/** @type {View} */
let view;
/**
 * The creature that acts.
 * @type {string | undefined}
 */
let chosen;
/** Whether a GM's click on the map changes a wall. */
let isBuilding = false;
/**
 * The GM's ticks for the next fight.
 * @type {Map<string, boolean>}
 */
const fightTicks = new Map();

const { room, act } = joinRoom({ view: showView, notice: showNotice });
const timeline = createTimeline(byId("timeline"), (message) =>
  room.tell(message),
);
const notes = createNotes(byId("notes"), act);
fill(byId("chat"), chatForm());
document.addEventListener("keydown", moveByArrowKey);

/**
 * @param {View} latest
 * @param {string} at
 */
function showView(latest, at) {
  view = latest;
  if (view.you.gm) timeline.update(at);
  if (view.notes) notes.update(view.notes);
  draw();
}

/** @param {any} notice */
function showNotice(notice) {
  if (notice.type !== "sight") {
    timeline.showNotice(notice);
  } else if (view?.you.gm) {
    announce(`For ${notice.actor ?? "the party"}: ${notice.message}`);
  } else {
    announce(notice.message);
  }
}

function draw() {
  const creatures = Object.entries(view.creatures);
  if (!creatures.some(([id]) => id === chosen)) {
    chosen = Object.keys(view.creatures).find(mayControl);
  }
  if (view.map === null) isBuilding = false;

  keepingFocus(() => {
    fill(byId("map"), drawMap(view.map?.rows, creatures, chosen, pickCell));
    fill(byId("actions"), actions());
    fill(byId("creatures"), creatureList());
  });

  const log = byId("log");
  fill(log, view.log.map(logItem));
  log.scrollTop = log.scrollHeight;
}

/** @param {string} id */
function mayControl(id) {
  return view.you.gm || view.creatures[id].player === view.you.actor;
}

/** @param {string} id */
function joinsNextFight(id) {
  const { health, hidden } = view.creatures[id];
  if (health === "dead") return false;
  return fightTicks.get(id) ?? !hidden;
}

/**
 * @param {string} text
 * @param {() => unknown} click
 * @param {string} [label]
 */
function button(text, click, label = text) {
  return h("button", { click, "aria-label": label }, text);
}

// ---- Moving and building ----

/** @param {Cell} cell */
function pickCell(cell) {
  if (isBuilding) {
    const isWall = view.map?.rows[cell.y][cell.x] === "#";
    act({ type: "SetWall", cell, wall: !isWall });
  } else if (chosen) {
    act({ type: "Move", creature: chosen, to: cell });
  }
}

/** @param {KeyboardEvent} event */
function moveByArrowKey(event) {
  if (!chosen || !Object.hasOwn(ARROW_STEPS, event.key)) return;
  const inputsWithArrows = "input:not([type=checkbox]), textarea";
  if (document.activeElement?.matches(inputsWithArrows)) return;
  event.preventDefault();

  const { cell } = view.creatures[chosen];
  const step = ARROW_STEPS[event.key];
  const x = Math.max(0, cell.x + step.x);
  const y = Math.max(0, cell.y + step.y);
  act({ type: "Move", creature: chosen, to: { x, y } });
}

// ---- Actions ----

function actions() {
  const help = isBuilding
    ? "Click a square to build or clear a wall."
    : "Move with a click or the arrow keys.";
  const isFighting = view.turns.round > 0;

  const buttons = [button("Roll d20", rollCheck)];
  if (isFighting) {
    buttons.push(button("End turn", () => act({ type: "EndTurn" })));
  }
  if (view.you.gm) {
    if (isFighting) {
      buttons.push(button("End fight", () => act({ type: "EndFight" })));
    } else {
      buttons.push(button("Start fight", startFight));
    }
    if (view.map) buttons.push(wallsButton());
  }

  return [
    h("h2", {}, turnTitle()),
    h("p", { class: "muted" }, help),
    ...buttons,
  ];
}

function turnTitle() {
  const { active, round } = view.turns;
  if (!round) return "Exploring";
  if (!active) return `Round ${round}`;
  return `Round ${round}: ${view.creatures[active].name}`;
}

function rollCheck() {
  act({ type: "Roll", purpose: "a check", dice: { count: 1, sides: 20 } });
}

function startFight() {
  const creatures = Object.keys(view.creatures).filter(joinsNextFight);
  act({ type: "StartFight", creatures });
}

function wallsButton() {
  const toggle = button("Walls", () => {
    isBuilding = !isBuilding;
    draw();
  });
  toggle.setAttribute("aria-pressed", String(isBuilding));
  return toggle;
}

// ---- Creatures ----

function creatureList() {
  const ids = Object.keys(view.creatures);
  ids.sort((one, other) => turnRank(one) - turnRank(other));
  return h("ul", {}, ids.map(creatureItem));
}

/**
 * Those who are not in the fight come last.
 * @param {string} id
 */
function turnRank(id) {
  const { order } = view.turns;
  return order.includes(id) ? order.indexOf(id) : order.length;
}

/** @param {string} id */
function creatureItem(id) {
  const { name } = view.creatures[id];
  const picksFighters = view.you.gm && !view.turns.round;
  return h(
    "li",
    { "aria-label": name, "aria-current": id === chosen && "true" },
    picksFighters && fightCheckbox(id),
    creatureSummary(id),
    creatureButtons(id),
  );
}

/** @param {string} id */
function fightCheckbox(id) {
  const { name, health } = view.creatures[id];
  return h("input", {
    type: "checkbox",
    checked: joinsNextFight(id),
    disabled: health === "dead",
    change: () => fightTicks.set(id, !joinsNextFight(id)),
    "aria-label": `${name} fights`,
    title: "Joins the next fight",
  });
}

/** @param {string} id */
function creatureSummary(id) {
  const { name, side, sheet, health, conditions } = view.creatures[id];
  const showsHitPoints = sheet && health !== "dead";
  const healthText = showsHitPoints ? `${sheet.hp}/${sheet.max_hp}` : health;
  return h(
    "span",
    {},
    h("strong", {}, name),
    " ",
    h("span", { class: "muted" }, [healthText, ...conditions].join(", ")),
    id === view.turns.active && h("span", { class: "badge warn" }, "turn"),
    sheet && h("progress", { class: side, value: sheet.hp, max: sheet.max_hp }),
  );
}

/** @param {string} id */
function creatureButtons(id) {
  const { name, side, health, hidden } = view.creatures[id];
  const isEnemy = chosen && side !== view.creatures[chosen].side;

  const buttons = [];
  if (id !== chosen && mayControl(id)) {
    buttons.push(button("Play", () => choose(id), `Play ${name}`));
  }
  if (view.you.gm && hidden) {
    buttons.push(button("Reveal", () => reveal(id), `Reveal ${name}`));
  }
  if (isEnemy && health !== "dead" && !hidden) {
    buttons.push(button("Attack", () => attack(id), `Attack ${name}`));
  }
  return buttons;
}

/** @param {string} id */
function choose(id) {
  chosen = id;
  draw();
}

/** @param {string} id */
function reveal(id) {
  act({ type: "SetHidden", creature: id, hidden: false });
}

/** @param {string} target */
function attack(target) {
  const damage = { count: 1, sides: 8, bonus: 3 };
  act({ type: "Attack", by: chosen, target, bonus: 5, damage });
}

// ---- Chat and dice ----

/** @param {LogLine} line */
function logItem(line) {
  if ("said" in line) {
    const { by, text } = line.said;
    return h("li", {}, h("strong", {}, by), ` ${text ?? "(erased)"}`);
  }

  const { by, purpose, roll } = line.rolled;
  const total = roll.faces.reduce((sum, face) => sum + face, roll.bonus);
  return h("li", { class: "muted" }, `${by} rolls ${total} for ${purpose}`);
}

function chatForm() {
  const input = h("input", {
    "aria-label": "Message",
    placeholder: "Say something",
    maxlength: 2000,
    required: true,
  });

  /** @param {Event} event */
  function submit(event) {
    event.preventDefault();
    act({ type: "Say", text: input.value });
    input.value = "";
  }

  return h("form", { submit }, input, h("button", { type: "submit" }, "Say"));
}
