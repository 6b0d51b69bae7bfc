// What a person is told of a new view, wherever on the page they are looking.

import { announce } from "./outcomes.js";
import { byId } from "./seat.js";
import { creatureOf } from "./table-state.js";
import { describeDeed } from "./table-words.js";

/** @import { View } from "./table-state.js" */

let lastTurn = "";
let lastDeed = "";

/**
 * @param {View} view
 * @param {boolean} isFirst
 */
export function announceNews({ turns, story, you }, isFirst) {
  const deed = story.deeds.at(-1);
  const told = JSON.stringify(deed ?? null);
  const isStoryInSight =
    byId("log").getBoundingClientRect().bottom <= innerHeight;
  if (deed && told !== lastDeed && !isFirst && !isStoryInSight) {
    announce(describeDeed(deed), { tone: "good" });
  }
  lastDeed = told;

  const turn = `${turns.round} ${turns.active}`;
  const active = creatureOf(turns.active);
  if (turn !== lastTurn && active?.player === you.actor) {
    announce(`Your turn, as ${active.name}.`, { tone: "good" });
  }
  lastTurn = turn;
}
