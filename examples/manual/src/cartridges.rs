//! What `docs/cartridges.md` shows.

use roomlog::{Caller, Context, Declared, Entities, Fold, Refusal, Rules, Snapshot, TestRoom};

#[roomlog::state(public)]
#[derive(Default)]
struct Arena {
    fighters: Entities<Fighter>,
}

#[roomlog::state(public)]
struct Fighter {
    hp: u32,
}

#[roomlog::data]
enum Command {
    Join,
    Strike { target: String },
}

#[roomlog::data]
enum Event {
    Joined { fighter: String },
    Hit { fighter: String, damage: u32 },
}

impl Fold for Arena {
    const NAME: &str = "arena";
    type Event = Event;

    fn apply(&mut self, event: Event) -> Result<(), Refusal> {
        match event {
            Event::Joined { fighter } => {
                self.fighters.insert(&fighter, Fighter { hp: 20 });
            }
            Event::Hit { fighter, damage } => {
                let fighter = self.fighters.get_mut(&fighter).ok_or("no such fighter")?;
                fighter.hp = fighter.hp.saturating_sub(damage);
            }
        }
        Ok(())
    }
}

impl Snapshot for Arena {
    const SCHEMA_VERSION: u32 = 1;
}

impl Rules for Arena {
    type Command = Command;
    type View = Declared;

    fn decide(&self, command: Command, context: &mut Context<Self>) -> Result<Vec<Event>, Refusal> {
        let actor = context.caller().actor.to_string();
        let has_joined = self.fighters.contains(&actor);
        match command {
            Command::Join if has_joined => Err(Refusal::new("Joined", "you are in already")),
            Command::Join => Ok(vec![Event::Joined { fighter: actor }]),
            Command::Strike { .. } if !has_joined => Err(Refusal::new("NotJoined", "join first")),
            Command::Strike { target: fighter } => {
                let damage = context.roll(6);
                Ok(vec![Event::Hit { fighter, damage }])
            }
        }
    }
}

#[test]
fn a_fighter_joins_and_strikes() {
    let ann = Caller::player("ann");
    let strike = |name: &str| Command::Strike {
        target: name.into(),
    };
    let mut room = TestRoom::<Arena>::given([Event::Joined {
        fighter: "bob".into(),
    }]);

    room.when(&ann, strike("bob")).refused("NotJoined");
    room.when(&ann, Command::Join).accepted();
    room.when(&ann, strike("cy")).refused("Refused");
    room.when(&ann, strike("bob")).accepted();
    assert!(room.state().fighters.get("bob").unwrap().hp < 20);
}

mod testing {
    use super::*;

    #[test]
    fn joining_survives_a_crash_and_can_be_undone() {
        let ann = Caller::player("ann");
        let mut room = TestRoom::<Arena>::with_seed(7);
        let before = room.at();

        let joined = Event::Joined {
            fighter: "ann".into(),
        };
        room.when(&ann, Command::Join).then([joined]);

        room.crash_and_reload();
        room.when(&ann, Command::Join).refused("Joined");

        room.checkout(before);
        assert!(room.state().fighters.is_empty());
    }
}

mod writing {
    use roomlog::{At, Origin, Store, Writer};

    use super::{Arena, Event};

    async fn join_and_undo(database: &str) -> Result<(), roomlog::Error> {
        let store = Store::open(database).await?;
        let mut arena = Writer::<Arena>::open(&store, "friday").await?;
        let ann = Origin::new("ann", store.now());

        let joined = Event::Joined {
            fighter: "ann".into(),
        };
        arena.commit("join-1", &ann, &[joined]).await?;
        assert!(arena.state().fighters.contains("ann"));

        arena.checkout("undo-1", &ann, At::START).await?;
        assert!(arena.state().fighters.is_empty());
        Ok(())
    }

    #[tokio::test]
    async fn a_writer_commits_and_checks_out() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("roomlog.db");
        join_and_undo(file.to_str().unwrap()).await.unwrap();
    }
}

