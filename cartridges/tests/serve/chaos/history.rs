//! What the clients were told, and whether the journal bears it out.

use std::collections::BTreeSet;

use roomlog::serde_json::Value;

use super::journal::Journal;

#[derive(Clone, Debug, Default)]
pub struct History {
    pub writes: Vec<Write>,
    pub views: Vec<View>,
    /// Answers that no fault accounts for.
    pub surprises: Vec<String>,
}

/// A command or a checkout, with all its retries.
#[derive(Clone, Debug)]
pub struct Write {
    pub room: &'static str,
    pub id: String,
    pub change: Change,
    pub outcome: Outcome,
    /// Whether any try left the client not knowing.
    pub was_in_doubt: bool,
}

#[derive(Clone, Debug)]
pub enum Change {
    Command(Value),
    CheckoutTo(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Acknowledged(String),
    /// The rules refused it, or every try was answered with "nothing was stored".
    Refused,
    Unknown,
}

#[derive(Clone, Debug)]
pub struct View {
    pub room: &'static str,
    pub at: String,
    pub state: Value,
}

impl Write {
    fn problem(&self, journal: &Journal) -> Option<&'static str> {
        Some(match (journal.stored(self.room, &self.id), &self.outcome) {
            ([_, _, ..], _) => "stored twice",
            ([], Outcome::Acknowledged(_)) => "acknowledged and lost",
            ([_], Outcome::Refused) => "refused and stored",
            ([record], Outcome::Acknowledged(at)) if record["at"] != *at => {
                "stored at another address"
            }
            ([record], _) if !journal.is_record_of(record, &self.change) => {
                "stored with other content"
            }
            _ => return None,
        })
    }
}

impl History {
    pub fn problems(&self, journal: &Journal) -> Vec<String> {
        let mut problems = self.surprises.clone();
        problems.extend(journal.timer_problems());
        for write in &self.writes {
            if let Some(problem) = write.problem(journal) {
                problems.push(format!("{problem}: {write:?}"));
            }
        }

        let writes = self.writes.iter();
        let sent: BTreeSet<_> = writes
            .map(|write| (write.room, write.id.as_str()))
            .collect();
        for command in journal.commands().filter(|command| !sent.contains(command)) {
            problems.push(format!("never sent: {command:?}"));
        }

        for view in &self.views {
            if journal.state(view.room, &view.at) != Some(&view.state) {
                problems.push(format!("a view differs from replay: {view:?}"));
            }
        }
        problems
    }

    pub fn summary(&self, journal: &Journal) -> String {
        let count = |counts: &dyn Fn(&Write) -> bool| {
            let counted = self.writes.iter().filter(|write| counts(write));
            counted
                .map(|write| &write.id)
                .collect::<BTreeSet<_>>()
                .len()
        };
        let acknowledged = |write: &Write| matches!(write.outcome, Outcome::Acknowledged(_));
        format!(
            "  acknowledged: {} commands, {} checkouts\n  refused: {}\n  views: {}\n  timers fired: {}\n  \
             unknown outcomes: {} settled by retrying, {} left unknown, of which {} were stored",
            count(&|write| acknowledged(write) && matches!(write.change, Change::Command(_))),
            count(&|write| acknowledged(write) && matches!(write.change, Change::CheckoutTo(_))),
            count(&|write| write.outcome == Outcome::Refused),
            self.views.len(),
            journal.timers_fired,
            count(&|write| write.was_in_doubt && write.outcome != Outcome::Unknown),
            count(&|write| write.outcome == Outcome::Unknown),
            count(&|write| write.outcome == Outcome::Unknown
                && !journal.stored(write.room, &write.id).is_empty()),
        )
    }
}
