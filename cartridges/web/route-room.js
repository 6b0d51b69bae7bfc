// A room of the race: its lobby, its commands, and following a racer's progress.
// `route-race.js` draws the round itself.

import {
  ask,
  button,
  capitalise,
  form,
  linkToCopy,
  once,
  submitButton,
} from "./controls.js";
import { h, render, unlessPressed } from "./dom.js";
import { announce } from "./outcomes.js";
import { aloneCards, gallery } from "./route-home.js";
import { COUNTDOWN_MS, introduce } from "./route-introduction.js";
import { leaderboards, readLeaders } from "./route-leaders.js";
import { racerName, seconds } from "./route-names.js";
import { centreChart, drawRace, whereabouts } from "./route-race.js";
import { isRacing, racerOf, standings, winnerOf } from "./route-standings.js";
import {
  attempt,
  ownRoom,
  raceAlone,
  rememberChoice,
  roundFields,
} from "./route-start.js";
import {
  addressOf,
  byId,
  copyInvitation,
  dropFromLink,
  link,
  takeSeat,
} from "./seat.js";

/** @import { Room } from "./client.js" */
/** @import { Leaders } from "./route-leaders.js" */
/** @import { View } from "./route-standings.js" */
/** @import { RaceChoice } from "./route-start.js" */
/** @import { Act } from "./seat.js" */

/** The totals follow a finish by a moment. */
const LEADERS_AFTER_MS = [300, 2500, 10_000];
/** An answer can come before the view that shows it, but not by this much. */
const VIEW_WITHIN_MS = 500;
const CLOCK_TICK_MS = 100;

/** @type {Room<View>} */
let room;
/** @type {Act} */
let act;
/** @type {View} */
let view;
/** @type {{actor: string, role: string}} */
let me;

let startsAt = 0;
/** The crossing that has been sent, so that a second press makes no second. */
let sailedFrom = "";
/** How far this racer was, and who had won, when that was last said aloud. */
let lastProgress = "";
let lastWinner = "";
/** @type {Leaders | undefined} */
let leaders;
/** @type {string | undefined} */
let invitation;

/** @param {{actor: string, role: string}} who */
export function enterRoom(who) {
  me = who;
  ({ room, act } = takeSeat({
    isOwn: (view) => Boolean(view?.racers && view.trail),
    describe,
    closed() {
      // It may have been deleted, and the next race needs another.
      if (!view && isOwnRoom()) ownRoom.set(me.actor, "");
    },
    listener: {
      view: showView,
      checkedOut: () => announce("A GM has taken play back."),
    },
  }));
  setInterval(drawClock, CLOCK_TICK_MS);
}

/** @param {any} command */
function describe({ type, to }) {
  /** @type {Record<string, string>} */
  const words = {
    GiveUp: "give up",
    Go: `sail to ${capitalise(to ?? "")}`,
    Join: "join the lobby",
    Leave: "leave the lobby",
    Start: "start the round",
  };
  return words[type];
}

function isOwnRoom() {
  return ownRoom.get(me.actor) === link.get("room");
}

function ownRacer() {
  return racerOf(view, me.actor);
}

function rivals() {
  return Object.entries(view.racers).filter(([actor]) => actor !== me.actor);
}

/** @param {View} latest */
function showView(latest) {
  view = latest;
  if (rivals().length > 0 && isOwnRoom()) ownRoom.set(me.actor, "");

  const start = view.started_at ? Date.parse(view.started_at) : 0;
  const isNewRound = start !== startsAt;
  startsAt = start;
  unlessPressed(draw);
  if (isNewRound && view.round) {
    introduce(
      view.round,
      view.artwork,
      () => startsAt - room.now(),
      speak,
      () => unlessPressed(draw),
    );
  }

  startFromLink();
}

// ---- Commands ----

/** `raceAlone` puts the race that was chosen in the link to this room. */
function startFromLink() {
  const mode = link.get("mode");
  if (!mode) return;
  const chosen = {
    mode,
    category: link.get("category") ?? "",
    difficulty: link.get("difficulty") ?? "",
  };
  dropFromLink("mode", "category", "difficulty");
  attempt("The race could not start.", () => startAlone(chosen));
}

/** @param {RaceChoice} chosen */
async function startHere({ mode, category, difficulty }) {
  const stillRacing = rivals().filter(
    ([, rival]) => isRacing(rival) && !rival.away,
  );
  const names = stillRacing.map(([actor]) => racerName(actor)).join(", ");
  const interrupt = stillRacing.length > 0;
  if (interrupt) {
    const question = `Still racing: ${names}. End their race?`;
    if (!(await ask(question, "Start anyway"))) return;
  }

  if (mode === "daily") {
    await act({ type: "Start", mode, interrupt });
    return;
  }
  const filter = {
    category: category || undefined,
    difficulty: difficulty || undefined,
  };
  const round = await room.lookup("next_round", filter);
  if (round) await act({ type: "Start", mode, round: round.id, interrupt });
  else announce("No round has that category and difficulty.");
}

/** @param {RaceChoice} chosen */
async function startAlone(chosen) {
  if (isOwnRoom()) return startHere(chosen);
  try {
    return await raceAlone(me.actor, chosen);
  } catch (error) {
    // A token for this room can create no other.
    const isConfined =
      /** @type {{code?: string}} */ (error).code === "Forbidden";
    if (isConfined) return startHere(chosen);
    throw error;
  }
}

