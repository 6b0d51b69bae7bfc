// The page for `route`: the first page, an invitation, or a room.

import { h, render } from "./dom.js";
import { showHome } from "./route-home.js";
import { racerName } from "./route-names.js";
import { enterRoom } from "./route-room.js";
import { lobby } from "./route-start.js";
import {
  addressOf,
  byId,
  checkLink,
  dropFromLink,
  explain,
  link,
  showDeadEnd,
  signIn,
} from "./seat.js";

async function start() {
  if (!checkLink()) return;
  byId("home").setAttribute("href", addressOf());
  const room = link.get("room");
  const invitation = link.get("invitation");

  let me;
  try {
    me = await signIn();
    if (room && invitation) {
      await lobby.join(room, { type: "Join" }, invitation);
    }
  } catch (error) {
    showDeadEnd(explain(error));
    return;
  }
  if (invitation) dropFromLink("invitation");

  render(byId("you"), "You are ", h("strong", {}, racerName(me.actor)));
  if (room) enterRoom(me);
  else showHome(me);
}

start();
