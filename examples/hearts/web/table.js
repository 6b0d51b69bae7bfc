// Playing at a table.

import { Room } from "roomlog-client";
import { cardElement, nameOf, showSeats, showTrick } from "./cards.js";
import {
  HOST,
  attempt,
  byId,
  element,
  playerName,
  showList,
  showProblem,
  token,
} from "./page.js";
import { showReview } from "./review.js";

/** @import { Card, CartridgeCommand, CartridgeView } from "./hearts.js" */

const SEATS = 4;
const PASSED_CARDS = 3;
const CLOCK_TICK_MS = 250;
const DIRECTIONS = ["", "to the left", "across", "to the right"];
const STATUSES = {
  live: "Connected",
  offline: "Reconnecting…",
  closed: "Not connected",
};

/** @type {Room<CartridgeView, CartridgeCommand>} */
let room;
/** @type {CartridgeView | undefined} */
let view;
/**
 * The names of the cards that are picked for passing.
 * @type {Set<string>}
 */
const picked = new Set();

/**
 * @param {string} name
 * @returns {() => void} A function that hides it again.
 */
export function showTable(name) {
  view = undefined;
  picked.clear();
  byId("status").textContent = "Connecting…";
  room = new Room(HOST, name, token, {
    view: show,
    status(status, detail) {
      byId("status").textContent = STATUSES[status];
      if (detail) showProblem(detail);
    },
    unapplied: ([{ refused }]) => showProblem(refused.message),
  });
  setUpControls(name);

  const timer = setInterval(showClock, CLOCK_TICK_MS);
  return () => {
    clearInterval(timer);
    room.close();
    for (const id of ["table", "invitation", "replay"]) byId(id).hidden = true;
    byId("hand").hidden = false;
  };
}

/**
 * @param {HTMLElement} control
 * @param {CartridgeCommand} command
 * @param {() => void} [then] Once it is applied.
 */
function send(control, command, then) {
  attempt(control, async () => {
    const { refused } = await room.send(command);
    if (refused) showProblem(refused.message);
    else then?.();
  });
}

/** @param {string} name */
function setUpControls(name) {
  /** @type {(id: string, action: (button: HTMLElement) => void) => void} */
  const on = (id, action) => {
    byId(id).onclick = () => action(byId(id));
  };
  on("leave", (button) =>
    send(button, { type: "Leave" }, () => location.assign("#")),
  );
  on("ask", (button) => send(button, { type: "AskBack" }));
  on("agree", (button) => send(button, { type: "Vote", agrees: true }));
  on("refuse", (button) => send(button, { type: "Vote", agrees: false }));
  on("review", (button) => attempt(button, () => showReview(room)));
  on("pass", (button) => {
    const cards = ownHand().filter((card) => picked.has(nameOf(card)));
    send(button, { type: "Pass", cards });
  });
  on("invite", (button) => attempt(button, () => invite(name)));

  byId("say").onsubmit = (event) => {
    event.preventDefault();
    const text = byId("words").value;
    byId("words").value = "";
    room
      .send({ type: "Say", text })
      .then(({ refused }) => showProblem(refused?.message ?? ""));
  };
}

/** @param {string} name */
async function invite(name) {
  const address = new URLSearchParams({
    join: name,
    invitation: await room.invite(),
  });
  byId("link").value = new URL(`#${address}`, location.href).href;
  byId("invitation").hidden = false;
  byId("link").select();
}

/** -1 for someone who only watches. */
function ownSeat() {
  return view?.seats.findIndex((seat) => seat.actor === room.actor) ?? -1;
}

/** @returns {Card[]} */
function ownHand() {
  const hand = view?.hands[room.actor ?? ""];
  return Array.isArray(hand) ? hand : [];
}

function mustPass() {
  const hasPassed = (room.actor ?? "") in (view?.passes ?? {});
  return view?.play.phase === "passing" && ownSeat() >= 0 && !hasPassed;
}

