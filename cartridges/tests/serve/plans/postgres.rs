//! The plans that PostgreSQL really used, from its `auto_explain`. Those inside functions are among
//! them.

use std::collections::BTreeMap;

use roomlog::serde_json::Value;
use test_support::OwnPostgres;

use super::tour::Tour;
use super::{Plan, Scan, Statistics, on_one_line};
use crate::support::*;

const SETTINGS: &str = "-c autovacuum=off -c fsync=off -c shared_preload_libraries=auto_explain \
    -c auto_explain.log_format=json -c auto_explain.log_nested_statements=on -c auto_explain.log_analyze=on \
    -c auto_explain.log_timing=off";

/// A scan that throws away more rows than this, on a large database, is going through rows that it
/// should have jumped.
const MOST_DISCARDED: f64 = 300.0;

pub fn plans(all: &[Statistics]) -> Vec<(Statistics, Vec<Plan>)> {
    all.iter()
        .map(|statistics| (*statistics, tour(*statistics)))
        .collect()
}

fn tour(statistics: Statistics) -> Vec<Plan> {
    let server = OwnPostgres::start_with(SETTINGS);
    let files = TestDatabase::sqlite();
    let tour = Tour::new(server.url(), files.scratch());
    tour.prepare(statistics);
    server.administer(&["ALTER DATABASE postgres SET auto_explain.log_min_duration = 0"]);
    tour.run();

    let log = server.log();
    let first_columns = first_columns(server.url());
    let mut plans = Vec::new();
    for entry in log.split("plan:\n").skip(1) {
        let explained: Value = roomlog::serde_json::Deserializer::from_str(entry)
            .into_iter()
            .next()
            .unwrap()
            .unwrap();
        let mut scans = Vec::new();
        find_scans(&explained["Plan"], &first_columns, &mut scans);
        plans.push(Plan {
            statement: on_one_line(explained["Query Text"].as_str().unwrap()),
            scans,
        });
    }
    plans
}

/// Each index's first column.
fn first_columns(url: &str) -> BTreeMap<String, String> {
    let query = "SELECT CAST(CAST(indexrelid AS regclass) AS TEXT), pg_get_indexdef(indexrelid, 1, true) FROM pg_index";
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let store = roomlog::Store::open(url).await.unwrap();
        store
            .db()
            .read(roomlog_event_store::db::sql(query))
            .await
            .unwrap()
            .into_iter()
            .collect()
    })
}

fn find_scans(node: &Value, first_columns: &BTreeMap<String, String>, scans: &mut Vec<Scan>) {
    if let Some(table) = node["Relation Name"]
        .as_str()
        .filter(|table| table.starts_with("roomlog_"))
        && node["Node Type"] != "ModifyTable"
    {
        let index = node["Index Name"].as_str().unwrap_or("no index");
        let columns = searched_columns(node["Index Cond"].as_str().unwrap_or(""));
        let jumps = node["Node Type"] == "Tid Scan"
            || first_columns
                .get(index)
                .is_some_and(|first| columns.contains(first));
        let discarded = node["Rows Removed by Filter"].as_f64().unwrap_or(0.0);
        let is_wasteful = !jumps || discarded > MOST_DISCARDED;
        scans.push(Scan {
            table: table.into(),
            way: format!("{index} {}", columns.join(" ")),
            is_wasteful,
        });
    }
    for child in node["Plans"].as_array().into_iter().flatten() {
        find_scans(child, first_columns, scans);
    }
}

/// The left sides of a condition such as `((part = $1) AND (ROW(room, key) > ROW($2, $3)))`.
fn searched_columns(condition: &str) -> Vec<String> {
    let left_sides = condition
        .split(" AND ")
        .filter_map(|term| term.split(['=', '<', '>']).next());
    let words = left_sides
        .flat_map(|side| side.split(|letter: char| !letter.is_alphanumeric() && letter != '_'));
    let is_column = |word: &&str| word.starts_with(char::is_lowercase);
    let mut columns: Vec<_> = words.filter(is_column).map(String::from).collect();
    columns.sort();
    columns.dedup();
    columns
}
