//! What a release knows of the one before: the schema lock, and the old binary's lines.

use std::collections::BTreeMap;

use roomlog_schemas::{Description, Fixture, Lock, SnapshotVersion, TypeVersion};
use roomlog_snapshotter::{Abilities, OldState};

use crate::Target;
use crate::checks::json_round_trip;
use crate::input::seeds;

pub const TARGETS: &[Target] = &[
    Target {
        name: "schema_lock",
        seeds: || seeds([1, 2].map(|version| serde_json::to_vec(&lock_of(version)).unwrap())),
        run: lock,
    },
    Target {
        name: "old_binary_line",
        seeds: || seeds(OLD_BINARY_LINES),
        run: |input| json_round_trip::<OldState>(input) || json_round_trip::<Abilities>(input),
    },
];

const OLD_BINARY_LINES: [&str; 3] = [
    r#"{"state":{"entries":{"a":1.0}}}"#,
    r#"{"failed":"the room is damaged"}"#,
    r#"{"version":"1.0.0","snapshot_version":1,"event_versions":{"Set":1},"command_versions":{}}"#,
];

fn only<T>(name: &str, value: T) -> BTreeMap<String, T> {
    BTreeMap::from([(name.into(), value)])
}

fn description(version: u32) -> Description {
    let shape = [
        "data: object",
        "data.dice: array",
        "data.dice.<items>: integer",
        "data.dice: required",
    ];
    let shape = shape.map(String::from).to_vec();
    let fixture = Fixture {
        history: "0a".into(),
        states: "0b".into(),
    };
    let roll = TypeVersion {
        version,
        shape: Some(shape.clone()),
    };
    Description {
        are_fixtures_folded: true,
        name: "dice".into(),
        script: None,
        version,
        snapshot: SnapshotVersion {
            shape,
            fixtures: only("table", fixture),
        },
        paths: only("table", only("/rolls", "0c".into())),
        events: only("Rolled", roll.clone()),
        commands: only("Roll", roll),
    }
}

/// The lock of every version up to this one.
fn lock_of(last_version: u32) -> Lock {
    let mut lock = Lock::default();
    for version in 1..=last_version {
        lock.record(&[description(version)]);
    }
    lock
}

fn lock(input: &[u8]) -> bool {
    let Ok(mut lock) = serde_json::from_slice::<Lock>(input) else {
        return false;
    };
    let binary = [description(2)];
    let base = lock_of(1);
    lock.check(&binary);
    lock.check_against(&base);
    base.check_against(&lock);

    lock.record(&binary);
    let written = serde_json::to_vec(&lock).unwrap();
    assert_eq!(serde_json::from_slice::<Lock>(&written).unwrap(), lock);
    true
}
