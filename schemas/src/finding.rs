//! What a check of the lock reports.

use std::collections::BTreeSet;
use std::fmt::{self, Display};

use serde::{Serialize, Serializer};

use crate::lock::PathDigests;

/// Changed lines that one finding lists.
const MAX_CHANGES: usize = 12;

/// One way in which a binary and its lock disagree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    /// The cartridge.
    pub cartridge: String,
    /// A stable name for the kind of finding.
    pub code: &'static str,
    /// What changed.
    pub problem: String,
    /// The lines of a shape that went (`-`) and came (`+`), or more paths that differ.
    pub changes: Vec<String>,
    /// What to do.
    pub remedy: Remedy,
}

/// What to do about a [`Finding`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Remedy {
    /// Nothing is wrong, but the lock does not have it yet.
    Lock,
    /// Something must change first.
    Edit(String),
}

impl Display for Remedy {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Lock => "run `schema lock` and commit the lock",
            Self::Edit(advice) => advice,
        })
    }
}

impl Serialize for Remedy {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Collects the findings about one cartridge.
pub(crate) struct Findings<'a> {
    cartridge: &'a str,
    all: &'a mut Vec<Finding>,
}

impl<'a> Findings<'a> {
    pub fn new(cartridge: &'a str, all: &'a mut Vec<Finding>) -> Self {
        Self { cartridge, all }
    }

    /// Adds something that `schema lock` puts right.
    pub fn not_locked(&mut self, problem: impl Display) -> &mut Finding {
        self.add("not_locked", problem, Remedy::Lock)
    }

    /// Adds something that needs an edit.
    pub fn fault(
        &mut self,
        code: &'static str,
        problem: impl Display,
        advice: impl Display,
    ) -> &mut Finding {
        self.add(code, problem, Remedy::Edit(advice.to_string()))
    }

    fn add(&mut self, code: &'static str, problem: impl Display, remedy: Remedy) -> &mut Finding {
        self.all.push(Finding {
            cartridge: self.cartridge.to_owned(),
            code,
            problem: problem.to_string(),
            changes: Vec::new(),
            remedy,
        });
        self.all.last_mut().expect("it was just added")
    }
}

impl Finding {
    /// Lists the lines in which two shapes differ, or, if they have the same lines, those that
    /// moved.
    pub(crate) fn show_changes(&mut self, before: &[String], now: &[String]) {
        let mut changes = Vec::new();
        for line in before {
            if !now.contains(line) {
                changes.push(format!("- {line}"));
            }
        }
        for line in now {
            if !before.contains(line) {
                changes.push(format!("+ {line}"));
            }
        }

        if changes.is_empty() {
            for (before, now) in before.iter().zip(now) {
                if before != now {
                    changes.push(format!("`{now}` stands where `{before}` stood"));
                }
            }
        }

        self.list(changes);
    }

    /// Names the first path whose values differ, and lists the others.
    pub(crate) fn show_paths(&mut self, before: &PathDigests, now: &PathDigests) {
        let paths: BTreeSet<_> = before.keys().chain(now.keys()).collect();
        let mut differing = paths
            .into_iter()
            .filter(|path| before.get(*path) != now.get(*path));
        if let Some(first) = differing.next() {
            self.problem += &format!(": {first} differs");
        }
        self.list(differing.map(|path| format!("so does {path}")).collect());
    }

    fn list(&mut self, mut changes: Vec<String>) {
        if changes.len() > MAX_CHANGES {
            let more = changes.len() - MAX_CHANGES;
            changes.truncate(MAX_CHANGES);
            changes.push(format!("and {more} more"));
        }
        self.changes = changes;
    }
}
