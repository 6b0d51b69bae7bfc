//! One contract of checkouts and major versions, for a host, a `Writer` and an import alike.

use std::time::Duration;

use roomlog::serde_json::{Value, json};
use roomlog::{Caller, Origin, Store, Writer};
use roomlog_snapshotter::{GateOptions, PlanOptions, Scope, gate, plan};
use test_support::{TestDatabase, on_both_backends};

use super::vault::{Event, Vault, vault};
use super::{at, host, import, journal, raw, snapshots};

on_both_backends!(
    an_older_room_is_migrated_once_before_anything_is_added,
    a_checkout_across_a_major_migrates_in_its_own_commit,
    a_checkout_gives_timers_the_time_that_they_had_left,
    older_rules_refuse_a_newer_room,
    a_lineage_keeps_its_major_whoever_wrote_last,
    an_empty_migration_is_not_made_up_for_later,
    the_gate_of_older_rules_names_a_newer_room,
    a_checkout_to_the_start_leaves_a_room_of_no_major,
    the_gate_names_a_room_whose_timer_it_cannot_read,
    an_older_writer_leaves_a_newer_rooms_writer_alone,
    an_import_that_the_engine_added_to_can_be_run_again_and_copied,
);

#[derive(Clone, Copy, Debug)]
enum Way {
    Host,
    Writer,
    Import,
}

#[derive(Clone, Copy)]
enum Action {
    Add(u64),
    Checkout(&'static str),
}

/// A room that is written in one way.
struct Room {
    store: Store,
    way: Way,
    name: String,
}

/// A room for each way, all with this history.
async fn rooms(database: &TestDatabase, history: &[Value]) -> Vec<Room> {
    let store = Store::open(database.location()).await.unwrap();
    let mut rooms = Vec::new();
    for way in [Way::Host, Way::Writer, Way::Import] {
        let name = format!("{way:?}");
        let mut lines = history.to_vec();
        for line in &mut lines {
            line["room"] = json!(name);
        }
        import(&store, &vault::<2>(), &lines).await.unwrap();
        rooms.push(Room {
            store: store.clone(),
            way,
            name,
        });
    }
    rooms
}

fn added(gold: u64, version: &str) -> Value {
    json!({ "cartridge": "vault", "type": "Added", "data": { "gold": gold }, "cartridge_version": version })
}

impl Room {
    /// Starts afresh, as another process would. An error is in words.
    async fn act<const MAJOR: u8>(&self, action: Action) -> Result<(), String> {
        let id = format!("c{}", self.store.head(&self.name).await.unwrap().position);
        match self.way {
            Way::Host => self
                .by_host::<MAJOR>(&id, action)
                .await
                .map_err(|why| why.code().into()),
            Way::Writer => self
                .by_writer::<MAJOR>(&id, action)
                .await
                .map_err(|why| why.to_string()),
            Way::Import => self
                .by_import::<MAJOR>(&id, action)
                .await
                .map_err(|why| why.to_string()),
        }
    }

    async fn by_host<const MAJOR: u8>(
        &self,
        id: &str,
        action: Action,
    ) -> Result<(), roomlog::host::Rejection> {
        let host = host(&self.store, &vault::<MAJOR>());
        let gm = Caller::gm("gm");
        let outcome = async {
            match action {
                Action::Add(gold) => {
                    let command = raw(json!({ "type": "Added", "gold": gold }));
                    host.command(&self.name, &gm, id, command).await
                }
                Action::Checkout(to) => {
                    let preview = host.prepare_checkout(&self.name, &gm, at(to), None).await?;
                    host.commit_checkout(&self.name, &gm, &preview.candidate)
                        .await
                }
            }
        };
        let outcome = outcome.await;
        host.drain().await;
        outcome.map(drop)
    }

    async fn by_writer<const MAJOR: u8>(
        &self,
        id: &str,
        action: Action,
    ) -> Result<(), roomlog::Error> {
        let mut writer = Writer::<Vault<MAJOR>>::open(&self.store, &self.name).await?;
        let origin = Origin::new("gm", self.store.now());
        match action {
            Action::Add(gold) => writer.commit(id, &origin, &[Event::Added { gold }]).await?,
            Action::Checkout(to) => writer.checkout(id, &origin, at(to)).await?,
        };
        assert_eq!(writer.state().gold, self.gold().await);
        Ok(())
    }

    async fn by_import<const MAJOR: u8>(
        &self,
        id: &str,
        action: Action,
    ) -> Result<(), roomlog::Error> {
        let mut line = match action {
            Action::Add(gold) => json!({ "type": "Added", "data": { "gold": gold } }),
            Action::Checkout(to) => json!({ "checkout": to }),
        };
        line["room"] = json!(self.name);
        line["command"] = json!(id);
        line["actor"] = json!("gm");
        import(&self.store, &vault::<MAJOR>(), &[line])
            .await
            .map(drop)
    }

    async fn gold(&self) -> u64 {
        let head = self.store.head(&self.name).await.unwrap();
        let state = self
            .store
            .journal()
            .state_at(&head, &vault::<2>(), head.at)
            .await
            .unwrap();
        roomlog_sdk::game_of::<Vault<2>>(&state).unwrap().gold
    }

