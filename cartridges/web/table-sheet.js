// The selected creature, and all that can be done to it.

import {
  ask,
  button,
  capitalise,
  choice,
  field,
  form,
  numberField,
  once,
  submitButton,
} from "./controls.js";
import { h } from "./dom.js";
import { attack, heal } from "./table-actions.js";
import { MOST } from "./table-limits.js";
import { mayAct, people, personName, table } from "./table-state.js";
import { describeItems, squareName } from "./table-words.js";

const CONDITIONS = [
  "blessed",
  "blinded",
  "frightened",
  "poisoned",
  "prone",
  "stunned",
];

export function playerChoices() {
  const others = people().filter((actor) => actor !== table.view.you.actor);
  return [["", "The GM"], ...others.map((actor) => [actor, personName(actor)])];
}

/** @param {string} id */
export function sheet(id) {
  const creature = table.view.creatures[id];
  const { name, cell, player, health } = creature;
  const { gm } = table.view.you;
  const facts = [`At ${squareName(cell)}.`];
  if (player) facts.push(`Played by ${personName(player)}.`);
  if (creature.sheet) {
    facts.push(
      `Armour ${creature.sheet.armour}.`,
      `Carries ${describeItems(creature)}.`,
    );
  }

  const canAffect = health !== "dead" && (gm || table.acting !== undefined);
  const isAnotherActing = table.acting !== undefined && table.acting !== id;
  return h(
    "section",
    { key: `sheet ${id}`, id: "sheet", "aria-label": `The sheet of ${name}` },
    h("h2", {}, name),
    h("p", { class: "muted" }, facts.join(" ")),
    h(
      "div",
      { class: "row" },
      canAffect && quickActions(id),
      gm && gmButtons(id),
    ),
    canAffect && conditionForm(id),
    canAffect && isAnotherActing && finishForm(id),
    gm && gmForms(id),
  );
}

/** @param {string} id */
function quickActions(id) {
  function actAs() {
    table.acting = id;
    table.redraw();
  }
  /** @param {string} condition */
  function cure(condition) {
    const send = () =>
      table.act({ type: "RemoveCondition", by: doer(), target: id, condition });
    return once(`cure ${id} ${condition}`, send);
  }
  const isOther = id !== table.acting;
  const { conditions } = table.view.creatures[id];
  const cures = conditions.map((condition) =>
    button(`No longer ${condition}`, () => cure(condition)),
  );
  return [
    isOther && mayAct(id) && button("Act as", actAs),
    isOther && table.acting !== undefined && button("Attack", () => attack(id)),
    button("Heal", () => heal(id)),
    ...cures,
  ];
}

/** A GM needs no creature to act through. */
function doer() {
  return table.view.you.gm ? null : table.acting;
}

/** @param {string} id */
function gmButtons(id) {
  const { name, hidden = false, side, player } = table.view.creatures[id];
  const toggle = () =>
    once(`hide ${id}`, () =>
      table.act({ type: "SetHidden", creature: id, hidden: !hidden }),
    );
  async function remove() {
    if (await ask(`Take ${name} off the table?`, "Remove")) {
      table.act({ type: "RemoveCreature", creature: id });
    }
  }
  return [
    side === "monster" &&
      !player &&
      button(hidden ? "Reveal" : "Hide", toggle, { key: "hide" }),
    button("Remove…", remove, { class: "danger" }),
  ];
}

/** @param {string} target */
function conditionForm(target) {
  /** @param {Record<string, string>} values */
  function add({ condition, seconds }) {
    return table.act({
      type: "AddCondition",
      by: doer(),
      target,
      condition,
      seconds: seconds ? Number(seconds) : null,
    });
  }
  const choices = CONDITIONS.map((condition) => [
    condition,
    capitalise(condition),
  ]);
  const seconds = field("For seconds", "seconds", {
    type: "number",
    min: 1,
    max: MOST.conditionSeconds,
    placeholder: "For good",
  });
  return h(
    "details",
    { key: "conditions" },
    h("summary", {}, "Add a condition"),
    form(
      "condition",
      add,
      choice("Condition", "condition", choices),
      seconds,
      submitButton("Add it"),
    ),
  );
}

/** @param {string} target */
function finishForm(target) {
  /** @param {Record<string, string>} values */
  function finish({ hp }) {
    return table.act({
      type: "Finish",
      by: table.acting,
      target,
      at_most_hp: Number(hp),
    });
  }
  const most = table.view.you.gm ? MOST.hitPoints : MOST.playerFinishHitPoints;
  return h(
    "details",
    { key: "finish" },
    h("summary", {}, "A finishing blow"),
    h(
      "p",
      { class: "muted" },
      "If it is weak enough, it dies and is looted. If not, nothing happens.",
    ),
    form(
      "finish",
      finish,
      numberField("At most hit points", "hp", 5, [1, most]),
      submitButton("Finish"),
    ),
  );
}

/** @param {string} creature */
function gmForms(creature) {
  const { player, senses } = table.view.creatures[creature];
  /** @param {object} command */
  const send = (command) => table.act({ ...command, creature });

  const playerForm = form(
    "player",
    (values) => send({ type: "SetPlayer", player: values.player || null }),
    choice("Its player", "player", playerChoices(), { value: player ?? "" }),
    submitButton("Hand over"),
  );
  const sensesForm = form(
    "senses",
    ({ darkvision, torch }) =>
      send({
        type: "SetSenses",
        darkvision: Number(darkvision),
        torch: Number(torch),
      }),
    numberField("Darkvision", "darkvision", senses?.darkvision ?? 0, [
      0,
      MOST.reach,
    ]),
    numberField("Torch", "torch", senses?.torch ?? 0, [0, MOST.reach]),
    submitButton("Set senses"),
  );
  const itemForm = form(
    "item",
    ({ item, number }) =>
      send({ type: "GiveItem", item: item.trim(), count: Number(number) }),
    field("Item", "item", { required: true }),
    numberField("How many", "number", 1, [1, MOST.itemsGiven]),
    submitButton("Give"),
  );
  return h(
    "details",
    { key: "gm" },
    h("summary", {}, "Player, senses and items"),
    playerForm,
    sensesForm,
    itemForm,
  );
}
