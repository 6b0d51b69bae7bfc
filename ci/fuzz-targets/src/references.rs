//! Addresses, times, hashes and the other short texts that name something.

use roomlog_core::{
    At, Cause, Hash, Position, PositionKey, RulesVersion, Salt, StoredTypes, Time, check_reachable,
    major_of,
};

use crate::Target;
use crate::checks::{accepted, text_round_trip};
use crate::input::{seeds, text};

pub const TARGETS: &[Target] = &[
    Target {
        name: "address",
        seeds: || seeds(["1@0", "4294967295@18446744073709551615"]),
        run: text_round_trip::<At>,
    },
    Target {
        name: "position",
        seeds: || seeds(["12@345".into(), token().to_string()]),
        run: position,
    },
    Target {
        name: "time",
        seeds: || seeds(TIMES),
        run: text_round_trip::<Time>,
    },
    Target {
        name: "hash",
        seeds: || seeds([Hash([0xa7; 32]).to_string(), Salt([9; 16]).to_string()]),
        run: |input| text_round_trip::<Hash>(input) || text_round_trip::<Salt>(input),
    },
    Target {
        name: "cause",
        seeds: || seeds(["timer:1@2", "migration:3@40", "unlisted:1@0"]),
        run: cause,
    },
    Target {
        name: "name",
        seeds: || seeds(["crypt", "a/../b", "é🎲"]),
        run: |input| accepted(check_reachable("room name", &text(input))).is_some(),
    },
    Target {
        name: "rules_version",
        seeds: || seeds(["1.2.3", "2.0.0-rc.1+build"]),
        run: rules_version,
    },
    Target {
        name: "stored_types",
        seeds: || seeds(["1 Set\n2 Remove\n"]),
        run: |input| StoredTypes::from_stored(&text(input)).iter().count() > 0,
    },
];

const TIMES: [&str; 6] = [
    "2021-05-19T07:18:21.123456789012Z",
    "-009999-01-02T01:59:59Z",
    "2021-05-19",
    "2021-05-19 07:18:21 UTC",
    "9999-12-30 23:59:60 +0545",
    "Wed, 19 May 2021 09:18:21 -0700",
];

fn key() -> PositionKey {
    PositionKey::new(&[7; 32])
}

fn token() -> Position {
    key().seal_stored("crypt", "c1", At::START)
}

fn position(input: &[u8]) -> bool {
    text_round_trip::<Position>(input);
    let Ok(position) = text(input).parse() else {
        return false;
    };
    let is_opened = accepted(key().open("crypt", &position)).is_some();
    if is_opened && matches!(position, Position::Token(_)) {
        assert_eq!(position, token(), "a token was forged");
    }
    is_opened
}

fn cause(input: &[u8]) -> bool {
    let Some(cause) = Cause::parse(&text(input)) else {
        return false;
    };
    assert_eq!(Cause::parse(&cause.to_string()), Some(cause));
    true
}

fn rules_version(input: &[u8]) -> bool {
    let text = text(input);
    let version = RulesVersion::of(&text);
    assert_eq!(RulesVersion::of(&version.to_string()), version);
    major_of(&text).is_some()
}
