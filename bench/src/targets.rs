//! What each figure should come to. Nothing fails for missing one: a shared machine's timings vary
//! too much.

use self::Bound::{AtLeast, AtMost};

/// A figure's work and subject.
pub type FigureName = (&'static str, &'static str);

pub struct Target {
    pub figure: FigureName,
    /// The figure to divide it by.
    pub over: Option<FigureName>,
    pub bound: Bound,
}

#[derive(Clone, Copy)]
pub enum Bound {
    AtLeast(f64),
    AtMost(f64),
}

impl Bound {
    pub fn admits(self, result: f64) -> bool {
        match self {
            AtLeast(least) => result >= least,
            AtMost(most) => result <= most,
        }
    }
}

impl std::fmt::Display for Bound {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            AtLeast(least) => write!(f, "≥ {least}"),
            AtMost(most) => write!(f, "≤ {most}"),
        }
    }
}

const fn ratio(
    work: &'static str,
    subject: &'static str,
    over: &'static str,
    bound: Bound,
) -> Target {
    Target {
        figure: (work, subject),
        over: Some((work, over)),
        bound,
    }
}

/// One subject, in one work over another.
const fn across(
    work: &'static str,
    over: &'static str,
    subject: &'static str,
    bound: Bound,
) -> Target {
    Target {
        figure: (work, subject),
        over: Some((over, subject)),
        bound,
    }
}

const fn plain(work: &'static str, subject: &'static str, bound: Bound) -> Target {
    Target {
        figure: (work, subject),
        over: None,
        bound,
    }
}

pub const RANDOM_IDS: &str = "import of a tenth, with random command ids";

const SMALL: &str = "a change, 1,000 entities, 6 viewers";
const LARGE: &str = "a change, 100,000 entities, 6 viewers";
const CROWDED: &str = "a change, 10,000 entities, 100 viewers";

