// Before the table: the list of campaigns, and an invitation.

import { field, form, submitButton } from "./controls.js";
import { h } from "./dom.js";
import { announce } from "./outcomes.js";
import {
  addressOf,
  dropFromLink,
  explain,
  link,
  lobbyOf,
  memory,
  showAlone,
  showDeadEnd,
  signIn,
} from "./seat.js";

const lobby = lobbyOf("tabletop");

export async function showCampaigns() {
  if (!link.has("token") && !memory.get("has-joined")) {
    showAlone("A table for your evening", ...howToStart());
    return;
  }

  let me, rooms;
  try {
    me = await signIn();
    rooms = await lobby.mine();
  } catch (error) {
    showAlone(
      "This link does not work",
      h("p", {}, explain(error)),
      ...howToStart(),
    );
    return;
  }

  const list = rooms.length > 0 && [
    h("h2", {}, "Your campaigns"),
    h("ul", { class: "campaigns" }, rooms.map(campaignItem)),
  ];
  if (me.role === "gm") showAlone("Start a campaign", newCampaignForm(), list);
  else showAlone("A table for your evening", list, ...howToStart());
}

function howToStart() {
  /** @param {Record<string, string>} values */
  function useToken({ token }) {
    location.hash = String(new URLSearchParams({ token: token.trim() }));
  }
  const command = h("code", {}, "roomlog token --actor NAME --role gm");
  return [
    h("p", {}, "To play, open the link that your GM sent you."),
    h(
      "p",
      {},
      "To start a campaign, you need a GM’s token. Whoever runs this host makes one with ",
      command,
      ".",
    ),
    form(
      "sign-in",
      useToken,
      field("Your token", "token", { required: true }),
      submitButton("Sign in"),
    ),
  ];
}

function newCampaignForm() {
  /** @param {Record<string, string>} values */
  async function create({ title }) {
    try {
      const room = await lobby.create({
        type: "SetTitle",
        title: title.trim(),
      });
      location.hash = addressOf({ room });
    } catch (error) {
      announce(`The campaign was not started. ${explain(error)}`);
    }
  }
  const title = field("Its name", "title", {
    required: true,
    placeholder: "The Sunken Crypt",
  });
  return form("campaign", create, title, submitButton("Start"));
}

/** @param {{room: string, since: string}} campaign */
function campaignItem({ room, since }) {
  const title = memory.get(`title:${room}`) ?? "A campaign";
  const day = new Date(since).toLocaleDateString("en-GB", {
    dateStyle: "medium",
  });
  return h(
    "li",
    {},
    h("a", { href: addressOf({ room }) }, title),
    h("span", { class: "muted" }, day),
  );
}

/** Tells whether they have a seat already. If not, it asks them to take one. */
export async function acceptInvitation() {
  const room = link.get("room") ?? "";
  let rooms;
  try {
    rooms = await lobby.mine();
  } catch (error) {
    showDeadEnd(explain(error));
    return false;
  }

  const hasSeat = rooms.some((own) => own.room === room);
  if (hasSeat) dropFromLink("invitation");
  else askForName(room);
  return hasSeat;
}

/**
 * Joining loads the page again, at the table.
 * @param {string} room
 */
function askForName(room) {
  /** @param {Record<string, string>} values */
  async function join({ name }) {
    try {
      await lobby.join(
        room,
        { type: "Join", name: name.trim() },
        link.get("invitation") ?? "",
      );
      memory.set("has-joined", "yes");
      location.replace(addressOf({ room }));
    } catch (error) {
      announce(`You could not join. ${explain(error)}`, { stays: true });
    }
  }
  const name = field("What should the others call you?", "name", {
    required: true,
  });
  showAlone(
    "You are invited to the table",
    form("join", join, name, submitButton("Join")),
  );
}