/** @param {string} to */
async function sailTo(to) {
  const here = `${startsAt} ${ownRacer()?.moves}`;
  if (!view.targets.includes(to)) return;
  if (sailedFrom === here) {
    announce("Your last crossing has had no answer yet.");
    return;
  }
  sailedFrom = here;
  await act({ type: "Go", to });
  // If it was applied, the view that shows that is about to come.
  setTimeout(() => {
    if (sailedFrom === here) sailedFrom = "";
  }, VIEW_WITHIN_MS);
}

async function giveUp() {
  if (await ask("Give up this round?", "Give up")) {
    await act({ type: "GiveUp" });
  }
}

async function leave() {
  const racer = ownRacer();
  if (racer && isRacing(racer)) {
    if (!(await ask("Leave in the middle of your race?", "Leave"))) return;
  }
  if (await act({ type: "Leave" })) location.hash = addressOf();
}

async function invite() {
  invitation = await copyInvitation(room);
  unlessPressed(draw);
}

// ---- Drawing ----

/** @param {string} text */
function speak(text) {
  render(byId("spoken"), text);
}

function draw() {
  const racer = ownRacer();
  const isUnderWay = racer !== undefined && isRacing(racer);
  const mayLeave = racer !== undefined && !isOwnRoom();
  const top = view.round
    ? drawRace(view, view.round, racer, { sailTo, giveUp })
    : [gallery(), h("h1", {}, isOwnRoom() ? "Island race" : "The lobby")];
  const leaveButton = button("Leave the lobby", () => once("leave", leave));
  render(
    byId("play"),
    top,
    standings(view, me.actor),
    !isUnderWay &&
      h("div", { key: "next", id: "next", class: "cards" }, nextCards()),
    mayLeave && h("p", { key: "leave" }, leaveButton),
    !isUnderWay && leaderboards(leaders, me.actor),
  );
  drawClock();
  if (room.now() >= startsAt) followProgress();
}

function drawClock() {
  const clock = document.getElementById("clock");
  if (!clock) return;
  const racer = ownRacer();
  const isRunning = racer ? isRacing(racer) : false;
  const time = isRunning ? room.now() - startsAt : racer?.finished_after_ms;
  render(clock, typeof time === "number" && seconds(time));
}

/** Says what has changed, and keeps the focus where the next press is. */
function followProgress() {
  const racer = ownRacer();
  const progress = [
    startsAt,
    racer?.moves,
    racer?.gave_up,
    racer === undefined,
  ].join();
  const winner = winnerOf(view) ?? "";
  const hasProgressed = progress !== lastProgress;
  const isNewWinner = winner !== lastWinner;
  const isUnderWay = racer !== undefined && isRacing(racer);
  const isAtStart = racer?.moves === 0;

  const news = [];
  if (hasProgressed && view.round) {
    if (isAtStart && isUnderWay) news.push("Go!");
    news.push(whereabouts(view, racer));
  }
  if (isNewWinner && winner && rivals().length > 0) {
    news.push(`${racerName(winner)} wins.`);
  }
  if (news.length > 0) speak(news.join(" "));

  const hasLostFocus = document.activeElement === document.body;
  if (hasProgressed && view.round && (hasLostFocus || isAtStart)) {
    const next =
      document.querySelector(".choices .sail") ?? byId("whereabouts");
    /** @type {HTMLElement} */ (next).focus({ preventScroll: true });
  }
  if (hasProgressed) centreChart();
  if ((hasProgressed || isNewWinner) && !isUnderWay) refreshLeaders();

  lastProgress = progress;
  lastWinner = winner;
}

function refreshLeaders() {
  for (const wait of LEADERS_AFTER_MS) {
    setTimeout(async () => {
      leaders = await readLeaders(
        view.mode === "daily" ? startsAt - COUNTDOWN_MS : room.now(),
      );
      unlessPressed(draw);
    }, wait);
  }
}

function nextCards() {
  const alone = aloneCards(room.now(), startAlone);
  const card = h(
    "section",
    { key: "lobby", class: "card" },
    h("h2", {}, "With others"),
    ...lobbyControls(),
  );
  return isOwnRoom() ? [...alone, card] : [card, ...alone];
}

function lobbyControls() {
  /** @param {Record<string, string>} values */
  function start(values) {
    const chosen = { ...values, mode: "lobby" };
    rememberChoice(chosen);
    return attempt("The round could not start.", () => startHere(chosen));
  }

  const hasJoined = ownRacer() !== undefined;
  const mayStart =
    view.lead === me.actor || (me.role === "gm" && view.lead !== null);
  const canStart = mayStart && !isOwnRoom();
  const join = () => once("join", () => act({ type: "Join" }));
  return [
    !hasJoined &&
      h(
        "p",
        { key: "join" },
        button("Join this lobby", join, { class: "primary" }),
      ),
    canStart &&
      form("lobby", start, roundFields(), submitButton("Start the round")),
    !mayStart &&
      view.lead !== null &&
      h("p", { key: "lead" }, `${racerName(view.lead)} starts the next round.`),
    h(
      "p",
      { key: "invite" },
      button("Copy a link for friends", () => once("invite", invite)),
    ),
    invitation && linkToCopy(invitation),
  ];
}
