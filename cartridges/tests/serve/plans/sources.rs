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
    "FROM roomlog_records WHERE signpost = 1 AND actor = $1 AND room > $2",
    // Only to compare with roomlog 0.1.0, and by the table's key.
    "FROM roomlog_personal {by_key roomlog_personal} WHERE part = $1 AND room = $2 ORDER BY",
    // A SQL view, which its reader's session plans.
    "JOIN roomlog_rooms r ON",
    // Only for an ordered fold. The table has no index but its key.
    "FROM roomlog_fold_undo WHERE part = $1 AND build = $2 AND start",
];

/// The pieces of source that read or change a large table, and are in none of these statements.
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
        let source = on_one_line(&std::fs::read_to_string(&path).unwrap());
        for from_keyword in statements_in(&source) {
            let is_elsewhere = ELSEWHERE.iter().any(|part| from_keyword.starts_with(part));
            let Some(fragment) = fragment(from_keyword).filter(|_| !is_elsewhere) else {
                continue;
            };
            if !statements
                .iter()
                .any(|statement| statement.contains(fragment))
            {
                missing.push(format!(
                    "{}: {fragment}",
                    path.strip_prefix(&root).unwrap().display()
                ));
            }
        }
    }
    missing
}

/// The rest of the source from each keyword that names a table.
fn statements_in(source: &str) -> Vec<&str> {
    let mut found = Vec::new();
    for keyword in ["FROM", "UPDATE", "JOIN", "each", "optional"] {
        for (start, _) in source.match_indices(&format!("{keyword} roomlog_")) {
            found.push(&source[start..]);
        }
    }
    found
}

/// From the table's name to the first thing that is filled in later.
fn fragment(from_keyword: &str) -> Option<&str> {
    let (_, text) = from_keyword.split_once(' ')?;
    if SMALL_TABLES.iter().any(|table| text.starts_with(table)) {
        return None;
    }
    let mut text = text.split(['{', '}', '"', '\\', ';']).next()?;
    let is_lookup_join = from_keyword.starts_with(char::is_lowercase);
    if is_lookup_join {
        // Only its condition is sent as it is written.
        text = text
            .split(" ORDER BY")
            .next()?
            .split(" FOR UPDATE")
            .next()?;
        text = text.split_once(" ON ")?.1;
    }
    Some(text.trim_end())
}
