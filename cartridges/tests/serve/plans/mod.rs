//! No statement's cost depends on the planner's statistics.
//!
//! The binary goes through all that it can do, on databases with different statistics, and the plan
//! of each statement is read. It must reach each table in the same way every time, and by an index
//! unless it is listed here.

mod postgres;
mod sources;
mod sqlite;
mod tour;

use std::collections::{BTreeMap, BTreeSet};

/// They grow with partitions, releases and read models, and not with rooms.
const SMALL_TABLES: &[&str] = &[
    "roomlog_builds",
    "roomlog_combiners",
    "roomlog_cursors",
    "roomlog_findings",
    "roomlog_leases",
    "roomlog_migrations",
    "roomlog_partitions",
    "roomlog_releases",
    "roomlog_workers",
];

/// Parts of the statements whose job it is to go through a whole table, or to pass over many of its
/// rows.
const SURVEYS: &[&str] = &[
    // Archived rooms have no index of their own, and are rarely asked for.
    "FROM roomlog_rooms WHERE archived = 1",
    "WHERE name > $1 AND archived = 1",
    "WHERE archived = 1 ORDER BY name",
    // Nor have deleted ones, or those that a host has.
    "WHERE name > $1 AND archived = 2",
    "AND room > $2 AND archived = 2",
    "WHERE name > $1 AND owner IS NOT NULL",
    "WHERE part = $1 AND archived = 1 FOR SHARE",
    // A read model's lag, its rows in the order of rooms, and its parked rooms.
    "THEN r.position - c.position + c.behind ELSE r.position END",
    "WHERE true ORDER BY r.name",
    "build + 0",
    // The archived rooms that it lacks, and where a new subscription starts in each room.
    "WHERE r.archived = 1 AND r.position > 0",
    "WHERE r.position > 0 AND r.cartridge = coalesce",
    // Verification of a shard, which looks through its partition's feed for rooms that are gone.
    "FROM roomlog_feed WHERE part = $1 AND room BETWEEN",
    // A release's rooms.
    "WITH targets AS",
    "FROM roomlog_release_rooms WHERE release = $1",
    // The documents that an erased person wrote in.
    "$3 || d.writers || $3",
    // The tour's own.
    "SET bytes = substr",
    "WHERE name = 'doomed'",
];

/// What the planner has been told when the tour begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Statistics {
    NeverAnalysed,
    AnalysedEmpty,
    AnalysedTiny,
    AnalysedLarge,
}

const ALL_STATISTICS: [Statistics; 4] = [
    Statistics::NeverAnalysed,
    Statistics::AnalysedEmpty,
    Statistics::AnalysedTiny,
    Statistics::AnalysedLarge,
];

/// One run of one statement.
struct Plan {
    statement: String,
    scans: Vec<Scan>,
}

/// How a plan reaches a table.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Scan {
    table: String,
    /// The index, and the columns that it is searched by.
    way: String,
    /// Whether it starts at the table's or the index's beginning, or throws away many of the rows
    /// that it finds.
    is_wasteful: bool,
}

/// Each statement that breaks the rule, with its plans.
fn faults(runs: &[(Statistics, Vec<Plan>)]) -> Vec<String> {
    let mut ways = BTreeMap::<&str, BTreeMap<BTreeSet<(&str, &str)>, BTreeSet<Statistics>>>::new();
    let mut wasteful = BTreeSet::new();
    for (statistics, plans) in runs {
        for Plan { statement, scans } in plans {
            let scans: Vec<_> = scans
                .iter()
                .filter(|scan| !SMALL_TABLES.contains(&scan.table.as_str()))
                .collect();
            if scans.iter().any(|scan| scan.is_wasteful)
                && !SURVEYS.iter().any(|part| statement.contains(part))
            {
                wasteful.insert(statement.as_str());
            }
            let way = scans
                .iter()
                .map(|scan| (scan.table.as_str(), scan.way.as_str()))
                .collect();
            ways.entry(statement)
                .or_default()
                .entry(way)
                .or_default()
                .insert(*statistics);
        }
    }
    ways.retain(|statement, ways| ways.len() > 1 || wasteful.contains(statement));
    let describe = |(statement, ways): (&str, BTreeMap<_, _>)| {
        let ways: Vec<_> = ways
            .iter()
            .map(|(way, statistics)| format!("\n    {statistics:?}: {way:?}"))
            .collect();
        format!("{statement}{}", ways.concat())
    };
    ways.into_iter().map(describe).collect()
}

fn on_one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn every_statement_has_one_plan_whatever_the_statistics() {
    let on_postgres = std::thread::spawn(|| postgres::plans(&ALL_STATISTICS));
    let on_sqlite = sqlite::plans(&ALL_STATISTICS);
    let on_postgres = on_postgres.join().unwrap();

    let mut problems = faults(&on_postgres);
    problems.extend(faults(&on_sqlite));
    let plans = on_postgres
        .iter()
        .chain(&on_sqlite)
        .flat_map(|(_, plans)| plans);
    let statements: BTreeSet<_> = plans.map(|plan| plan.statement.as_str()).collect();
    problems.extend(
        sources::missing_from(&statements)
            .iter()
            .map(|place| format!("the tour does not reach {place}")),
    );
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}
