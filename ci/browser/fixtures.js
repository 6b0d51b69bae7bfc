// Commands and lines of history that several tests start from.

/** Opens a private table of Hearts. */
export const OPEN_HEARTS = {
  type: "Open",
  name: "North",
  settings: { target: 100, turn_seconds: 30, private: true },
};

/** A line of history that sets a key in a room of the `document` cartridge. */
export function setLine(room, key, value) {
  return { room, cartridge: "document", type: "Set", data: { key, value } };
}

/** The data of a `CreatureAdded` event. */
export function addedMonster(creature, name, x) {
  return {
    creature,
    name,
    side: "monster",
    player: null,
    max_hp: 8,
    armour: 12,
    cell: { x, y: 1 },
  };
}
