//! SQLite's plans for the statements that the binary logged.

use std::collections::BTreeSet;

use roomlog::Store;
use roomlog::serde_json::Value;
use roomlog_event_store::db::sql;

use super::tour::Tour;
use super::{Plan, Scan, Statistics, on_one_line};
use crate::support::*;

/// The statements are the same whatever the statistics, so one tour finds them.
pub fn plans(all: &[Statistics]) -> Vec<(Statistics, Vec<Plan>)> {
    let database = TestDatabase::sqlite();
    let tour = Tour::new(database.location(), database.scratch());
    tour.prepare(Statistics::NeverAnalysed);
    let mut statements = BTreeSet::new();
    for line in tour
        .run()
        .lines()
        .filter_map(|line| line.parse::<Value>().ok())
    {
        let script = line["statement"].as_str().unwrap_or("");
        statements.extend(
            script
                .split(';')
                .map(on_one_line)
                .filter(|statement| statement.contains("roomlog_")),
        );
    }
    statements
        .retain(|statement| !statement.starts_with("CREATE") && !statement.starts_with("DROP"));
    all.iter()
        .map(|statistics| (*statistics, explain(&statements, *statistics)))
        .collect()
}

fn explain(statements: &BTreeSet<String>, statistics: Statistics) -> Vec<Plan> {
    let database = TestDatabase::sqlite();
    Tour::new(database.location(), database.scratch()).prepare(statistics);
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let store = Store::open(database.location()).await.unwrap();
        let mut plans = Vec::new();
        for statement in statements {
            let steps = store
                .db()
                .write::<(i64, i64, i64, String)>(sql(format!("EXPLAIN QUERY PLAN {statement}")));
            let steps = steps
                .await
                .unwrap_or_else(|error| panic!("{statement}: {error}"));
            let scans = steps
                .iter()
                .filter_map(|(.., step)| scan(statement, step))
                .collect();
            plans.push(Plan {
                statement: statement.clone(),
                scans,
            });
        }
        plans
    })
}

/// Reads a step such as `SEARCH r USING PRIMARY KEY (part=? AND room=?)`.
fn scan(statement: &str, step: &str) -> Option<Scan> {
    let (verb, rest) = step
        .split_once(' ')
        .filter(|(verb, _)| ["SCAN", "SEARCH"].contains(verb))?;
    let (name, way) = rest.split_once(' ').unwrap_or((rest, ""));
    let is_wasteful = verb == "SCAN" || way.contains("AUTOMATIC") || way.contains("ANY(");
    Some(Scan {
        table: table_called(statement, name)?,
        way: way.replace("COVERING ", ""),
        is_wasteful,
    })
}

/// The table that has this name or alias, if it is one of ours.
fn table_called(statement: &str, name: &str) -> Option<String> {
    let words: Vec<_> = statement
        .split([' ', ',', '(', ')'])
        .filter(|word| !["", "AS"].contains(word))
        .collect();
    let aliased = words
        .windows(2)
        .find(|pair| pair[0].starts_with("roomlog_") && pair[1] == name)
        .map(|pair| pair[0]);
    aliased
        .or(name.starts_with("roomlog_").then_some(name))
        .map(String::from)
}
