//! What `audit verify` and `audit anchor` print for people.

use std::fmt::{self, Display};
use std::path::Path;

use roomlog_audit::proof::{Anchored, Problem, Verification};
use roomlog_event_store::RecordedErasure;

use crate::cli::output::{count, number, printable};

/// Unchecked rooms that are named. `--json` has them all.
const UNCHECKED_NAMED: usize = 20;

pub(super) struct VerifyReport<'a>(pub &'a Verification);

impl Display for VerifyReport<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let found = self.0;
        let checked = format!(
            "{} in {}",
            count(found.records, "record"),
            count(found.rooms, "room")
        );
        if found.intact {
            write!(f, "Intact: {checked}.")?;
        } else if found.problem_count == 0 {
            write!(
                f,
                "INCOMPLETE: {checked} passed, but not every room was checked."
            )?;
        } else {
            write!(
                f,
                "NOT INTACT: {}; {checked} passed.",
                count(found.problem_count, "problem")
            )?;
        }
        for Problem {
            room,
            position,
            cause,
        } in &found.problems
        {
            let position = position.map_or(String::new(), |position| {
                format!(", journal position {position}")
            });
            let place = room
                .as_ref()
                .map_or(String::new(), |room| format!("room {room:?}{position}: "));
            write!(f, "\n  {place}{}", printable(cause))?;
        }
        let unlisted = found.problem_count - found.problems.len() as u64;
        if unlisted > 0 {
            write!(f, "\n  and {} more", number(unlisted))?;
        }
        if !found.unchecked.is_empty() {
            write!(
                f,
                "\nNot checked, for want of --archive FILE or --archives DIR: {}.",
                rooms(&found.unchecked)
            )?;
        }
        if let Some(anchor) = &found.anchor {
            write!(f, "\nHeld to the anchor of {}", anchor.created)?;
            if let Some(key) = anchor.public_key.filter(|_| anchor.signer_checked) {
                write!(f, ", signed by {key}")?;
            }
            f.write_str(if anchor.newer_records == 0 {
                ". No record is newer."
            } else {
                "."
            })?;
        }
        list_erasures(f, "that the anchor does not cover", &found.erasures)?;
        match &found.caveat {
            Some(caveat) => write!(f, "\n{caveat}"),
            None => Ok(()),
        }
    }
}

pub(super) struct AnchorReport<'a> {
    pub made: &'a Anchored,
    pub path: &'a Path,
}

impl Display for AnchorReport<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let made = self.made;
        let anchored = format!(
            "{} of {}",
            count(made.records, "record"),
            count(made.rooms, "room")
        );
        let signer = made
            .public_key
            .map_or("unsigned".into(), |key| format!("signed by {key}"));
        write!(
            f,
            "Anchored {anchored} in {}, {signer}.",
            self.path.display()
        )?;
        match made.previous {
            Some(digest) => write!(f, "\nThe rooms were held to the previous anchor, {digest}.")?,
            None => {
                f.write_str("\nThe rooms were held to no earlier anchor: if there is one, give it to --previous.")?
            }
        }
        if !made.unchecked.is_empty() {
            write!(
                f,
                "\nArchived, and carried forward unchecked: {}.",
                rooms(&made.unchecked)
            )?;
        }
        list_erasures(f, "that no earlier anchor covered", &made.erasures)?;
        f.write_str("\nKeep the file where those who can write to the database cannot.")
    }
}

fn rooms(names: &[String]) -> String {
    let named: Vec<_> = names
        .iter()
        .take(UNCHECKED_NAMED)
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

/// All of them, however many: a forged one must not be lost among others.
fn list_erasures(f: &mut fmt::Formatter, which: &str, erasures: &[RecordedErasure]) -> fmt::Result {
    if erasures.is_empty() {
        return Ok(());
    }
    write!(
        f,
        "\n{} {which}. Check that each was asked for:",
        count(erasures.len() as u64, "erasure")
    )?;
    for RecordedErasure {
        subject,
        time,
        actor,
        texts,
        finished,
    } in erasures
    {
        let unfinished = if *finished { "" } else { ", not finished" };
        write!(
            f,
            "\n  subject {subject:?}, by {actor:?}, at {time}: {}{unfinished}",
            count(*texts, "text")
        )?;
    }
    Ok(())
}
