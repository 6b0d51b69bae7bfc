//! What `docs/visibility.md` shows.

use roomlog::serde_json::json;
use roomlog::{
    Caller, Context, Declared, Entities, Fold, Refusal, Rules, Snapshot, TestRoom, Watched,
};

#[roomlog::state]
#[derive(Default)]
struct Game {
    #[visible(everyone)]
    draws: u32,
    #[visible(each, owner, else = Vec::len)]
    hands: Entities<Vec<Card>>,
    deck: Watched<Vec<Card>>,
}

#[roomlog::state(public)]
struct Card {
    rank: u8,
}

#[roomlog::data]
enum Command {
    Draw,
    Shuffle,
}

#[roomlog::data]
enum Event {
    Stacked { deck: Vec<Card> },
    Drew { player: String },
}

impl Fold for Game {
    const NAME: &str = "cards";
    type Event = Event;

    fn apply(&mut self, event: Event) -> Result<(), Refusal> {
        match event {
            Event::Stacked { deck } => *self.deck.get_mut() = deck,
            Event::Drew { player } => {
                let card = self.deck.get_mut().pop().ok_or("the deck is empty")?;
                self.hands.get_or_insert_with(&player, Vec::new).push(card);
                self.draws += 1;
            }
        }
        Ok(())
    }
}

impl Snapshot for Game {
    const SCHEMA_VERSION: u32 = 1;
}

impl Rules for Game {
    type Command = Command;
    type View = Declared;

    fn decide(&self, command: Command, context: &mut Context<Self>) -> Result<Vec<Event>, Refusal> {
        let player = context.caller().actor.to_string();
        match command {
            Command::Draw => Ok(vec![Event::Drew { player }]),
            Command::Shuffle => {
                let mut deck = self.deck.get().clone();
                context.shuffle(&mut deck);
                Ok(vec![Event::Stacked { deck }])
            }
        }
    }
}

fn stacked(ranks: [u8; 3]) -> Event {
    let deck = ranks.map(|rank| Card { rank }).to_vec();
    Event::Stacked { deck }
}

#[test]
fn ann_sees_her_own_cards_and_counts_bobs() {
    let ann = Caller::player("ann");
    let mut room = TestRoom::<Game>::given([stacked([2, 13, 7])]);
    room.when(&ann, Command::Draw).accepted();
    room.when(&Caller::player("bob"), Command::Draw).accepted();

    let client = room.connect(&ann);
    let expected = json!({ "draws": 2, "hands": { "ann": [{ "rank": 7 }], "bob": 1 } });
    assert_eq!(room.view(client), expected);
}

mod checking {
    use roomlog::testing::{Twin, Twins};

    use super::*;

    #[test]
    fn ann_cannot_tell_what_bob_drew() {
        let ann = Caller::player("ann");
        let bob = Caller::player("bob");
        let mut twins = Twins::<Game>::given(&ann, [stacked([2, 7, 1])], [stacked([2, 7, 13])]);

        twins.when(&bob, Command::Draw).accepted();
        twins.when(&ann, Command::Draw).accepted();
        twins.only(Twin::Left, &bob, Command::Shuffle).accepted();
        twins.assert_same();
    }

    #[test]
    fn twins_notice_what_ann_does_see() {
        let ann = Caller::player("ann");
        let mut twins = Twins::<Game>::given(&ann, [stacked([2, 7, 1])], [stacked([2, 7, 13])]);
        twins.when(&ann, Command::Draw).accepted();
        assert!(twins.difference().is_some());
    }

    #[test]
    fn a_gm_sees_no_unmarked_field() {
        let mut room = TestRoom::<Game>::given([stacked([2, 13, 7])]);
        let client = room.connect(&Caller::gm("gm"));
        assert_eq!(room.view(client), json!({ "draws": 0, "hands": {} }));
    }
}

/// Creatures in the dark, whose hit points only the GM knows.
mod dungeon {
    use roomlog::disclosure::Sight;
    use roomlog::serde_json::json;
    use roomlog::{
        Caller, Context, Declared, Entities, Fold, Refusal, Rules, Snapshot, TestRoom, Viewer,
        Watched,
    };

    #[roomlog::state]
    #[derive(Default)]
    struct Dungeon {
        #[visible(each, when = |creature, viewer| viewer.sees(creature.cell))]
        creatures: Entities<Creature>,
        torch: Watched<(u16, u16)>,
    }

    #[roomlog::state(reader)]
    #[computed(health = Creature::health, of(hp))]
    struct Creature {
        #[visible(everyone)]
        cell: (u16, u16),
        #[visible(gm)]
        hp: u32,
    }

    impl Creature {
        fn health(&self, _: &Viewer) -> String {
            let word = if self.hp > 10 { "strong" } else { "bloodied" };
            word.into()
        }
    }

    #[roomlog::data]
    enum Command {
        Attack { name: String },
    }

    #[roomlog::data]
    enum Event {
        Appeared { name: String, creature: Creature },
        Hurt { name: String, hp: u32 },
    }

    impl Fold for Dungeon {
        const NAME: &str = "dungeon";
        type Event = Event;

