// Finding a table.

import { Lobby } from "roomlog-client";
import {
  HOST,
  attempt,
  byId,
  describe,
  element,
  playerName,
  showList,
  token,
} from "./page.js";

/** @import { CartridgeCommand } from "./hearts.js" */

const REFRESH_MS = 3000;
const OWN_GAMES = 5;

/** @type {Lobby<CartridgeCommand>} */
const lobby = new Lobby(HOST, "hearts", token);

/**
 * @param {string | null} invitedTo
 * @param {string | null} invitation
 * @returns {() => void} A function that hides it again.
 */
export function showLobby(invitedTo, invitation) {
  byId("lobby").hidden = false;
  byId("settings").hidden = invitedTo !== null;
  byId("start-title").textContent = invitedTo ? "You are invited" : "Play";
  byId("name").value ||= localStorage.getItem("name") ?? "";

  byId("start").onsubmit = (event) => {
    event.preventDefault();
    if (event.submitter === byId("open")) {
      enter(open);
    } else if (invitedTo) {
      enter(() => lobby.join(invitedTo, sit(), invitation ?? ""));
    } else {
      enter(matchOrOpen);
    }
  };

  refresh();
  const timer = setInterval(() => document.hidden || refresh(), REFRESH_MS);
  return () => {
    clearInterval(timer);
    byId("lobby").hidden = true;
  };
}

/** @param {() => Promise<string>} findRoom */
function enter(findRoom) {
  if (!byId("name").reportValidity()) return;
  localStorage.setItem("name", byId("name").value);
  attempt(byId("start"), async () => {
    location.hash = `table=${await findRoom()}`;
  });
}

/** @returns {CartridgeCommand} */
function sit() {
  return { type: "Sit", name: byId("name").value };
}

function open() {
  const settings = {
    target: byId("target").valueAsNumber,
    turn_seconds: byId("seconds").valueAsNumber,
    private: byId("private").checked,
  };
  return lobby.create({ type: "Open", name: byId("name").value, settings });
}

function matchOrOpen() {
  return lobby.match(sit()).catch((error) => {
    if (error.code === "NotOpen") return open();
    throw error;
  });
}

async function refresh() {
  let status = "";
  try {
    const [{ rooms }, mine, leaderboard] = await Promise.all([
      lobby.list(),
      lobby.mine(),
      lobby.lookup("leaderboard"),
    ]);
    showTables(rooms);
    showOwnGames(mine.slice(0, OWN_GAMES));
    showLeaders(leaderboard);
  } catch (error) {
    status = `Waiting: ${describe(error)}`;
  }
  if (!byId("lobby").hidden) byId("status").textContent = status;
}

/** @param {{room: string, listing: any}[]} rooms */
function showTables(rooms) {
  const items = showList(
    byId("tables"),
    rooms,
    ({ room }) => room,
    ({ room }) => {
      const item = element("li", "");
      const button = item.appendChild(element("button", ""));
      button.onclick = () => enter(() => lobby.join(room, sit()));
      return item;
    },
  );
  for (const [index, { listing }] of rooms.entries()) {
    const { host, players, target } = listing;
    items[index].children[0].textContent =
      `Join ${playerName(host)}: ${players} of 4 seated, to ${target}`;
  }
}

/** @param {{room: string, since: string}[]} rooms */
function showOwnGames(rooms) {
  showList(
    byId("mine"),
    rooms,
    ({ room }) => room,
    ({ room, since }) => {
      const item = element("li", "");
      const link = element("a", new Date(since).toLocaleString());
      item.appendChild(link).setAttribute("href", `#table=${room}`);
      return item;
    },
  );
}

/**
 * @param {{
 *   top: {name: string | null, elo: number}[],
 *   my_rank: number | null,
 * }} leaderboard
 */
function showLeaders({ top, my_rank }) {
  const items = top.map(({ name, elo }) =>
    element("li", `${playerName(name)}: ${elo}`),
  );
  byId("leaders").replaceChildren(...items);
  byId("rank").textContent = my_rank ? `Your rank is ${my_rank}.` : "";
}