/// The arena with steps, timers, a deferred command, chat and a shared start.
mod larger {
    use std::time::Duration;

    use roomlog::{
        Caller, Context, Declared, Entities, Fold, Named, Personal, Refusal, Rules, Sensitive,
        Singleton, Snapshot, TestRoom, Time, Watched,
    };

    #[roomlog::state(public)]
    #[derive(Default)]
    struct Arena {
        fighters: Entities<Fighter>,
        bout: Singleton<Bout>,
        chat: Watched<Vec<Personal<String>>>,
    }

    #[roomlog::state(public)]
    #[derive(Default)]
    struct Bout {
        starts_at: Option<Time>,
    }

    impl Named for Bout {
        const NAME: &str = "bout";
    }

    #[roomlog::state(public, reader)]
    struct Fighter {
        hp: u32,
        cell: (u16, u16),
    }

    #[roomlog::data]
    enum Command {
        Strike { target: String },
        Move { to: (u16, u16) },
        Poison { target: String },
        Cure { target: String },
        Sicken { target: String },
        Curse { target: String },
        Say { text: Sensitive<String> },
        CountDown,
    }

    #[roomlog::data]
    enum Event {
        Joined { fighter: String },
        Moved { fighter: String, to: (u16, u16) },
        Hit { fighter: String, damage: u32 },
        Fell { fighter: String },
        Said { text: Personal<String> },
        StartSet { time: Time },
    }

    impl Arena {
        fn fighter_mut(&mut self, name: &str) -> Result<&mut Fighter, Refusal> {
            Ok(self.fighters.get_mut(name).ok_or("no such fighter")?)
        }
    }

    impl Fold for Arena {
        const NAME: &str = "arena";
        type Event = Event;

        fn apply(&mut self, event: Event) -> Result<(), Refusal> {
            match event {
                Event::Joined { fighter } => {
                    let cell = (0, 0);
                    self.fighters.insert(&fighter, Fighter { hp: 20, cell });
                }
                Event::Moved { fighter, to } => self.fighter_mut(&fighter)?.cell = to,
                Event::Hit { fighter, damage } => {
                    let fighter = self.fighter_mut(&fighter)?;
                    fighter.hp = fighter.hp.saturating_sub(damage);
                }
                Event::Fell { fighter } => {
                    self.fighters.remove(&fighter);
                }
                Event::Said { text } => self.chat.get_mut().push(text),
                Event::StartSet { time } => self.bout.get_mut().starts_at = Some(time),
            }
            Ok(())
        }
    }

    impl Snapshot for Arena {
        const SCHEMA_VERSION: u32 = 1;
    }

    impl Rules for Arena {
        type Command = Command;
        type View = Declared;

        fn decide(
            &self,
            command: Command,
            context: &mut Context<Self>,
        ) -> Result<Vec<Event>, Refusal> {
            match command {
                Command::Strike { target } => {
                    let fighter = target.clone();
                    let damage = context.roll(6);
                    let after = context.emit(Event::Hit { fighter, damage })?;

                    let has_fallen = after.fighters.get(&target).is_some_and(|one| one.hp == 0);
                    if has_fallen {
                        return Ok(vec![Event::Fell { fighter: target }]);
                    }
                    Ok(vec![])
                }
                Command::Move { to } => {
                    let fighter = context.caller().actor.to_string();
                    Ok(vec![Event::Moved { fighter, to }])
                }
                Command::Poison { target } => {
                    let name = format!("poison-{target}");
                    let later = Command::Sicken { target };
                    context.set_timer(&name, Duration::from_secs(30), &later)?;
                    Ok(vec![])
                }
                Command::Cure { target } => {
                    context.cancel_timer(&format!("poison-{target}"));
                    Ok(vec![])
                }
                Command::Sicken { target: fighter } => {
                    context.caller().must_be_gm()?;
                    Ok(vec![Event::Hit { fighter, damage: 5 }])
                }
                Command::Curse { target: fighter } => {
                    let victim = self.fighters.read(&fighter).ok_or("no such fighter")?;
                    let damage = victim.hp() / 2;
                    context.defer(Duration::from_secs(2));
                    Ok(vec![Event::Hit { fighter, damage }])
                }
                Command::Say { text } => {
                    let author = context.caller().actor.clone();
                    let text = context.personal(&author, text)?;
                    Ok(vec![Event::Said { text }])
                }
                Command::CountDown => {
                    let time = context.now() + Duration::from_secs(3);
                    Ok(vec![Event::StartSet { time }])
                }
            }
        }

