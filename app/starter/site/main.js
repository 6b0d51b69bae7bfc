import { Lobby, Room, guest } from "./assets/client.js";

const GAME = "NAME_OF_THE_GAME";
const host = new URL(".", location.href).href;
// Each tab is a player of its own. Leave `storage` out to have one for the whole browser.
const token = guest(host, { storage: sessionStorage });
const lobby = new Lobby(host, GAME, token);

const element = (id) => document.getElementById(id);

/** Takes a seat at an open table, or opens one. A reload comes back to it. */
async function findRoom() {
  const join = { type: "Join" };
  let name = sessionStorage.getItem(GAME);
  name ??= await lobby.match(join).catch((error) => {
    if (error.code !== "NotOpen") throw error;
    return lobby.create(join);
  });
  sessionStorage.setItem(GAME, name);
  return name;
}

function describe(view, me) {
  if (view.winner) return view.winner === me ? "You win!" : "You lose.";
  if (view.players.length < 2) {
    return "Waiting for another player. Open this page in a second tab.";
  }
  return view.players[view.turn] === me ? "Your turn." : "Their turn.";
}

function draw(view, me) {
  const isPlaying = view.players.length === 2 && !view.winner;
  element("status").textContent = describe(view, me);
  element("score").textContent = view.scores[me] ?? 0;
  element("last").textContent = view.lastRoll
    ? `You rolled ${view.lastRoll.pips}.`
    : "";
  element("roll").disabled = !isPlaying || view.players[view.turn] !== me;
  element("again").hidden = !view.winner;
}

function showProblem(text) {
  element("problem").textContent = text;
}

function showStatus(status, reason) {
  if (status === "live") showProblem("");
  if (status === "offline") showProblem("Reconnecting…");
  if (status === "closed") {
    showProblem(`This game has closed: ${reason}`);
    element("roll").disabled = true;
    element("again").hidden = false;
  }
}

element("again").onclick = () => {
  sessionStorage.removeItem(GAME);
  location.reload();
};

try {
  const room = new Room(host, await findRoom(), token, {
    view: (view) => draw(view, room.actor),
    status: showStatus,
  });
  element("roll").onclick = async () => {
    element("roll").disabled = true;
    const { refused } = await room.send({ type: "Roll" });
    showProblem(refused?.message ?? "");
    if (refused) element("roll").disabled = false;
  };
} catch (error) {
  showProblem(error.message);
  element("again").hidden = false;
}
