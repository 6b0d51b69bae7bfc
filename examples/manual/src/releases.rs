//! What `docs/releases.md` shows.

use roomlog::{Origin, Store, Writer};

#[roomlog::data]
enum Event {
    TookQueen { seat: u8 },
}

/// The queen costs 13 points.
mod before {
    use roomlog::{Context, Declared, Fold, Refusal, Rules, Snapshot};

    use super::Event;

    #[roomlog::state(public)]
    #[derive(Default)]
    pub(super) struct Hearts {
        scores: [u32; 4],
    }

    impl Fold for Hearts {
        const NAME: &str = "hearts";
        type Event = Event;

        fn apply(&mut self, Event::TookQueen { seat }: Event) -> Result<(), Refusal> {
            self.scores[usize::from(seat)] += 13;
            Ok(())
        }
    }

    impl Snapshot for Hearts {
        const SCHEMA_VERSION: u32 = 1;
    }

    impl Rules for Hearts {
        type Command = Event;
        type View = Declared;

        fn decide(&self, command: Event, _: &mut Context<Self>) -> Result<Vec<Event>, Refusal> {
            Ok(vec![command])
        }
    }
}

/// The queen costs 10 points from now on.
mod after {
    use roomlog::{Context, Declared, Fold, Refusal, Rules, RulesVersion, Snapshot};

    use super::Event;

    #[roomlog::state(public)]
    #[derive(Default)]
    pub(super) struct Hearts {
        pub scores: [u32; 4],
    }

    impl Fold for Hearts {
        const NAME: &str = "hearts";
        const VERSION: &str = "1.1.0";
        type Event = Event;

        fn apply(&mut self, Event::TookQueen { seat }: Event) -> Result<(), Refusal> {
            let is_old_rule = Self::stored_under() < RulesVersion::new(1, 1, 0);
            self.scores[usize::from(seat)] += if is_old_rule { 13 } else { 10 };
            Ok(())
        }
    }

    impl Snapshot for Hearts {
        const SCHEMA_VERSION: u32 = 1;
    }

    impl Rules for Hearts {
        type Command = Event;
        type View = Declared;

        fn decide(&self, command: Event, _: &mut Context<Self>) -> Result<Vec<Event>, Refusal> {
            Ok(vec![command])
        }
    }
}

#[tokio::test]
async fn an_old_queen_still_costs_13_and_a_new_one_10() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("game.db");
    let store = Store::open(file.to_str().unwrap()).await.unwrap();
    let origin = Origin::new("gm", store.now());

    let mut old = Writer::<before::Hearts>::open(&store, "friday")
        .await
        .unwrap();
    let first = [Event::TookQueen { seat: 0 }];
    old.commit("first", &origin, &first).await.unwrap();

    let mut new = Writer::<after::Hearts>::open(&store, "friday")
        .await
        .unwrap();
    let second = [Event::TookQueen { seat: 1 }];
    new.commit("second", &origin, &second).await.unwrap();
    assert_eq!(new.state().scores, [13, 10, 0, 0]);
}