        fn opens_at(&self) -> Option<Time> {
            self.bout.get().starts_at
        }
    }

    fn ann() -> Caller {
        Caller::player("ann")
    }

    fn bob() -> String {
        "bob".into()
    }

    fn arena_with_bob() -> TestRoom<Arena> {
        TestRoom::given([Event::Joined { fighter: bob() }])
    }

    fn bobs_hp(room: &TestRoom<Arena>) -> u32 {
        room.state().fighters.get("bob").unwrap().hp
    }

    #[test]
    fn the_last_hit_and_the_fall_are_one_commit() {
        let wound = Event::Hit {
            fighter: bob(),
            damage: 19,
        };
        let mut room = arena_with_bob().and([wound]);
        let events = room
            .when(&ann(), Command::Strike { target: bob() })
            .accepted();
        assert!(matches!(
            events[..],
            [Event::Hit { .. }, Event::Fell { .. }]
        ));
    }

    #[test]
    fn a_timer_survives_a_crash_and_fires_once() {
        let mut room = arena_with_bob();
        room.when(&ann(), Command::Sicken { target: bob() })
            .refused("Forbidden");
        room.when(&ann(), Command::Poison { target: bob() })
            .accepted();
        room.crash_and_reload();
        room.advance(Duration::from_secs(90));
        assert_eq!(bobs_hp(&room), 15);
    }

    #[test]
    fn a_cancelled_timer_does_not_fire() {
        let mut room = arena_with_bob();
        room.when(&ann(), Command::Poison { target: bob() })
            .accepted();
        room.when(&ann(), Command::Cure { target: bob() })
            .accepted();
        room.advance(Duration::from_secs(90));
        assert_eq!(bobs_hp(&room), 20);
    }

    #[test]
    fn a_curse_survives_a_move_but_not_a_hit() {
        let mut room = arena_with_bob();

        let curse = room.send(&ann(), Command::Curse { target: bob() });
        let step = Command::Move { to: (1, 0) };
        room.when(&Caller::player("bob"), step).accepted();
        room.outcome(curse).accepted();
        assert_eq!(bobs_hp(&room), 10);

        let curse = room.send(&ann(), Command::Curse { target: bob() });
        room.when(&ann(), Command::Strike { target: bob() })
            .accepted();
        room.outcome(curse).refused("script:stale");
    }

    #[test]
    fn chat_is_in_the_view_and_not_in_the_journal() {
        let mut room = arena_with_bob();
        let client = room.connect(&ann());
        room.when(
            &ann(),
            Command::Say {
                text: "Yield!".into(),
            },
        )
        .accepted();
        assert_eq!(room.view(client)["chat"][0], "Yield!");

        let payload = room.records().last().unwrap().event().data;
        assert!(payload.contains("$personal") && !payload.contains("Yield!"));
    }

    #[test]
    fn nobody_acts_before_the_start() {
        let mut room = arena_with_bob();
        let gm = Caller::gm("gm");
        room.when(&gm, Command::CountDown).accepted();
        room.when(&gm, Command::Strike { target: bob() })
            .refused("NotStarted");
        room.advance(Duration::from_secs(3));
        room.when(&ann(), Command::Strike { target: bob() })
            .accepted();
    }
}