#[rustfmt::skip]
pub const TARGETS: &[Target] = &[
    ratio("append, 1 writer", "PostgreSQL", "cqrs-es", AtLeast(1.0)),
    ratio("append, 16 writers", "PostgreSQL", "cqrs-es", AtLeast(3.5)),
    ratio("append, 64 writers", "PostgreSQL", "cqrs-es", AtLeast(6.0)),
    ratio("append, 64 writers", "PostgreSQL", "UmaDB", AtLeast(2.0)),
    ratio("append, 64 writers in 4 processes", "PostgreSQL", "cqrs-es", AtLeast(2.0)),
    ratio("append, 64 writers", "SQLite", "cqrs-es", AtLeast(3.0)),
    ratio("replay, contiguous", "PostgreSQL", "cqrs-es", AtLeast(8.0)),
    ratio("replay, interleaved", "PostgreSQL", "cqrs-es", AtLeast(8.0)),
    ratio("replay, contiguous", "PostgreSQL", "parsing and folding alone", AtLeast(0.8)),
    ratio("replay, contiguous", "SQLite", "cqrs-es", AtLeast(4.0)),
    ratio("replay, interleaved", "SQLite", "cqrs-es", AtLeast(4.0)),
    ratio("replay, contiguous", "PostgreSQL, two upcasters", "cqrs-es", AtLeast(1.0)),
    ratio("long room, PostgreSQL", "load by replay", "load from its snapshot", AtLeast(100.0)),
    ratio("long room, SQLite", "load by replay", "load from its snapshot", AtLeast(100.0)),
    ratio("long room, PostgreSQL", "load by replay", "pre-generation", AtLeast(0.8)),
    ratio("long room, SQLite", "load by replay", "pre-generation", AtLeast(0.8)),
    plain("long room, PostgreSQL", "import", AtLeast(100_000.0)),
    plain("long room, SQLite", "import", AtLeast(100_000.0)),
    plain("long room, PostgreSQL", RANDOM_IDS, AtLeast(200_000.0)),
    plain("long room, SQLite", RANDOM_IDS, AtLeast(200_000.0)),
    plain("many rooms, PostgreSQL", "import", AtLeast(100_000.0)),
    plain("many rooms, SQLite", "import", AtLeast(100_000.0)),
    ratio(
        "many rooms, PostgreSQL",
        "waking by replay, p99",
        "waking from snapshots, p99",
        AtLeast(20.0),
    ),
    ratio(
        "many rooms, SQLite",
        "waking by replay, p99",
        "waking from snapshots, p99",
        AtLeast(20.0),
    ),
    ratio("many rooms, PostgreSQL", "replaying each in turn", "pre-generation", AtLeast(0.8)),
    ratio("many rooms, SQLite", "replaying each in turn", "pre-generation", AtLeast(0.8)),
    ratio(
        "lineage, PostgreSQL",
        "checkout record in a long room",
        "checkout record in a short room",
        AtMost(1.5),
    ),
    ratio(
        "lineage, SQLite",
        "checkout record in a long room",
        "checkout record in a short room",
        AtMost(1.5),
    ),
    ratio("lineage, PostgreSQL", "load of a deep room", "load of a flat room", AtMost(2.0)),
    ratio("lineage, SQLite", "load of a deep room", "load of a flat room", AtMost(2.0)),
    plain("host, PostgreSQL", "rooms with no overrun", AtLeast(3000.0)),
    plain("host, SQLite", "rooms with no overrun", AtLeast(3000.0)),
    plain("host, PostgreSQL", "tick overruns", AtMost(0.0)),
    plain("host, SQLite", "tick overruns", AtMost(0.0)),
    plain("host, PostgreSQL", "acknowledgement, p99", AtMost(50.0)),
    plain("host, SQLite", "acknowledgement, p99", AtMost(50.0)),
    plain("host, PostgreSQL", "peak memory", AtMost(1000.0)),
    plain("host, SQLite", "peak memory", AtMost(1000.0)),
    plain("host, PostgreSQL", "CPU with every room Dormant", AtMost(0.0)),
    plain("host, SQLite", "CPU with every room Dormant", AtMost(0.0)),
    across("sealing, PostgreSQL", "not sealing, PostgreSQL", "acknowledgement, p99", AtMost(1.25)),
    across("sealing, SQLite", "not sealing, SQLite", "acknowledgement, p99", AtMost(1.25)),
    across(LARGE, SMALL, "one view", AtMost(1.5)),
    across(LARGE, SMALL, "a view each", AtMost(1.5)),
    across(LARGE, SMALL, "document", AtMost(1.5)),
    ratio(CROWDED, "old document", "document", AtLeast(50.0)),
    ratio(CROWDED, "Colyseus, one view", "one view", AtLeast(1.0)),
    ratio(CROWDED, "Colyseus, a view each", "a view each", AtLeast(1.0)),
    across("unshown, 100,000 entities", "unshown, 1,000 entities", "refused", AtMost(1.5)),
    across("unshown, 100,000 entities", "unshown, 1,000 entities", "resent", AtMost(1.5)),
    ratio("chat", "fog", "no map", AtMost(1.5)),
    across("quiet room, beside declared views", "quiet room, alone", "p50", AtMost(2.0)),
    across("quiet room, beside declared views", "quiet room, alone", "p99", AtMost(2.0)),
    across("quiet room, beside views by hand", "quiet room, alone", "p50", AtMost(2.0)),
    across("quiet room, beside views by hand", "quiet room, alone", "p99", AtMost(2.0)),
    ratio("100,000 entities, by replay", "document", "old document", AtMost(1.0)),
    ratio("100,000 entities, from a snapshot", "document", "old document", AtMost(1.0)),
    across(LARGE, SMALL, "one view, script", AtMost(2.0)),
    across(LARGE, SMALL, "a view each, script", AtMost(2.0)),
    ratio("replay of a script", "PostgreSQL", "cqrs-es", AtLeast(1.0)),
    ratio("replay of a script", "SQLite", "cqrs-es", AtLeast(1.0)),
    ratio("64 writers, by language", "script, PostgreSQL", "Rust, PostgreSQL", AtLeast(0.5)),
    ratio("64 writers, by language", "script, SQLite", "Rust, SQLite", AtLeast(0.5)),
    plain("host of a script, PostgreSQL", "peak memory", AtMost(1000.0)),
    plain("host of a script, SQLite", "peak memory", AtMost(1000.0)),
];
