// The two states of bench/src/views/games.rs, in Colyseus's terms.

import { schema } from "@colyseus/schema";

function stateOf(secret) {
  const fields = { owner: "string", x: "int32", y: "int32", secret };
  const Unit = schema(fields, "Unit");
  const State = schema({ entries: { map: Unit } }, "State");
  return { Unit, State };
}

/** Everyone sees everything. */
export const shared = stateOf("int32");

/** A unit's `secret` goes only to clients whose `StateView` has that unit. */
export const owned = stateOf({ type: "int32", view: true });
