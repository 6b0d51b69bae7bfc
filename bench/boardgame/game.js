// The games of bench/src/views/games.rs, with what boardgame.io offers to make them cheap.

import { ActivePlayers } from "boardgame.io/dist/cjs/core.js";

function setup(context, { entities, viewers }) {
  const entries = {};
  for (let number = 0; number < entities; number++) {
    const owner = `player-${number % viewers}`;
    entries[`unit-${number}`] = { owner, x: 0, y: 0, secret: 0 };
  }
  return { entries };
}

function withoutOthersSecrets({ G, playerID }) {
  const viewer = `player-${playerID}`;
  const entries = {};
  for (const key in G.entries) {
    const unit = G.entries[key];
    const { owner, x, y } = unit;
    entries[key] = owner === viewer ? unit : { owner, x, y };
  }
  return { entries };
}

export function game({ hasOwners, sendsPatches }) {
  return {
    name: "units",
    setup: (context, size) => (size ? setup(context, size) : { entries: {} }),
    moves: {
      Set: {
        move({ G }, { key, value }) {
          G.entries[key] = value;
        },
        client: false,
      },
    },
    turn: { activePlayers: ActivePlayers.ALL },
    disableUndo: true,
    deltaState: sendsPatches,
    ...(hasOwners && { playerView: withoutOthersSecrets }),
  };
}