        fn apply(&mut self, event: Event) -> Result<(), Refusal> {
            match event {
                Event::Appeared { name, creature } => {
                    self.creatures.insert(&name, creature);
                }
                Event::Hurt { name, hp } => {
                    self.creatures.get_mut(&name).ok_or("no such creature")?.hp = hp;
                }
            }
            Ok(())
        }
    }

    impl Snapshot for Dungeon {
        const SCHEMA_VERSION: u32 = 1;
    }

    impl Rules for Dungeon {
        type Command = Command;
        type View = Declared;

        fn decide(
            &self,
            command: Command,
            context: &mut Context<Self>,
        ) -> Result<Vec<Event>, Refusal> {
            match command {
                Command::Attack { name } => {
                    let target = self.creatures.read(&name);
                    let target = target.filter(|creature| context.sees(*creature.cell()));
                    let hp = target.ok_or("no such creature")?.hp().saturating_sub(5);
                    Ok(vec![Event::Hurt { name, hp }])
                }
            }
        }

        fn sight(&self) -> Option<Sight> {
            let (x, y) = *self.torch.get();
            let lit = x.saturating_sub(2)..=x.saturating_add(2);
            Some(Sight {
                group: lit.map(|x| (x, y)).collect(),
                ..Sight::default()
            })
        }
    }

    fn appeared(name: &str, cell: (u16, u16)) -> Event {
        let creature = Creature { cell, hp: 20 };
        Event::Appeared {
            name: name.into(),
            creature,
        }
    }

    fn attack(name: &str) -> Command {
        Command::Attack { name: name.into() }
    }

    fn ogre_and_hidden_spider() -> TestRoom<Dungeon> {
        TestRoom::given([appeared("ogre", (2, 0)), appeared("spider", (9, 0))])
    }

    #[test]
    fn a_player_sees_the_health_of_what_is_lit() {
        let mut room = ogre_and_hidden_spider();
        let ann = room.connect(&Caller::player("ann"));
        let ogre = json!({ "cell": [2, 0], "health": "strong" });
        assert_eq!(room.view(ann), json!({ "creatures": { "ogre": ogre } }));

        let gm = room.connect(&Caller::gm("gm"));
        assert_eq!(room.view(gm)["creatures"]["spider"]["hp"], 20);
    }

    #[test]
    fn a_hidden_creature_is_refused_like_a_missing_one() {
        let ann = Caller::player("ann");
        let mut twins =
            roomlog::testing::Twins::<Dungeon>::given(&ann, [appeared("spider", (9, 0))], []);
        twins.when(&ann, attack("spider")).refused("Refused");
        twins.assert_same();
    }

    #[test]
    fn an_intent_is_stale_only_if_its_sender_can_see_why() {
        let ann = Caller::player("ann");
        let gm = Caller::gm("gm");

        // The ogre goes from 20 hit points to 15, and still looks strong to Ann.
        let mut room = ogre_and_hidden_spider();
        let away = room.go_offline(&ann);
        room.when(&gm, attack("ogre")).accepted();
        let [outcome] = room.send_intents(&away, [attack("ogre")]);
        outcome.accepted();

        // It goes from 20 to 10, and now looks bloodied.
        let mut room = ogre_and_hidden_spider();
        let away = room.go_offline(&ann);
        room.when(&gm, attack("ogre")).accepted();
        room.when(&gm, attack("ogre")).accepted();
        let [outcome] = room.send_intents(&away, [attack("ogre")]);
        outcome.refused("IntentStale");
    }
}

/// A game that writes its own view.
mod ranked {
    use roomlog::serde_json::json;
    use roomlog::{Caller, Context, Entities, Fold, Refusal, Rules, Snapshot, TestRoom, Viewer};

    #[roomlog::state]
    #[derive(Default)]
    struct Quiz {
        scores: Entities<u32>,
    }

    #[roomlog::data]
    enum Command {
        Score,
    }

    #[roomlog::data]
    enum Event {
        Scored { player: String },
    }

    impl Fold for Quiz {
        const NAME: &str = "quiz";
        type Event = Event;

        fn apply(&mut self, Event::Scored { player }: Event) -> Result<(), Refusal> {
            *self.scores.get_or_insert_with(&player, || 0) += 1;
            Ok(())
        }
    }

    impl Snapshot for Quiz {
        const SCHEMA_VERSION: u32 = 1;
    }

    #[roomlog::data]
    struct Standing {
        score: u32,
        players_ahead: usize,
    }

    impl Rules for Quiz {
        type Command = Command;
        type View = Standing;

        fn view(&self, viewer: &Viewer) -> Standing {
            let score = self.scores.get(&viewer.actor).copied().unwrap_or(0);
            let ahead = self.scores.iter().filter(|(_, other)| **other > score);
            Standing {
                score,
                players_ahead: ahead.count(),
            }
        }

        fn decide(&self, _: Command, context: &mut Context<Self>) -> Result<Vec<Event>, Refusal> {
            let player = context.caller().actor.to_string();
            Ok(vec![Event::Scored { player }])
        }
    }

    #[test]
    fn a_player_sees_only_their_standing() {
        let mut room = TestRoom::<Quiz>::default();
        room.when(&Caller::player("bob"), Command::Score).accepted();
        let ann = room.connect(&Caller::player("ann"));
        assert_eq!(room.view(ann), json!({ "score": 0, "players_ahead": 1 }));
    }
}
