// Stepping through a finished game, with every hand open.

import { faceOf, showSeats, showTrick } from "./cards.js";
import { byId, element, playerName } from "./page.js";

/** @import { Room } from "roomlog-client" */
/** @import { Card, CartridgeView } from "./hearts.js" */

/**
 * @typedef {Pick<CartridgeView, "play" | "seats"> & {
 *   hands: Record<string, Card[]>,
 * }} State
 */

/** @param {Room<any, any>} room */
export async function showReview(room) {
  /** @type {State[]} */
  const steps = [];
  let lastHands = "{}";
  for await (const { view } of room.review()) {
    const hands = JSON.stringify(view.hands);
    if (hands !== lastHands) steps.push(view);
    lastHands = hands;
  }

  const slider = byId("step");
  slider.max = String(steps.length - 1);
  slider.value = "0";
  slider.oninput = () => showStep(steps[slider.valueAsNumber]);
  byId("replay").hidden = false;
  byId("hand").hidden = true;
  byId("review").hidden = true;
  slider.focus();
  showStep(steps[0]);
}

/** @param {State} state */
function showStep(state) {
  showSeats(state);
  showTrick(state);
  const items = state.seats.map(({ actor, name }) => {
    const faces = state.hands[actor].map(faceOf).join(" ");
    return element("li", `${playerName(name)}: ${faces}`);
  });
  byId("hands").replaceChildren(...items);
}
