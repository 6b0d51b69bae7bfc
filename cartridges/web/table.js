// The page for `tabletop`.

import { fill, h } from "./dom.js";
import { announce, part, sit } from "./seat.js";
import { drawMap } from "./table-map.js";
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
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** @type {View} */ let view;
/** The creature that acts. @type {string | undefined} */ let chosen;

const rewind = timeline(part("timeline"), (message) => room.tell(message));
const { room, act } = sit({
  /** @param {View} latest @param {string} at */
  view(latest, at) {
    view = latest;
    if (view.you.gm) rewind.follow(at);
    draw();
  },
  notice(notice) {
    if (notice.type !== "sight") rewind.hear(notice);
    else announce(view?.you.gm ? `For ${notice.actor ?? "the party"}: ${notice.message}` : notice.message);
  },
});

/** @param {Creature} creature */
const controls = (creature) => view.you.gm || creature.player === view.you.actor;
/** @param {string} label @param {() => unknown} click @param {string} [name] */
const button = (label, click, name = label) => h("button", { click, "aria-label": name }, label);

function draw() {
  const [creatures, focused] = [Object.entries(view.creatures), document.activeElement?.getAttribute("aria-label")];
  if (!creatures.some(([id]) => id === chosen)) chosen = creatures.find(([, creature]) => controls(creature))?.[0];
  fill(part("map"), drawMap(view.map?.rows, creatures, chosen, (to) => act({ type: "Move", creature: chosen, to })));
  fill(part("actions"), actions(creatures));
  const notes = Object.entries(view.notes ?? {}).map(([title, text]) => h("p", { class: "muted" }, h("strong", {}, title), ` ${text}`));
  fill(part("creatures"), h("ul", {}, creatures.map(row)), notes);
  fill(part("log"), view.log.map(logLine));
  part("log").scrollTop = part("log").scrollHeight;
  // Redrawing must not cost a keyboard user their place.
  if (focused) [...document.querySelectorAll("button")].find((it) => it.getAttribute("aria-label") === focused)?.focus();
}

/** @param {[string, Creature][]} creatures */
function actions(creatures) {
  const { active, round } = view.turns;
  const fighters = creatures.filter(([, { health, hidden }]) => health !== "dead" && !hidden).map(([id]) => id);
  return [
    h("h2", {}, round ? `Round ${round}: ${active ? view.creatures[active].name : "someone unseen"}` : "Exploring"),
    h("p", { class: "muted" }, "Click a square to move, or use the arrow keys."),
    button("Roll a d20", () => act({ type: "Roll", purpose: "a check", dice: { count: 1, sides: 20 } })),
    round > 0 && button("End turn", () => act({ type: "EndTurn" })),
    view.you.gm && (round ? button("End fight", () => act({ type: "EndFight" })) : button("Start fight", () => act({ type: "StartFight", creatures: fighters }))),
  ];
}

/** @param {[string, Creature]} entry */
function row([id, creature]) {
  const { name, sheet, health, hidden, conditions, side } = creature;
  const attack = () => act({ type: "Attack", by: chosen, target: id, bonus: 5, damage: { count: 1, sides: 8, bonus: 3 } });
  return h("li", { "aria-label": name, "aria-current": id === chosen && "true" },
    h("span", {}, h("strong", {}, name), " ", h("span", { class: "muted" }, [sheet && health !== "dead" ? `${sheet.hp}/${sheet.max_hp}` : health, ...conditions].join(", ")),
      sheet && h("progress", { value: sheet.hp, max: sheet.max_hp })),
    id !== chosen && controls(creature) && button("Play", () => { chosen = id; draw(); }, `Play ${name}`),
    view.you.gm && hidden && button("Reveal", () => act({ type: "SetHidden", creature: id, hidden: false }), `Reveal ${name}`),
    chosen && side !== view.creatures[chosen].side && health !== "dead" && !hidden && button("Attack", attack, `Attack ${name}`));
}

/** @param {Line} line */
function logLine(line) {
  if ("said" in line) return h("li", {}, h("strong", {}, line.said.by), ` ${line.said.text ?? "(erased)"}`);
  const { by, purpose, roll } = line.rolled;
  return h("li", { class: "muted" }, `${by} rolls ${roll.faces.reduce((sum, face) => sum + face, roll.bonus)} for ${purpose}`);
}

const words = h("input", { "aria-label": "Message", required: true });
/** @param {Event} event */
function submit(event) {
  event.preventDefault();
  act({ type: "Say", text: words.value });
  words.value = "";
}
fill(part("chat"), h("form", { submit }, words, h("button", { type: "submit" }, "Say")));

document.addEventListener("keydown", (event) => {
  if (!chosen || !Object.hasOwn(ARROWS, event.key) || event.target instanceof HTMLInputElement) return;
  event.preventDefault();
  const [{ x, y }, [right, down]] = [view.creatures[chosen].cell, ARROWS[event.key]];
  act({ type: "Move", creature: chosen, to: { x: Math.max(0, x + right), y: Math.max(0, y + down) } });
});
