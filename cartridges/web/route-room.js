// A room: its lobby, its race and its results.

import {
  ask,
  button,
  capitalise,
  count,
  form,
  linkToCopy,
  once,
  submitButton,
} from "./controls.js";
import { h, render, unlessPressed } from "./dom.js";
import { announce } from "./outcomes.js";
import { drawChart } from "./route-chart.js";
import { aloneCards, gallery } from "./route-home.js";
import { COUNTDOWN_MS, introduce } from "./route-introduction.js";
import { leaderboards, readLeaders } from "./route-leaders.js";
import { dayName, racerName, seconds } from "./route-names.js";
import { isRacing, standings, winnerOf } from "./route-standings.js";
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
/** @import { Round, View } from "./route-standings.js" */
/** @import { Wish } from "./route-start.js" */
/** @import { Act } from "./seat.js" */

/** The totals follow a finish by a moment. */
const LEADERS_AFTER_MS = [300, 2500, 10_000];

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
/** How far this racer was when that was last said aloud. */
let progress = "";
let winner = "";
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
  setInterval(drawClock, 100);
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
  return Object.hasOwn(view.racers, me.actor)
    ? view.racers[me.actor]
    : undefined;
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

  const mode = link.get("mode");
  if (mode) {
    const wish = {
      mode,
      category: link.get("category") ?? "",
      difficulty: link.get("difficulty") ?? "",
    };
    dropFromLink("mode", "category", "difficulty");
    attempt("The race could not start.", () => startAlone(wish));
  }
}

// ---- Commands ----

/** @param {Wish} wish */
async function startHere({ mode, category, difficulty }) {
  const stillRacing = rivals().filter(
    ([, rival]) => isRacing(rival) && !rival.away,
  );
  const names = stillRacing.map(([actor]) => racerName(actor)).join(", ");
  const interrupt = stillRacing.length > 0;
  if (
    interrupt &&
    !(await ask(`Still racing: ${names}. End their race?`, "Start anyway"))
  ) {
    return;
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

/** @param {Wish} wish */
async function startAlone(wish) {
  if (isOwnRoom()) return startHere(wish);
  try {
    return await raceAlone(me.actor, wish);
  } catch (error) {
    // A token for this room can create no other.
    const isConfined =
      /** @type {{code?: string}} */ (error).code === "Forbidden";
    if (isConfined) return startHere(wish);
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
  }, 500);
}

async function giveUp() {
  if (await ask("Give up this round?", "Give up")) {
    await act({ type: "GiveUp" });
  }
}

async function leave() {
  const racer = ownRacer();
  if (
    racer &&
    isRacing(racer) &&
    !(await ask("Leave in the middle of your race?", "Leave"))
  ) {
    return;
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
  const play = byId("play");
  render(
    play,
    view.round
      ? race(view.round)
      : [gallery(), h("h1", {}, isOwnRoom() ? "Island race" : "The lobby")],
    standings(view, me.actor),
    !isUnderWay &&
      h("div", { key: "next", id: "next", class: "cards" }, nextCards()),
    !isOwnRoom() &&
      racer &&
      h(
        "p",
        { key: "leave" },
        button("Leave the lobby", () => once("leave", leave)),
      ),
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
  const first = winnerOf(view) ?? "";
  const now = [
    startsAt,
    racer?.moves,
    racer?.gave_up,
    racer === undefined,
  ].join();
  const news = [];
  if (now !== progress && view.round) {
    news.push(
      racer?.moves === 0 && isRacing(racer) ? "Go!" : "",
      whereabouts(),
    );
  }
  if (first !== winner && first && rivals().length > 0) {
    news.push(`${racerName(first)} wins.`);
  }
  if (news.length > 0) speak(news.join(" ").trim());

  const hasLostFocus = document.activeElement === document.body;
  if (now !== progress && view.round && (hasLostFocus || racer?.moves === 0)) {
    const next =
      document.querySelector(".choices .sail") ?? byId("whereabouts");
    /** @type {HTMLElement} */ (next).focus({ preventScroll: true });
  }
  if (now !== progress) centreChart();
  if ((now !== progress || first !== winner) && !(racer && isRacing(racer))) {
    refreshLeaders();
  }
  progress = now;
  winner = first;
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

/** A narrow screen shows only part of the chart. */
function centreChart() {
  const chart = document.querySelector(".chart");
  const here = document.querySelector(".place.here");
  if (!chart || !here) return;
  const offset =
    here.getBoundingClientRect().x - chart.getBoundingClientRect().x;
  chart.scrollLeft += offset - chart.clientWidth / 8;
}

/** @param {Round} round */
function race({ category, difficulty, start, goal }) {
  const { crossings, trail, targets, mode, artwork } = view;
  const kind =
    mode === "daily"
      ? `the daily of ${dayName(startsAt - COUNTDOWN_MS)}`
      : mode;
  const banner = h(
    "div",
    { key: "banner", class: "banner" },
    h("img", { class: "artwork", src: artwork ?? undefined, alt: "" }),
    h(
      "div",
      {},
      h("h1", {}, `${capitalise(start)} to ${capitalise(goal)}`),
      h(
        "span",
        { class: "muted" },
        `${capitalise(category)} · ${difficulty} · ${kind}`,
      ),
    ),
    h("span", { id: "clock", role: "timer", "aria-label": "Your time" }),
  );

  const ways = targets.map((place) =>
    button(`Sail to ${capitalise(place)}`, () => sailTo(place), {
      // A button for the same place is another crossing now.
      key: `${trail.at(-1)} ${place}`,
      class: "sail primary",
    }),
  );
  const choices = h(
    "div",
    { key: "choices", class: "choices" },
    h("strong", { id: "whereabouts", tabindex: -1 }, whereabouts()),
    ways,
    ways.length > 0 && button("Give up", () => once("give up", giveUp)),
  );
  return [
    banner,
    trail.length > 0 && drawChart({ crossings, trail, targets, goal }, sailTo),
    choices,
  ];
}

function whereabouts() {
  const racer = ownRacer();
  const here = capitalise(view.trail.at(-1) ?? "");
  if (!racer) return "You are watching.";
  if (!here) return "You are in for the next round.";
  if (racer.gave_up) return `You gave up at ${here}.`;
  if (racer.finished_after_ms === null) return `You are at ${here}.`;
  return `You reached ${here} in ${seconds(racer.finished_after_ms)} and ${count(racer.moves, "crossing")}.`;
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
    const wish = { ...values, mode: "lobby" };
    rememberChoice(wish);
    return attempt("The round could not start.", () => startHere(wish));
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
