// The creatures by name, and the form for a new one.

import {
  button,
  checkbox,
  choice,
  field,
  form,
  numberField,
  submitButton,
} from "./controls.js";
import { h } from "./dom.js";
import {
  attack,
  chooseDice,
  diceOfActing,
  fightTicks,
  isFoe,
  joinsNextFight,
} from "./table-actions.js";
import { MOST } from "./table-limits.js";
import { bringIntoView } from "./table-map.js";
import { playerChoices, sheet } from "./table-sheet.js";
import { creatureOf, select, table, useTool } from "./table-state.js";
import { initialsOf, shareOfHealth } from "./table-tokens.js";
import { DICE_PATTERN } from "./table-words.js";

export function creaturesPanel() {
  const { creatures, you } = table.view;
  // By name, and not by turn, so that no row moves while it is in use.
  const ids = Object.keys(creatures).sort(
    (one, other) =>
      creatures[one].side.localeCompare(creatures[other].side) ||
      creatures[one].name.localeCompare(creatures[other].name, undefined, {
        numeric: true,
      }),
  );
  return [
    h("ul", { "aria-label": "Creatures" }, ids.map(creatureRow)),
    ids.length === 0 && h("p", { class: "muted" }, "Nobody is in sight."),
    table.selected !== undefined && sheet(table.selected),
    table.acting !== undefined && diceSettings(),
    you.gm && newCreature(),
  ];
}

/** @param {string} id */
function creatureRow(id) {
  const creature = table.view.creatures[id];
  const { name, side, health, hidden, conditions, sheet } = creature;
  const { you, turns } = table.view;
  const condition =
    sheet && health !== "dead" ? `${sheet.hp}/${sheet.max_hp}` : health;
  const facts = [condition, ...conditions, hidden && "hidden"].filter(Boolean);

  function click() {
    bringIntoView(id);
    select(id);
  }
  const summary = h(
    "button",
    {
      key: "select",
      class: "summary",
      click,
      "aria-pressed": String(id === table.selected),
    },
    h(
      "span",
      { class: `disc ${side} ${health}`, "aria-hidden": "true" },
      initialsOf(name),
    ),
    h("strong", {}, name),
    h("span", { class: "facts" }, facts.join(", ")),
    h("progress", {
      class: health,
      value: shareOfHealth(creature),
      "aria-hidden": "true",
    }),
  );
  return h(
    "li",
    {
      key: id,
      "aria-label": name,
      "aria-current": id === turns.active && "true",
    },
    you.gm && turns.round === 0 && fightTick(id),
    summary,
    isFoe(id) &&
      button("Attack", () => attack(id), {
        "aria-label": `Attack ${name} now`,
      }),
  );
}

/** @param {string} id */
function fightTick(id) {
  const { name, health, hidden } = table.view.creatures[id];
  return h("input", {
    // When these change it is a new checkbox, which takes `checked` afresh.
    key: `${health === "dead"} ${hidden}`,
    type: "checkbox",
    checked: joinsNextFight(id),
    disabled: health === "dead",
    change({ target }) {
      fightTicks.set(id, target.checked);
      table.redraw();
    },
    "aria-label": `${name} fights`,
    title: "Joins the next fight",
  });
}

function diceSettings() {
  const dice = diceOfActing();
  /** @type {(label: string, name: keyof typeof dice, attributes?: object) => HTMLElement} */
  const setting = (label, name, attributes = { pattern: DICE_PATTERN }) =>
    field(label, name, {
      value: dice[name],
      input: ({ target }) => chooseDice(name, target.value),
      ...attributes,
    });

  return h(
    "details",
    { key: "dice" },
    h("summary", {}, `The dice of ${creatureOf(table.acting)?.name}`),
    h(
      "div",
      { key: table.acting, class: "fields" },
      setting("To hit", "bonus", { type: "number" }),
      setting("Damage", "damage"),
      setting("Healing", "healing"),
      setting("Blast", "blast"),
      setting("Its radius", "radius", {
        type: "number",
        min: 0,
        max: MOST.blastRadius,
      }),
    ),
  );
}

/**
 * Another goblin is “Goblin 2”.
 * @param {string} name
 */
function distinctName(name) {
  const taken = Object.values(table.view.creatures).map((one) => one.name);
  let distinct = name;
  for (let number = 2; taken.includes(distinct); number++) {
    distinct = `${name} ${number}`;
  }
  return distinct;
}

/** @param {string} name */
function newCreatureId(name) {
  const letters = name.toLowerCase().replace(/[^a-z]/g, "");
  const [random] = crypto.getRandomValues(new Uint32Array(1));
  return `${letters.slice(0, 20)}-${random.toString(36)}`;
}

function newCreature() {
  /** @param {Record<string, string>} values */
  function place({ name, side, player, hp, armour, hidden }) {
    const command = {
      type: "AddCreature",
      creature: newCreatureId(name),
      name: distinctName(name.trim()),
      side,
      player: player || null,
      max_hp: Number(hp),
      armour: Number(armour),
      hidden: Boolean(hidden),
    };
    useTool({
      name: `Place ${command.name}`,
      help: "Tap its square.",
      shape: "square",
      apply([cell]) {
        useTool(undefined);
        table.act({ ...command, cell });
      },
    });
    document.getElementById("map")?.focus();
  }

  const sides = [
    ["monster", "Monster"],
    ["character", "Character"],
  ];
  return h(
    "details",
    { key: "new" },
    h("summary", {}, "Add a creature"),
    form(
      "creature",
      place,
      field("Name", "name", { required: true }),
      choice("Side", "side", sides),
      numberField("Hit points", "hp", 10, [1, MOST.hitPoints]),
      numberField("Armour", "armour", 12, [0, MOST.armour]),
      choice("Played by", "player", playerChoices()),
      checkbox("Hidden", "hidden"),
      submitButton("Place on the map"),
    ),
  );
}
