// Bidders draw secret cards and bid on a lot, which a timer closes.

const DECK = [1, 2, 3, 4, 5, 6, 7, 8];

const isSeated = (state, actor) => actor in state.bidders;

export default {
  name: "auction",
  version: "1.2.0",
  schemaVersion: 1,
  initial: {
    bidders: {},
    hands: {},
    deck: [],
    lot: null,
    notes: {},
    chat: [],
    undo: null,
    startsAt: null,
  },

  commands: {
    Sit: (state, command, { caller }) =>
      isSeated(state, caller.actor)
        ? refuse("Seated", "you have a seat")
        : [{ type: "Sat", actor: caller.actor }],

    Deal(state, command, { shuffle, emit }) {
      let after = emit({ type: "Shuffled", deck: shuffle(DECK) });
      for (const actor of Object.keys(state.bidders)) {
        after = emit({ type: "Drew", actor, card: after.deck[0] });
      }
    },

    Open(state, command, context) {
      context.setTimer("close", 30_000, { type: "Close" });
      return [{ type: "Opened", at: context.now }];
    },

    Bid: {
      schema: {
        properties: { amount: { $ref: "#/$defs/coins" } },
        required: ["amount"],
        additionalProperties: false,
        $defs: { coins: { type: "integer", minimum: 1 } },
      },
      decide(state, { amount }, { caller, savepoint }) {
        if (amount <= state.lot.best) refuse("TooLow", "bid more");
        return {
          type: "Bid",
          actor: caller.actor,
          amount,
          before: savepoint(),
        };
      },
    },

    Close(state, command, { caller }) {
      if (!caller.isGm) refuse("Forbidden", "only a GM may do that");
      return [{ type: "Sold", actor: state.lot.by, price: state.lot.best }];
    },

    TakeBack(state, command, { takeBack }) {
      takeBack(state.undo);
    },

    // A macro, which rests on what it has read.
    Match(state, { rival }, { caller, defer }) {
      defer(1000);
      const amount = state.bidders[rival].coins;
      return [{ type: "Granted", actor: caller.actor, amount }];
    },

    Grant: (state, command) => [{ type: "Granted", ...command }],
    Note: (state, command) => [{ ...command, type: "Noted" }],
    Schedule: (state, command, { now }) => [
      { type: "Scheduled", at: now + 5000 },
    ],
    SetAway: (state, command) => [{ type: "Away", ...command }],

    Say: {
      personal: ["text"],
      decide: (state, { text }, { caller, personal }) => [
        { type: "Said", text: personal(caller.actor, text) },
      ],
    },
  },

  commandUpcasters: {
    Bid: [({ pennies }) => ({ amount: pennies / 100 })],
    Join: [() => ({ type: "Sit" })],
  },

  events: {
    Sat(state, { actor }) {
      state.bidders[actor] = { coins: 10, isAway: false, wish: "gold" };
    },
    Shuffled(state, { deck }) {
      state.deck = deck;
    },
    Drew(state, { actor }) {
      (state.hands[actor] ??= []).push(state.deck.shift());
    },
    Opened(state, { at }) {
      state.lot = { at, best: 0, by: null };
    },
    Bid(state, { actor, amount, before }) {
      Object.assign(state.lot, { best: amount, by: actor });
      state.undo = before;
    },
    Sold(state, { actor, price }) {
      if (actor !== null) state.bidders[actor].coins -= price;
      state.lot = null;
    },
    Granted: {
      schema: { properties: { amount: { type: "integer" } } },
      apply(state, { actor, amount }, stored) {
        // Before 1.2, grants were doubled.
        state.bidders[actor].coins += stored.minor < 2 ? 2 * amount : amount;
      },
    },
    Noted(state, { key, text }) {
      state.notes[key] = text;
    },
    Scheduled(state, { at }) {
      state.startsAt = at;
    },
    Away(state, { actor, isAway }) {
      state.bidders[actor].isAway = isAway;
    },
    Said(state, { text }) {
      state.chat.push(text);
    },
  },

  visible: {
    bidders: {
      each: {
        fields: {
          coins: { to: ["owner", "gm"], else: (coins) => coins >= 10 },
          isAway: "everyone",
          wish: (wish, viewer, { state }) => state.lot === null,
          isBest: {
            compute: (bidder, viewer, { key, state }) => state.lot?.by === key,
          },
        },
      },
    },
    hands: { each: { to: "owner", else: (hand) => hand.length } },
    deck: { each: (card, viewer) => viewer.isGm && card > 4 },
    lot: "everyone",
    notes: "gm",
    chat: "everyone",
    undo: "everyone",
    online: { compute: (state, viewer) => viewer.connected },
  },

  lobby: {
    create: ["Sit"],
    join: ["Sit"],
    listing(state) {
      const bidders = Object.keys(state.bidders).length;
      return bidders < 2 && { bidders };
    },
  },
  admit: (state, visitor) => (isSeated(state, visitor.actor) ? "play" : "no"),
  review: (state, caller) => isSeated(state, caller.actor) && "own_view",
  opensAt: (state) => state.startsAt,

  onPresence: (state) =>
    Object.entries(state.bidders).map(([actor, { isAway }]) => {
      const command = { type: "SetAway", actor, isAway: !isAway };
      return isAway
        ? { here: actor, command }
        : { gone: actor, for: 600_000, command };
    }),

  carryOver: (state, abandoned) =>
    abandoned.chat
      .slice(state.chat.length)
      .map((text) => ({ type: "Said", text })),

  readModels: {
    sales: {
      row: { buyer: "string", price: "integer", time: "time" },
      indexes: ["price"],
      events: {
        Sold(rows, { actor, price }, record) {
          rows[record.at] = { buyer: actor, price, time: record.time };
        },
      },
    },
    bids: {
      row: { count: "integer" },
      events: {
        Bid(rows, { actor }) {
          (rows[actor] ??= { count: 0 }).count += 1;
        },
        Sold(rows, { actor }) {
          rows[actor] = { count: 0 };
          delete rows[actor];
        },
      },
    },
    spenders: {
      of: "sales",
      row: { buyer: "string", spent: "integer", dearest: "integer" },
      totals: { buyer: "key", spent: "sum", dearest: "max" },
      indexes: ["spent"],
      public: true,
      parts: ({ buyer, price }) => [{ buyer, spent: price, dearest: price }],
    },
    streaks: {
      of: "sales",
      order: "time",
      row: { buyer: "string", length: "integer" },
      fold(results, { buyer }) {
        const length =
          results.last?.buyer === buyer ? results.last.length + 1 : 1;
        results.last = { buyer, length };
      },
    },
  },
};