    /// A line for each record after the first `skip`.
    async fn records(&self, skip: usize) -> Vec<String> {
        let mut lines = Vec::new();
        for record in &journal(&self.store, &self.name).await[skip..] {
            lines.push(format!(
                "{} {} by {} under {}, {} of {}, {}",
                record.at,
                record.kind,
                record.actor,
                record.cartridge_version,
                record.commit_index + 1,
                record.commit_size,
                record.cause.as_deref().unwrap_or("no cause"),
            ));
        }
        lines
    }

    #[track_caller]
    fn assert_refused_as_newer(&self, outcome: Result<(), String>) {
        let expected = match self.way {
            Way::Host => "RoomUnreadable",
            Way::Writer | Way::Import => "played under major version 2 of vault",
        };
        let said = outcome.expect_err(&self.name);
        assert!(said.contains(expected), "{}: {said}", self.name);
    }
}

async fn an_older_room_is_migrated_once_before_anything_is_added(database: &TestDatabase) {
    for room in rooms(database, &[added(8, "1.0.0")]).await {
        room.act::<2>(Action::Add(1)).await.unwrap();
        room.act::<2>(Action::Add(1)).await.unwrap();
        assert_eq!(room.gold().await, 82, "{}", room.name);
        let expected = [
            "1@2 Added by roomlog under 2.0.0, 1 of 1, migration:1@1",
            "1@3 Added by gm under 2.0.0, 1 of 1, no cause",
            "1@4 Added by gm under 2.0.0, 1 of 1, no cause",
        ];
        assert_eq!(room.records(1).await, expected, "{}", room.name);
    }
}

async fn a_checkout_across_a_major_migrates_in_its_own_commit(database: &TestDatabase) {
    for room in rooms(database, &[added(8, "1.0.0"), added(1, "1.0.0")]).await {
        room.act::<2>(Action::Checkout("1@1")).await.unwrap();
        room.act::<2>(Action::Add(1)).await.unwrap();
        assert_eq!(room.gold().await, 81, "{}", room.name);
        let expected = [
            "1@3 Added by roomlog under 2.0.0, 1 of 1, migration:1@2",
            "2@1 roomlog.Checkout by gm under 2.0.0, 1 of 2, no cause",
            "2@2 Added by gm under 2.0.0, 2 of 2, migration:1@1",
            "2@3 Added by gm under 2.0.0, 1 of 1, no cause",
        ];
        assert_eq!(room.records(2).await, expected, "{}", room.name);
    }
}

/// A timer that was set long ago for an hour later, and cancelled.
fn cancelled_timer() -> [Value; 2] {
    let timer = json!({
        "name": "interest",
        "due": "2020-01-01T01:00:00Z",
        "command": { "type": "Added", "gold": 1 },
    });
    [
        json!({ "cartridge": "vault", "type": "roomlog.TimerSet", "data": timer, "time": "2020-01-01" }),
        json!({ "type": "roomlog.TimerCancelled", "data": { "name": "interest" } }),
    ]
}

async fn a_checkout_gives_timers_the_time_that_they_had_left(database: &TestDatabase) {
    for room in rooms(database, &cancelled_timer()).await {
        room.act::<2>(Action::Checkout("1@1")).await.unwrap();
        let expected = [
            "2@1 roomlog.Checkout by gm under 2.0.0, 1 of 2, no cause",
            "2@2 roomlog.TimerSet by gm under 2.0.0, 2 of 2, timer:1@1",
        ];
        assert_eq!(room.records(2).await, expected, "{}", room.name);
        let head = room.store.head(&room.name).await.unwrap();
        assert_eq!(
            head.next_due,
            Some(head.time + Duration::from_secs(3600)),
            "{}",
            room.name
        );
    }
}

async fn older_rules_refuse_a_newer_room(database: &TestDatabase) {
    for room in rooms(database, &[added(8, "1.0.0")]).await {
        room.act::<1>(Action::Add(0)).await.unwrap();
        room.act::<2>(Action::Add(0)).await.unwrap();
        let records = room.records(0).await;
        room.assert_refused_as_newer(room.act::<1>(Action::Add(1)).await);
        room.assert_refused_as_newer(room.act::<1>(Action::Checkout("1@1")).await);
        assert_eq!(room.records(0).await, records);
        room.act::<2>(Action::Add(1)).await.unwrap();
        assert_eq!(room.gold().await, 81, "{}", room.name);
    }
}

/// 0.1.0 let older rules write to a room that had been migrated.
async fn a_lineage_keeps_its_major_whoever_wrote_last(database: &TestDatabase) {
    let history = [added(8, "1.0.0"), added(72, "2.0.0"), added(1, "1.0.0")];
    for room in rooms(database, &history).await {
        room.assert_refused_as_newer(room.act::<1>(Action::Add(1)).await);

        // The snapshot is of the older rules' record, and the newer one lies behind it.
        let snapshots = snapshots(&room.store, &vault::<2>());
        let head = room.store.head(&room.name).await.unwrap();
        let state = snapshots
            .replay(&head, head.at, &|_| {})
            .await
            .unwrap()
            .state;
        snapshots.save(&head, &state).await.unwrap();
        room.assert_refused_as_newer(room.act::<1>(Action::Add(1)).await);

        room.act::<2>(Action::Add(1)).await.unwrap();
        assert_eq!(room.gold().await, 82, "{}", room.name);
        room.act::<2>(Action::Checkout("1@3")).await.unwrap();
        assert_eq!(room.gold().await, 81, "{}", room.name);
    }
}

async fn an_empty_migration_is_not_made_up_for_later(database: &TestDatabase) {
    for room in rooms(database, &[added(0, "1.0.0")]).await {
        room.act::<2>(Action::Add(5)).await.unwrap();
        room.act::<2>(Action::Add(5)).await.unwrap();
        assert_eq!(room.gold().await, 10, "{}", room.name);
    }
}

async fn the_gate_of_older_rules_names_a_newer_room(database: &TestDatabase) {
    let rooms = rooms(database, &[added(8, "1.0.0")]).await;
    let older = snapshots(&rooms[0].store, &vault::<1>());
    let options = GateOptions::default();
    assert!(gate(&older, &options, &|_| {}).await.unwrap().go);

    for room in &rooms {
        room.act::<2>(Action::Add(1)).await.unwrap();
    }
    let verdict = gate(&older, &options, &|_| {}).await.unwrap();
    assert_eq!((verdict.go, verdict.unloadable), (false, 3));
    for problem in verdict.problems {
        assert!(problem.cause.contains("major version 2"), "{problem:?}");
    }

    let options = PlanOptions {
        scope: Scope::default(),
        max_tail: 1000,
        rate: None,
    };
    let planned = plan(&older, &options, &|_| {}).await.unwrap();
    assert_eq!((planned.ready, planned.unloadable), (0, 3));
}

async fn a_checkout_to_the_start_leaves_a_room_of_no_major(database: &TestDatabase) {
    let rooms = rooms(database, &[added(8, "1.0.0")]).await;
    for room in &rooms {
        room.act::<2>(Action::Checkout("1@0")).await.unwrap();
    }
    let older = snapshots(&rooms[0].store, &vault::<1>());
    let verdict = gate(&older, &GateOptions::default(), &|_| {}).await;
    assert_eq!(verdict.unwrap().reasons, [""; 0]);

    for room in &rooms {
        room.act::<1>(Action::Add(1)).await.unwrap();
    }
}

async fn the_gate_names_a_room_whose_timer_it_cannot_read(database: &TestDatabase) {
    let [mut set, _] = cancelled_timer();
    set["data"]["command"] = json!({ "type": "Doubled" });
    let rooms = rooms(database, &[set]).await;

    let snapshots = snapshots(&rooms[0].store, &vault::<2>());
    for max_tail in [0, 1000] {
        let options = GateOptions {
            max_tail,
            min_ready: 0.0,
            ..GateOptions::default()
        };
        let verdict = gate(&snapshots, &options, &|_| {}).await.unwrap();
        let expected = "this binary cannot read the command of a pending timer \
                        in 3 of the rooms, such as Host";
        assert_eq!(verdict.reasons, [expected]);
    }
}

async fn an_older_writer_leaves_a_newer_rooms_writer_alone(database: &TestDatabase) {
    let store = Store::open(database.location()).await.unwrap();
    let origin = Origin::new("gm", store.now());
    let events = [Event::Added { gold: 1 }];
    let mut newer = Writer::<Vault<2>>::open(&store, "r").await.unwrap();
    newer.commit("c1", &origin, &events).await.unwrap();

    Writer::<Vault<1>>::open(&store, "r").await.unwrap_err();
    newer.commit("c2", &origin, &events).await.unwrap();
}

async fn an_import_that_the_engine_added_to_can_be_run_again_and_copied(database: &TestDatabase) {
    let mut lines = cancelled_timer().to_vec();
    lines.push(json!({ "checkout": "1@1", "command": "undo", "position": 3 }));
    lines.push(json!({ "type": "Added", "data": { "gold": 1 }, "command": "undo", "position": 5 }));
    for line in &mut lines {
        line["room"] = json!("r");
    }
    let store = Store::open(database.location()).await.unwrap();
    let first = import(&store, &vault::<2>(), &lines).await.unwrap();
    assert_eq!((first.events, first.checkouts), (4, 1));
    let second = import(&store, &vault::<2>(), &lines).await.unwrap();
    assert_eq!((second.events, second.skipped), (0, 4));

    // An export names each record's version, so even older rules add nothing to it.
    let mut export = Vec::new();
    roomlog_event_store::export(&store, None, &mut export, &|_| {})
        .await
        .unwrap()
        .unwrap();
    let elsewhere = TestDatabase::sqlite();
    let copy = Store::open(elsewhere.location()).await.unwrap();
    let older = vault::<1>().into();
    roomlog_event_store::import(&copy, &older, std::io::Cursor::new(export))
        .await
        .unwrap();
    assert_eq!(journal(&copy, "r").await, journal(&store, "r").await);
}
