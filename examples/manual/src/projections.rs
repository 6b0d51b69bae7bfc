//! What `docs/projections.md` shows.

use roomlog::{
    At, Caller, Context, Declared, Entry, Fold, Projection, Refusal, Rows, Rules, Snapshot,
    TestRoom, testing,
};

// The game: any player may hit any fighter. It needs no state.
#[roomlog::state(public)]
#[derive(Default)]
struct Arena {}

#[roomlog::data]
enum Command {
    Strike { fighter: String, damage: u32 },
}

#[roomlog::data]
enum Event {
    Hit { fighter: String, damage: u32 },
}

impl Fold for Arena {
    const NAME: &str = "arena";
    type Event = Event;

    fn apply(&mut self, _: Event) -> Result<(), Refusal> {
        Ok(())
    }
}

impl Snapshot for Arena {
    const SCHEMA_VERSION: u32 = 1;
}

impl Rules for Arena {
    type Command = Command;
    type View = Declared;

    fn decide(&self, command: Command, _: &mut Context<Self>) -> Result<Vec<Event>, Refusal> {
        let Command::Strike { fighter, damage } = command;
        Ok(vec![Event::Hit { fighter, damage }])
    }
}

// The read model: a row for each fighter.
struct DamageTaken;

#[roomlog::data]
#[derive(Default)]
struct Taken {
    damage: u64,
}

impl Projection for DamageTaken {
    const NAME: &str = "damage_taken";
    const INDEXES: &[&str] = &["damage"];
    type Source = Arena;
    type Row = Taken;

    fn project(event: Event, _: &Entry, rows: &mut Rows<Taken>) -> Result<(), Refusal> {
        let Event::Hit { fighter, damage } = event;
        let row = rows.get_or_insert_with(&fighter, Taken::default)?;
        row.damage += u64::from(damage);
        Ok(())
    }
}

#[test]
fn damage_adds_up_and_an_undo_takes_it_back() {
    let mut room = TestRoom::<Arena>::default();
    for damage in [3, 4] {
        let fighter = "ogre".to_owned();
        let strike = Command::Strike { fighter, damage };
        room.when(&Caller::player("ann"), strike).accepted();
    }
    let rows = testing::rows::<DamageTaken>(room.records()).unwrap();
    assert_eq!(rows["ogre"].damage, 7);

    room.checkout(At::START);
    let rows = testing::rows::<DamageTaken>(room.records()).unwrap();
    assert!(rows.is_empty());
}

mod journal {
    use roomlog::{AnyRoom, Follows};

    use super::*;

    struct Undos;

    #[roomlog::data]
    #[derive(Default)]
    struct Count {
        undos: u64,
    }

    impl Projection for Undos {
        const NAME: &str = "undos";
        const FOLLOWS: Follows = Follows::Journal;
        type Source = AnyRoom;
        type Row = Count;

        fn project(_: (), _: &Entry, _: &mut Rows<Count>) -> Result<(), Refusal> {
            Ok(())
        }

        fn checkout(_: At, record: &Entry, rows: &mut Rows<Count>) -> Result<(), Refusal> {
            rows.get_or_insert_with(record.actor, Count::default)?.undos += 1;
            Ok(())
        }
    }

    #[test]
    fn undos_are_counted_for_whoever_made_them() {
        let fighter = "ogre".to_owned();
        let mut room = TestRoom::<Arena>::given([Event::Hit { fighter, damage: 3 }]);
        room.checkout(At::START);

        let rows = testing::rows::<Undos>(room.records()).unwrap();
        let counts: Vec<_> = rows.values().map(|count| count.undos).collect();
        assert_eq!(counts, [1]);
    }
}

mod lookups {
    use std::time::Duration;

    use roomlog::server::ServerOptions;
    use roomlog::{App, Error, Origin, Position, Projections, Query, Store, Writer};

    use super::*;

    #[roomlog::data]
    struct Question {
        at: Option<Position>,
    }

    async fn most_hurt(
        read_models: Projections,
        _: Caller,
        question: Question,
    ) -> Result<Option<String>, Error> {
        let room = read_models.asked_in().unwrap_or_default();
        if let Some(position) = &question.at {
            let at = read_models.open_position(room, position).await?;
            let patience = Duration::from_secs(5);
            read_models
                .wait_for(DamageTaken::NAME, room, at, patience)
                .await?;
        }

        let query = Query {
            room: Some(room.into()),
            index: Some("damage".into()),
            descending: Some(true),
            limit: Some(1),
            ..Query::default()
        };
        let mut found = read_models.rows::<DamageTaken>(&query).await?;
        Ok(found.rows.pop().map(|row| row.key))
    }

    fn app() -> App {
        App::new()
            .cartridge::<Arena>()
            .projection::<DamageTaken>()
            .lookup("most_hurt", most_hurt)
    }

    #[tokio::test]
    async fn a_lookup_waits_for_the_position_that_it_is_given() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("roomlog.db");
        let store = Store::open(file.to_str().unwrap()).await.unwrap();
        let hits = [("imp", 2), ("ogre", 9)].map(|(fighter, damage)| Event::Hit {
            fighter: fighter.into(),
            damage,
        });
        let mut writer = Writer::<Arena>::open(&store, "friday").await.unwrap();
        let origin = Origin::new("ann", store.now());
        writer.commit("hits", &origin, &hits).await.unwrap();

        let options = ServerOptions::at("http://127.0.0.1:7420");
        let server = app().start(&store, options).unwrap();
        let read_models = server.projections().clone().in_room(Some("friday"));
        let question = Question {
            at: Some("1@2".parse().unwrap()),
        };
        let answer = most_hurt(read_models, Caller::gm("dana"), question).await;
        assert_eq!(answer.unwrap().as_deref(), Some("ogre"));
        server.drain().await;
    }
}