/** @param {CartridgeView} latest */
function show(latest) {
  view = latest;
  if (view.play.phase !== "passing") picked.clear();

  byId("table").hidden = false;
  showChat(view);
  // A review has the seats and the trick to itself.
  if (!byId("replay").hidden) return;
  showSeats(view, view.connected, ownSeat());
  showTrick(view);
  showHand(view);
  showActions(view);
  showClock();

  // A screen reader says it again each time that it is set.
  const text = prompt(view);
  if (byId("prompt").textContent !== text) byId("prompt").textContent = text;
}

/** @param {CartridgeView} view */
function showHand(view) {
  const hand = ownHand();
  const buttons = showList(byId("hand"), hand, nameOf, (card) => {
    const button = cardElement("button", card);
    button.onclick = () => choose(card);
    return button;
  });

  const playable = view.playable.map(nameOf);
  for (const [index, card] of hand.entries()) {
    const isUsable = mustPass() || playable.includes(nameOf(card));
    buttons[index].toggleAttribute("disabled", !isUsable);
    buttons[index].ariaPressed =
      view.play.phase === "passing" ? String(picked.has(nameOf(card))) : null;
  }
}

/** @param {Card} card */
function choose(card) {
  if (!view) return;
  if (!mustPass()) {
    send(byId("hand"), { type: "Play", card });
    return;
  }
  const wasPicked = picked.delete(nameOf(card));
  if (!wasPicked && picked.size < PASSED_CARDS) picked.add(nameOf(card));
  show(view);
}

/** @param {CartridgeView} view */
function showActions({ play, vote, may_take_back }) {
  const isSeated = ownSeat() >= 0;
  const isWaiting = isSeated && play.phase === "waiting";
  const mustVote = isSeated && vote?.includes(ownSeat()) === false;
  const offered = {
    invite: isWaiting,
    leave: isWaiting,
    pass: mustPass(),
    ask: may_take_back,
    agree: mustVote,
    refuse: mustVote,
    review: isSeated && play.phase === "over",
    say: isSeated,
  };
  for (const [id, isOffered] of Object.entries(offered)) {
    byId(id).hidden = !isOffered;
  }
  byId("pass").disabled = picked.size !== PASSED_CARDS;
  if (!isWaiting) byId("invitation").hidden = true;
}

/** @param {CartridgeView} view */
function prompt({ play, seats, vote, settings }) {
  /** @param {number} seat */
  const name = (seat) => playerName(seats[seat].name);
  if (vote) return `${name(vote[0])} asks for their last card back.`;

  switch (play.phase) {
    case "waiting":
      return `Waiting for ${SEATS - seats.length} more. The game goes to ${settings.target}.`;
    case "passing":
      return mustPass()
        ? `Pick three cards to pass ${DIRECTIONS[play.pass_by]}.`
        : "Waiting for the others to pass.";
    case "playing": {
      const turn =
        play.turn === ownSeat()
          ? "Your turn."
          : `It is ${name(play.turn)}'s turn.`;
      const back = play.taken_back ?? null;
      return back === null
        ? turn
        : `${name(back)} has their card back. ${turn}`;
    }
    case "over": {
      const lowest = Math.min(...seats.map((seat) => seat.score));
      const winners = seats.filter((seat) => seat.score === lowest);
      return `Won by ${winners.map((seat) => playerName(seat.name)).join(" and ")}.`;
    }
  }
}

function showClock() {
  const until = view?.play.until;
  const left = until ? Math.ceil((Date.parse(until) - room.now()) / 1000) : 0;
  byId("clock").textContent = left > 0 ? `${left} s` : "";
}

/** @param {CartridgeView} view */
function showChat({ chat }) {
  const list = byId("chat");
  const last = list.lastElementChild;
  const lines = chat.map(
    ({ name, text }) => `${playerName(name)}: ${text ?? "(erased)"}`,
  );
  showList(
    list,
    lines,
    (line, index) => `${index} ${line}`,
    (line) => element("li", line),
  );
  if (list.lastElementChild !== last) list.scrollTop = list.scrollHeight;
}
