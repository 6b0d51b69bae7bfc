//! Seeing that the tour leaves no statement out.

use std::collections::BTreeSet;
use std::path::Path;

use super::{SMALL_TABLES, on_one_line};

const CRATES: &[&str] = &[
    "app",
    "audit",
    "event-store",
    "projections",
    "room-host",
    "snapshotter",
];

/// Parts of the statements that the stock binary does not run here.
const ELSEWHERE: &[&str] = &[
    // Only on Citus.
    "roomlog_records WHERE signpost = 1 AND actor = $1 AND room > $2",
    // A SQL view, which its reader's session plans.
    "JOIN roomlog_rooms r ON",
    // Only for a read model whose keys follow from its other rows.
    "SELECT key, data FROM roomlog_rows WHERE part = $1 AND build = $2 AND room = $3",
];

/// The lines of source that read or change a large table, and are in none of these statements.
pub fn missing_from(statements: &BTreeSet<&str>) -> Vec<String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let mut unread: Vec<_> = CRATES
        .iter()
        .map(|name| root.join(name).join("src"))
        .collect();
    let mut missing = Vec::new();
    while let Some(path) = unread.pop() {
        if path.is_dir() {
            unread.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            continue;
        }
        for line in std::fs::read_to_string(&path).unwrap().lines() {
            let Some(fragment) = fragment(line) else {
                continue;
            };
            let is_run = statements
                .iter()
                .any(|statement| statement.contains(&fragment));
            if !is_run && !ELSEWHERE.iter().any(|part| line.contains(part)) {
                missing.push(format!(
                    "{}: {fragment}",
                    path.strip_prefix(&root).unwrap().display()
                ));
            }
        }
    }
    missing
}

/// From the table's name to the first thing that is filled in later.
fn fragment(line: &str) -> Option<String> {
    let mut keywords = ["FROM ", "UPDATE ", "JOIN ", "each ", "optional "].iter();
    let start = keywords
        .find_map(|keyword| Some(line.find(&format!("{keyword}roomlog_"))? + keyword.len()))?;
    if SMALL_TABLES
        .iter()
        .any(|table| line[start..].starts_with(table))
    {
        return None;
    }
    let text = line[start..].split(['{', '}', '"', '\\', ';']).next()?;
    // A lookup join is spelled otherwise from there on.
    let text = text
        .split(" ORDER BY")
        .next()?
        .split(" FOR UPDATE")
        .next()?;
    let text = text
        .split_once(" ON ")
        .map_or(text, |(_, condition)| condition);
    Some(on_one_line(text))
}
