//! What `docs/multiplayer.md` shows.

use roomlog::serde_json::{Value, json};
use roomlog::{
    Admission, Caller, Context, Declared, Fold, Refusal, Rules, Snapshot, TestRoom, Watched,
};

#[roomlog::state(public)]
#[derive(Default)]
struct Table {
    is_private: bool,
    seats: Watched<Vec<String>>,
}

#[roomlog::data]
enum Command {
    Open { is_private: bool },
    Sit,
}

#[roomlog::data]
enum Event {
    Opened { is_private: bool },
    Sat { player: String },
}

impl Fold for Table {
    const NAME: &str = "table";
    type Event = Event;

    fn apply(&mut self, event: Event) -> Result<(), Refusal> {
        match event {
            Event::Opened { is_private } => self.is_private = is_private,
            Event::Sat { player } => self.seats.get_mut().push(player),
        }
        Ok(())
    }
}

impl Snapshot for Table {
    const SCHEMA_VERSION: u32 = 1;
}

impl Rules for Table {
    type Command = Command;
    type View = Declared;
    const CREATE_COMMANDS: &[&str] = &["Open"];
    const JOIN_COMMANDS: &[&str] = &["Sit"];

    fn listing(&self) -> Option<Value> {
        let is_open = !self.is_private && self.seats.get().len() < 2;
        is_open.then(|| json!({ "players": self.seats.get().len() }))
    }

    fn admit(&self, visitor: &Caller) -> Admission {
        let seats = self.seats.get();
        if seats.iter().any(|player| visitor.actor == player) {
            Admission::Play
        } else if self.is_private {
            Admission::No
        } else {
            Admission::Watch
        }
    }

    fn decide(&self, command: Command, context: &mut Context<Self>) -> Result<Vec<Event>, Refusal> {
        let player = context.caller().actor.to_string();
        match command {
            Command::Open { is_private } if self.seats.get().is_empty() => {
                Ok(vec![Event::Opened { is_private }, Event::Sat { player }])
            }
            Command::Open { .. } => Err(Refusal::new("Opened", "the table is open already")),
            Command::Sit if self.seats.get().contains(&player) => Ok(vec![]),
            Command::Sit if self.seats.get().len() < 2 => Ok(vec![Event::Sat { player }]),
            Command::Sit => Err(Refusal::new("Full", "the table is full")),
        }
    }
}

#[test]
fn two_strangers_fill_a_table() {
    let [ann, bob, cy] = ["ann", "bob", "cy"].map(Caller::player);
    let mut room = TestRoom::<Table>::default();

    let open = Command::Open { is_private: false };
    room.when_creating(&ann, open).accepted();
    room.when_joining(&bob, Command::Sit).accepted();
    room.when_joining(&cy, Command::Sit).refused("NotOpen");
    assert_eq!(room.state().admit(&cy), Admission::Watch);
}

mod testing {
    use super::*;

    #[test]
    fn a_private_table_takes_only_the_invited() {
        let [ann, bob, cy] = ["ann", "bob", "cy"].map(Caller::player);
        let mut room = TestRoom::<Table>::default();
        let open = Command::Open { is_private: true };
        room.when_creating(&ann, open).accepted();
        assert_eq!(room.state().listing(), None);

        room.when_joining(&bob, Command::Sit).refused("NotOpen");
        room.when_invited(&bob, Command::Sit).accepted();
        room.when_invited(&cy, Command::Sit).refused("Full");
        assert_eq!(room.state().admit(&cy), Admission::No);
    }
}

/// The table once play has begun: the players move one piece, and the game ends on square 10.
mod playing {
    use std::time::Duration;

    use roomlog::serde_json::json;
    use roomlog::{
        Caller, Context, Declared, Fold, OnPresence, Refusal, Review, Rules, Savepoint, Snapshot,
        TestRoom, Viewer, Watched,
    };

    #[roomlog::state(public)]
    #[computed(online = Table::online, of())]
    #[derive(Default)]
    struct Table {
        seats: Watched<Vec<Seat>>,
        square: Watched<u32>,
        chat: Watched<Vec<String>>,
        #[visible(nobody)]
        before_last_move: Watched<Option<Savepoint>>,
    }

    #[roomlog::state(public)]
    struct Seat {
        player: String,
        is_away: bool,
    }

    impl Table {
        fn online(&self, viewer: &Viewer) -> Vec<bool> {
            let seats = self.seats.get().iter();
            seats
                .map(|seat| viewer.is_connected(&seat.player))
                .collect()
        }
    }

    #[roomlog::data]
    enum Command {
        Move { to: u32 },
        Undo,
        Say { text: String },
        SetAway { player: String, is_away: bool },
    }

