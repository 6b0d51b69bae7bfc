// The page for `tabletop`.

import { fill, h } from "./dom.js";
import { announce, keepingFocus, part, sit } from "./seat.js";
import { drawMap } from "./table-map.js";
import { notebook } from "./table-notes.js";
import { timeline } from "./table-timeline.js";

/** @typedef {import("./table-map.js").Creature} Creature */
/**
 * @typedef {{said: {by: string, text: string | null}}
 *   | {rolled: {by: string, purpose: string, roll: {faces: number[], bonus: number}}}} Line
 * @typedef {{you: {actor: string, gm: boolean}, creatures: Record<string, Creature>, log: Line[],
 *   turns: {order: string[], active: string | null, round: number}, map: {rows: string[]} | null,
 *   notes?: Record<string, string>}} View
 */

/** @type {Record<string, number[]>} */
const ARROWS = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

/** @type {View} */ let view;
/** The creature that acts. @type {string | undefined} */ let chosen;
/** Whether a GM's click on the map changes a wall. */ let building = false;
/** The GM's ticks for the next fight. @type {Map<string, boolean>} */ const ticked =
  new Map();

const rewind = timeline(part("timeline"), (message) => room.tell(message));
const { room, act } = sit({
  /** @param {View} latest @param {string} at */
  view(latest, at) {
    view = latest;
    if (view.you.gm) rewind.follow(at);
    if (view.notes) notes.follow(view.notes);
    draw();
  },
  notice(notice) {
    if (notice.type !== "sight") rewind.hear(notice);
    else
      announce(
        view?.you.gm
          ? `For ${notice.actor ?? "the party"}: ${notice.message}`
          : notice.message,
      );
  },
});

const notes = notebook(part("notes"), act);

/** @param {Creature} creature */
const controls = (creature) =>
  view.you.gm || creature.player === view.you.actor;
/** @param {string} label @param {() => unknown} click @param {string} [name] */
const button = (label, click, name = label) =>
  h("button", { click, "aria-label": name }, label);

/** @param {string} id */
const fights = (id) =>
  view.creatures[id].health !== "dead" &&
  (ticked.get(id) ?? !view.creatures[id].hidden);

function draw() {
  const creatures = Object.entries(view.creatures);
  if (!creatures.some(([id]) => id === chosen))
    chosen = creatures.find(([, creature]) => controls(creature))?.[0];
  const { order } = view.turns;
  const initiative = (/** @type {string} */ id) =>
    order.includes(id) ? order.indexOf(id) : order.length;
  building &&= view.map !== null;
  keepingFocus(() => {
    fill(part("map"), drawMap(view.map?.rows, creatures, chosen, pick));
    fill(part("actions"), actions());
    fill(
      part("creatures"),
      h(
        "ul",
        {},
        creatures
          .sort(([one], [other]) => initiative(one) - initiative(other))
          .map(row),
      ),
    );
  });
  fill(part("log"), view.log.map(logLine));
  part("log").scrollTop = part("log").scrollHeight;
}

/** @param {import("./table-map.js").Cell} cell */
function pick(cell) {
  if (building)
    act({
      type: "SetWall",
      cell,
      wall: view.map?.rows[cell.y][cell.x] !== "#",
    });
  else if (chosen) act({ type: "Move", creature: chosen, to: cell });
}

function actions() {
  const { active, round } = view.turns;
  const startFight = () =>
    act({
      type: "StartFight",
      creatures: Object.keys(view.creatures).filter(fights),
    });
  const toggleBuilding = () => {
    building = !building;
    draw();
  };
  return [
    h(
      "h2",
      {},
      round
        ? `Round ${round}: ${active ? view.creatures[active].name : "someone unseen"}`
        : "Exploring",
    ),
    h(
      "p",
      { class: "muted" },
      building
        ? "Click a square to build or clear a wall."
        : "Move with a click or the arrow keys.",
    ),
    button("Roll d20", () =>
      act({ type: "Roll", purpose: "a check", dice: { count: 1, sides: 20 } }),
    ),
    round > 0 && button("End turn", () => act({ type: "EndTurn" })),
    view.you.gm &&
      (round
        ? button("End fight", () => act({ type: "EndFight" }))
        : button("Start fight", startFight)),
    view.you.gm &&
      view.map &&
      h(
        "button",
        {
          click: toggleBuilding,
          "aria-label": "Walls",
          "aria-pressed": String(building),
        },
        "Walls",
      ),
  ];
}

/** @param {[string, Creature]} entry */
function row([id, creature]) {
  const { name, sheet, health, hidden, conditions, side } = creature;
  const attack = () =>
    act({
      type: "Attack",
      by: chosen,
      target: id,
      bonus: 5,
      damage: { count: 1, sides: 8, bonus: 3 },
    });
  const tick = {
    type: "checkbox",
    checked: fights(id),
    disabled: health === "dead",
    change: () => ticked.set(id, !fights(id)),
  };
  return h(
    "li",
    { "aria-label": name, "aria-current": id === chosen && "true" },
    view.you.gm &&
      !view.turns.round &&
      h("input", {
        ...tick,
        "aria-label": `${name} fights`,
        title: "Joins the next fight",
      }),
    h(
      "span",
      {},
      h("strong", {}, name),
      " ",
      h(
        "span",
        { class: "muted" },
        [
          sheet && health !== "dead" ? `${sheet.hp}/${sheet.max_hp}` : health,
          ...conditions,
        ].join(", "),
      ),
      id === view.turns.active && h("span", { class: "badge warn" }, "turn"),
      sheet &&
        h("progress", { class: side, value: sheet.hp, max: sheet.max_hp }),
    ),
    id !== chosen &&
      controls(creature) &&
      button(
        "Play",
        () => {
          chosen = id;
          draw();
        },
        `Play ${name}`,
      ),
    view.you.gm &&
      hidden &&
      button(
        "Reveal",
        () => act({ type: "SetHidden", creature: id, hidden: false }),
        `Reveal ${name}`,
      ),
    chosen &&
      side !== view.creatures[chosen].side &&
      health !== "dead" &&
      !hidden &&
      button("Attack", attack, `Attack ${name}`),
  );
}

/** @param {Line} line */
function logLine(line) {
  if ("said" in line)
    return h(
      "li",
      {},
      h("strong", {}, line.said.by),
      ` ${line.said.text ?? "(erased)"}`,
    );
  const { by, purpose, roll } = line.rolled;
  return h(
    "li",
    { class: "muted" },
    `${by} rolls ${roll.faces.reduce((sum, face) => sum + face, roll.bonus)} for ${purpose}`,
  );
}

const words = h("input", {
  "aria-label": "Message",
  placeholder: "Say something",
  maxlength: 2000,
  required: true,
});
/** @param {Event} event */
function submit(event) {
  event.preventDefault();
  act({ type: "Say", text: words.value });
  words.value = "";
}
fill(
  part("chat"),
  h("form", { submit }, words, h("button", { type: "submit" }, "Say")),
);

document.addEventListener("keydown", (event) => {
  if (
    !chosen ||
    !Object.hasOwn(ARROWS, event.key) ||
    document.activeElement?.matches("input:not([type=checkbox]), textarea")
  )
    return;
  event.preventDefault();
  const [{ x, y }, [right, down]] = [
    view.creatures[chosen].cell,
    ARROWS[event.key],
  ];
  act({
    type: "Move",
    creature: chosen,
    to: { x: Math.max(0, x + right), y: Math.max(0, y + down) },
  });
});
