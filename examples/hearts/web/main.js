// The address says what is shown: `#` is the lobby, `#table=ROOM` a table, and
// `#join=ROOM&invitation=…` an invitation.

import { showLobby } from "./lobby.js";
import { showProblem } from "./page.js";
import { showTable } from "./table.js";

let leave = () => {};

function show() {
  leave();
  showProblem("");
  const address = new URLSearchParams(location.hash.slice(1));
  const table = address.get("table");
  leave = table
    ? showTable(table)
    : showLobby(address.get("join"), address.get("invitation"));
}

addEventListener("hashchange", show);
show();