    #[roomlog::data]
    enum Event {
        Sat { player: String },
        Moved { to: u32, before: Savepoint },
        Said { text: String },
        AwaySet { player: String, is_away: bool },
    }

    impl Fold for Table {
        const NAME: &str = "table";
        type Event = Event;

        fn apply(&mut self, event: Event) -> Result<(), Refusal> {
            match event {
                Event::Sat { player } => {
                    let is_away = false;
                    self.seats.get_mut().push(Seat { player, is_away });
                }
                Event::Moved { to, before } => {
                    *self.square.get_mut() = to;
                    *self.before_last_move.get_mut() = Some(before);
                }
                Event::Said { text } => self.chat.get_mut().push(text),
                Event::AwaySet { player, is_away } => {
                    let seat = self
                        .seats
                        .get_mut()
                        .iter_mut()
                        .find(|seat| seat.player == player);
                    seat.ok_or("no such player")?.is_away = is_away;
                }
            }
            Ok(())
        }
    }

    impl Snapshot for Table {
        const SCHEMA_VERSION: u32 = 1;
    }

    impl Rules for Table {
        type Command = Command;
        type View = Declared;

        fn decide(
            &self,
            command: Command,
            context: &mut Context<Self>,
        ) -> Result<Vec<Event>, Refusal> {
            match command {
                Command::Move { to } => {
                    let before = context.savepoint();
                    Ok(vec![Event::Moved { to, before }])
                }
                Command::Undo => {
                    let before = self.before_last_move.get().ok_or("nobody has moved")?;
                    context.take_back(before);
                    Ok(vec![])
                }
                Command::Say { text } => Ok(vec![Event::Said { text }]),
                Command::SetAway { player, is_away } => {
                    context.caller().must_be_gm()?;
                    Ok(vec![Event::AwaySet { player, is_away }])
                }
            }
        }

        fn on_presence(&self) -> Vec<OnPresence<Command>> {
            let mut waiting = Vec::new();
            for seat in self.seats.get() {
                let command = Command::SetAway {
                    player: seat.player.clone(),
                    is_away: !seat.is_away,
                };
                waiting.push(if seat.is_away {
                    OnPresence::here(&seat.player, command)
                } else {
                    OnPresence::gone(&seat.player, Duration::from_secs(15), command)
                });
            }
            waiting
        }

        fn carry_over(&self, abandoned: &Self) -> Vec<Event> {
            let kept = self.chat.get().len();
            let said_since = abandoned.chat.get().iter().skip(kept).cloned();
            said_since.map(|text| Event::Said { text }).collect()
        }

        fn review(&self, caller: &Caller) -> Review {
            let seats = self.seats.get();
            let has_played = seats.iter().any(|seat| caller.actor == seat.player);
            let is_over = *self.square.get() >= 10;
            if has_played && is_over {
                Review::Full
            } else {
                Review::No
            }
        }
    }

    fn table_with_ann() -> TestRoom<Table> {
        TestRoom::given([Event::Sat {
            player: "ann".into(),
        }])
    }

    #[test]
    fn ann_is_away_after_15_seconds_and_until_she_returns() {
        let ann = Caller::player("ann");
        let mut room = table_with_ann();

        let client = room.connect(&ann);
        assert_eq!(room.view(client)["online"], json!([true]));
        room.disconnect(client);
        room.advance(Duration::from_secs(15));
        assert!(room.state().seats.get()[0].is_away);

        let client = room.connect(&ann);
        assert_eq!(room.view(client)["seats"][0]["is_away"], false);
    }

    #[test]
    fn an_undo_keeps_the_chat() {
        let ann = Caller::player("ann");
        let mut room = table_with_ann();
        room.when(&ann, Command::Move { to: 3 }).accepted();
        room.when(
            &ann,
            Command::Say {
                text: "Oops".into(),
            },
        )
        .accepted();
        room.when(&ann, Command::Undo).accepted();

        assert_eq!(*room.state().square.get(), 0);
        assert_eq!(*room.state().chat.get(), ["Oops"]);
        assert_eq!(room.at().branch, 2);
    }

    #[test]
    fn a_move_does_not_make_chat_stale() {
        let mut room = table_with_ann();
        let away = room.go_offline(&Caller::player("bob"));
        room.when(&Caller::player("ann"), Command::Move { to: 3 })
            .accepted();
        let [said] = room.send_intents(&away, [Command::Say { text: "Hi".into() }]);
        said.accepted();
    }

    #[test]
    fn only_its_players_review_a_finished_game() {
        let ann = Caller::player("ann");
        let mut room = table_with_ann();
        assert_eq!(room.state().review(&ann), Review::No);
        room.when(&ann, Command::Move { to: 10 }).accepted();
        assert_eq!(room.state().review(&ann), Review::Full);
        assert_eq!(room.state().review(&Caller::player("cy")), Review::No);
    }
}