/// A later release of the first arena.
mod changed {
    use roomlog::host::machine::Request;
    use roomlog::serde_json::value::to_raw_value;
    use roomlog::serde_json::{Value, json};
    use roomlog::{
        Caller, CommandUpcasters, Context, Declared, Entities, Fold, Origin, Refusal, Rules,
        Snapshot, Store, TestRoom, Upcasters, Writer,
    };

    #[roomlog::state(public)]
    #[derive(Default)]
    struct Arena {
        hp: Entities<u32>,
    }

    #[roomlog::data]
    enum Command {
        Attack { targets: Vec<String> },
    }

    #[roomlog::data]
    struct StrikeV1 {
        target: String,
    }

    #[roomlog::data]
    enum Event {
        Joined { fighter: String },
        Hit { fighter: String, dice: Vec<u32> },
        HitPointsScaled { by: u32 },
    }

    impl Fold for Arena {
        const NAME: &str = "arena";
        const VERSION: &str = "2.0.0";
        type Event = Event;

        fn apply(&mut self, event: Event) -> Result<(), Refusal> {
            match event {
                Event::Joined { fighter } => {
                    let is_old = Self::stored_under().major < 2;
                    self.hp.insert(&fighter, if is_old { 20 } else { 200 });
                }
                Event::Hit { fighter, dice } => {
                    let hp = self.hp.get_mut(&fighter).ok_or("no such fighter")?;
                    *hp = hp.saturating_sub(dice.iter().sum());
                }
                Event::HitPointsScaled { by } => {
                    for (fighter, hp) in self.hp.clone().iter() {
                        self.hp.insert(fighter, hp * by);
                    }
                }
            }
            Ok(())
        }

        fn upcasters(upcasters: &mut Upcasters) {
            let upcast = |old: Value| json!({ "fighter": old["fighter"], "dice": [old["damage"]] });
            upcasters.revise("Hit", 1, upcast);
        }
    }

    impl Snapshot for Arena {
        const SCHEMA_VERSION: u32 = 2;
    }

    impl Rules for Arena {
        type Command = Command;
        type View = Declared;

        fn decide(
            &self,
            Command::Attack { targets }: Command,
            context: &mut Context<Self>,
        ) -> Result<Vec<Event>, Refusal> {
            let hit = |fighter| Event::Hit {
                fighter,
                dice: vec![context.roll(60)],
            };
            Ok(targets.into_iter().map(hit).collect())
        }

        fn command_upcasters(upcasters: &mut CommandUpcasters) {
            let upcast = |old: StrikeV1| json!({ "targets": [old.target] });
            upcasters.rename("Strike", 1, ("Attack", 1), upcast);
        }

        fn migrate(&self, _from_major: u32) -> Vec<Event> {
            vec![Event::HitPointsScaled { by: 10 }]
        }
    }

    #[tokio::test]
    async fn an_old_room_is_upcast_and_migrated_for_good() -> Result<(), roomlog::Error> {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path().join("roomlog.db").to_str().unwrap()).await?;

        let history = [
            super::Event::Joined {
                fighter: "bob".into(),
            },
            super::Event::Hit {
                fighter: "bob".into(),
                damage: 3,
            },
        ];
        let ann = Origin::new("ann", store.now());
        let mut old = Writer::<super::Arena>::open(&store, "friday").await?;
        old.commit("history", &ann, &history).await?;

        let new = Writer::<Arena>::open(&store, "friday").await?;
        assert_eq!(new.state().hp.get("bob"), Some(&170));
        assert!(
            Writer::<super::Arena>::open(&store, "friday")
                .await
                .is_err()
        );
        Ok(())
    }

    #[test]
    fn an_old_client_can_still_strike() {
        let mut room = TestRoom::<Arena>::given([Event::Joined {
            fighter: "bob".into(),
        }]);
        let strike = Request::Command {
            caller: Caller::player("ann"),
            id: "strike-1".into(),
            command: to_raw_value(&json!({ "type": "Strike", "target": "bob" })).unwrap(),
        };
        room.rig.request(strike, false);
        assert!(matches!(room.events()[..], [_, Event::Hit { .. }]));
    }
}
