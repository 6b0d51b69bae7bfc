const seated = ["ann", "bob"].map((actor) => ({ type: "Sat", actor }));
const bid = (amount) => ({ type: "Bid", amount });
const grant = (actor, amount) => ({ type: "Grant", actor, amount });

function sold(given, price) {
  const room = given(seated);
  room.when("ann", { type: "Open" });
  room.when("ann", bid(price - 1));
  room.when("bob", bid(price));
  room.advance(30_000);
  return room;
}

export default {
  "dice follow the seed, and emit gives the state after an event"({
    given,
    equal,
    ok,
  }) {
    const deal = (seed) => {
      const room = given(seated, { seed });
      const [{ deck }, ...drawn] = room
        .when("ann", { type: "Deal" })
        .accepted();
      equal(deck.toSorted(), [1, 2, 3, 4, 5, 6, 7, 8]);
      equal(
        drawn.map((event) => event.card),
        deck.slice(0, 2),
      );
      return String(deck);
    };
    equal(deal(1), deal(1));
    ok(deal(1) !== deal(2));
  },

  "each viewer sees what the marks say"({ given, gm, equal }) {
    const room = given([
      ...seated,
      { type: "Shuffled", deck: [3, 8, 1, 5] },
      { type: "Drew", actor: "ann" },
      { type: "Noted", key: "$savepoint", text: "cheat" },
    ]);
    const bidder = { isAway: false, wish: "gold", isBest: false };
    const common = { lot: null, chat: [], undo: null, online: [] };
    equal(room.view("ann"), {
      ...common,
      bidders: {
        ann: { ...bidder, coins: 10 },
        bob: { ...bidder, coins: true },
      },
      hands: { ann: [3] },
      deck: [],
    });
    const { hands, deck, notes } = room.view(gm());
    equal(
      { hands, deck, notes },
      { hands: { ann: 1 }, deck: [8, 5], notes: { $savepoint: "cheat" } },
    );
  },

  "a timer outlasts a restart, and runs as a GM"({ given, equal }) {
    const room = given(seated);
    room
      .when("ann", { type: "Open" })
      .then([{ type: "Opened", at: Date.UTC(2030, 0) }]);
    room.when("bob", bid(4)).accepted();
    room.when("bob", { type: "Close" }).refused("Forbidden");
    room.restart();
    room.advance(29_000);
    equal(room.state().bidders.bob.coins, 10);
    room.advance(1000);
    equal(room.state().bidders.bob.coins, 6);
  },

  "schemas are enforced, and older commands are upcast"({ given, equal }) {
    const room = given(seated);
    room.when("ann", { type: "Open" });
    for (const amount of [0, 1.5, "2", undefined]) {
      room.when("ann", bid(amount)).refused("InvalidInput");
    }
    room.when("ann", grant("ann", "lots")).refused("InvalidInput");
    equal(
      room.when("ann", { type: "Bid", pennies: 300 }).accepted()[0].amount,
      3,
    );
    room.when("cy", { type: "Join" }).then([{ type: "Sat", actor: "cy" }]);
  },

  "a macro is void only if what it read looks different"({ given, gm }) {
    const room = given(seated);
    const match = () => room.send(gm("ann"), { type: "Match", rival: "bob" });

    const holds = match();
    room.when(gm(), grant("ann", 1));
    room.when(gm(), { type: "SetAway", actor: "bob", isAway: true });
    holds().accepted();

    const stale = match();
    room.when(gm(), grant("bob", 1));
    stale().refused("script:stale");
  },

  "an offline intent is stale by what its sender can see"({ given, gm }) {
    const room = given(seated);
    const match = { type: "Match", rival: "bob" };

    let comeBack = room.goOffline("ann");
    room.when(gm(), grant("bob", 5));
    comeBack(match)[0].accepted();

    comeBack = room.goOffline("ann");
    room.when(gm(), grant("bob", -10));
    comeBack(match)[0].refused("IntentStale");
  },

  "what an emitted event reads is a premise too"({ given, gm }) {
    const room = given(seated);
    const comeBack = room.goOffline("ann");
    room.when(gm(), { type: "Deal" });
    comeBack({ type: "Deal" })[0].refused("IntentStale");
  },

  "a take-back keeps the chat, and no view shows a savepoint"({
    given,
    equal,
  }) {
    const room = given(seated);
    room.when("ann", { type: "Open" });
    room.when("ann", bid(2));
    room.when("bob", bid(9));
    equal(room.view("ann").undo, null);

    room.when("bob", { type: "Say", text: "oops" });
    room.when("bob", { type: "TakeBack" }).accepted();
    const { lot, chat } = room.view("ann");
    equal([lot.best, chat], [2, ["oops"]]);
    equal(JSON.stringify(room.state()).includes("oops"), false);
  },

  "the lobby and presence go by the rules"({ given, equal }) {
    const room = given();
    room.whenCreating("ann", { type: "Sit" }).accepted();
    room.whenJoining("bob", { type: "Sit" }).accepted();
    room.whenJoining("cy", { type: "Sit" }).refused("NotOpen");
    room.whenInvited("cy", { type: "Sit" }).accepted();

    room.connect("ann");
    room.connect("bob")();
    room.advance(600_100);
    const { bidders, online } = room.view("ann");
    equal(
      [bidders.ann.isAway, bidders.bob.isAway, online],
      [false, true, ["ann"]],
    );

    room.connect("bob");
    room.advance(100);
    equal(room.state().bidders.bob.isAway, false);
  },

  "nothing is played before the start"({ given, gm }) {
    const room = given(seated);
    room.when(gm(), { type: "Schedule" });
    room.when("ann", { type: "Open" }).refused("NotStarted");
    room.advance(5000);
    room.when("ann", { type: "Open" }).accepted();
  },

  "read models have rows, totals and folds"({ given, rows, equal }) {
    const [one, other] = [sold(given, 3), sold(given, 5)];
    equal(rows("bids", one), { ann: { count: 1 } });
    equal(rows("spenders", one, other), {
      bob: { buyer: "bob", spent: 8, dearest: 5 },
    });
    equal(rows("streaks", one, other), { last: { buyer: "bob", length: 2 } });

    one.checkout("1@2");
    equal(rows("bids", one), {});
  },

  "Bob learns nothing of Ann's cards, or of the GM's notes"({ twins, gm }) {
    const dealt = (deck) => [
      ...seated,
      { type: "Shuffled", deck },
      { type: "Drew", actor: "ann" },
    ];
    const both = twins("bob", dealt([1, 2, 3]), dealt([3, 1]));
    both
      .only("left", gm(), { type: "Note", key: "plan", text: "cheat" })
      .accepted();
    both.goOffline();
    both.only("right", gm(), grant("ann", 3)).accepted();
    both.comeBack({ type: "Open" }, bid(1));
    both.restart();
    both.advance(30_000);
  },
};
