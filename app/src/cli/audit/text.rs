//! Pieces of text that several of these commands print for people.

use std::fmt;

use roomlog_audit::history::Match;
use roomlog_audit::proof::FoundDeletion;
use roomlog_core::Change;
use roomlog_event_store::{Deletion, RecordedErasure};
use serde_json::value::RawValue;

use crate::cli::output::{count, printable};

/// The most unchecked rooms, or deletions with a receipt, that are named. `--json` has them all.
const MOST_NAMED: usize = 20;

pub(super) fn address(event: &Match) -> String {
    let mark = if event.abandoned { " (abandoned)" } else { "" };
    format!("{}{mark}", event.at)
}

pub(super) fn value_or_absent(json: Option<&RawValue>) -> &str {
    json.map_or("(absent)", RawValue::get)
}

/// Any line may hold users' text.
pub(super) fn printable_lines(lines: &[String]) -> String {
    let lines: Vec<_> = lines.iter().map(|line| printable(line)).collect();
    lines.join("\n")
}

pub(super) fn unchecked_rooms(names: &[String]) -> String {
    let named: Vec<_> = names
        .iter()
        .take(MOST_NAMED)
        .map(|name| printable(name))
        .collect();
    let more = if names.len() > named.len() {
        ", …"
    } else {
        ""
    };
    format!(
        "{} ({}{more})",
        count(names.len() as u64, "room"),
        named.join(", ")
    )
}

/// Lists them all, however many: a forged one must not be lost among others.
pub(super) fn write_erasures(
    f: &mut fmt::Formatter,
    which: &str,
    erasures: &[RecordedErasure],
) -> fmt::Result {
    if erasures.is_empty() {
        return Ok(());
    }

    write!(
        f,
        "\n{} {which}. Check that each was asked for:",
        count(erasures.len() as u64, "erasure")
    )?;
    for erasure in erasures {
        let RecordedErasure {
            subject,
            time,
            actor,
            ..
        } = erasure;
        let texts = count(erasure.texts, "text");
        let unfinished = if erasure.finished {
            ""
        } else {
            ", not finished"
        };
        write!(
            f,
            "\n  subject {subject:?}, by {actor:?}, at {time}: {texts}{unfinished}"
        )?;
    }
    Ok(())
}

/// Lists all that have no receipt. If many have one, those are only counted.
pub(super) fn write_deletions(f: &mut fmt::Formatter, deletions: &[FoundDeletion]) -> fmt::Result {
    let (with_receipt, without): (Vec<_>, Vec<_>) =
        deletions.iter().partition(|one| one.has_receipt);

    let counted = count(with_receipt.len() as u64, "deletion");
    if with_receipt.len() > MOST_NAMED {
        write!(f, "\n{counted} with a receipt.")?;
    } else if !with_receipt.is_empty() {
        write!(f, "\n{counted} with a receipt:")?;
        for deletion in with_receipt {
            write_deletion(f, deletion)?;
        }
    }

    if !without.is_empty() {
        write!(
            f,
            "\n{} with no receipt. To check one, give its receipt file to --receipt:",
            count(without.len() as u64, "deletion")
        )?;
    }
    for deletion in without {
        write_deletion(f, deletion)?;
    }
    Ok(())
}

fn write_deletion(f: &mut fmt::Formatter, found: &FoundDeletion) -> fmt::Result {
    let Deletion {
        room,
        actor,
        time,
        position,
        ..
    } = &found.recorded.deletion;
    let records = count(*position, "record");
    let unfinished = if found.recorded.finished {
        ""
    } else {
        ", not finished"
    };
    write!(
        f,
        "\n  room {room:?}, by {actor:?}, at {time}: {records}{unfinished}"
    )
}

pub(super) fn change_line(change: &Change) -> String {
    let path = &change.path;
    let was = value_or_absent(change.was.as_deref());
    let new = value_or_absent(change.value.as_deref());
    match (&change.was, &change.value) {
        (None, _) => format!("+ {path}: {new}"),
        (_, None) => format!("- {path}: {was}"),
        _ => format!("~ {path}: {was} -> {new}"),
    }
}
