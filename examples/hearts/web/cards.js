// Showing cards, and the seats that hold them.

import { byId, element, playerName } from "./page.js";

/** @import { Card, CartridgeView } from "./hearts.js" */

const SYMBOLS = { clubs: "♣", diamonds: "♦", spades: "♠", hearts: "♥" };
const COURT = ["jack", "queen", "king", "ace"];
const JACK = 11;

/** @param {Card} card */
export function nameOf({ rank, suit }) {
  return `${COURT[rank - JACK] ?? rank} of ${suit}`;
}

/** @param {Card} card */
export function faceOf({ rank, suit }) {
  return `${COURT[rank - JACK]?.[0].toUpperCase() ?? rank}${SYMBOLS[suit]}`;
}

/**
 * @param {string} tag
 * @param {Card} card
 */
export function cardElement(tag, card) {
  const shown = element(tag, faceOf(card), `card ${card.suit}`);
  shown.ariaLabel = nameOf(card);
  if (tag !== "button") shown.role = "img";
  return shown;
}

/**
 * Until the next card is led, the last trick stays on the table.
 * @param {Pick<CartridgeView, "play" | "seats">} table
 */
export function showTrick({ play, seats }) {
  const isTaken = play.trick.length === 0;
  const items = (isTaken ? play.last_trick : play.trick).map(
    ({ seat, card }) => {
      const item = element("li", "");
      item.append(
        cardElement("span", card),
        element("span", playerName(seats[seat].name), "by"),
      );
      return item;
    },
  );
  byId("trick").replaceChildren(...items);
  byId("trick").classList.toggle("taken", isTaken);
}

/**
 * @param {Pick<CartridgeView, "play" | "seats">} table
 * @param {boolean[]} [connected] None for the past.
 * @param {number} [own] The viewer's seat.
 */
export function showSeats({ play, seats }, connected, own) {
  const items = [0, 1, 2, 3].map((index) => {
    const seat = seats[index];
    if (!seat) return element("li", "Free seat");

    const name = playerName(seat.name) + (index === own ? " (you)" : "");
    const lines = [name, `Score ${seat.score}`];
    if (seat.taken > 0) lines.push(`${seat.taken} taken`);
    if (seat.has_stand_in) lines.push("Stand-in");
    else if (connected && !connected[index]) lines.push("Away");

    const isTurn = play.phase === "playing" && play.turn === index;
    return element("li", lines.join("\n"), isTurn ? "turn" : "");
  });
  byId("seats").replaceChildren(...items);
}
