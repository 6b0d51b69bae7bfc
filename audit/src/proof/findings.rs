//! What verifying has found so far.

use roomlog_event_store::RecordedDeletion;

use super::erasures::NullTexts;
use super::prefix::Prefixes;
use super::report::Problem;

/// Problems that a report lists. The rest are only counted.
pub(super) const PROBLEMS_LISTED: usize = 100;

/// The findings in some of the rooms.
#[derive(Debug, Default)]
pub(super) struct AuditFindings {
    pub rooms: u64,
    pub records: u64,
    pub newer_records: u64,
    pub problems: Vec<Problem>,
    pub problem_count: u64,
    pub unchecked: Vec<String>,
    /// Rooms that the anchor has, but whose texts it does not vouch for.
    pub unvouched_rooms: u64,
    /// By room, for the erasures to account for.
    pub null_texts: Vec<(String, Vec<NullTexts>)>,
    /// The deletions that the anchor does not cover.
    pub deletions: Vec<RecordedDeletion>,
    pub anchored_deletions: u64,
    /// What a new anchor is to say.
    pub new_prefixes: Prefixes,
}

impl AuditFindings {
    pub fn report(&mut self, problem: Problem) {
        self.problem_count += 1;
        self.list(problem);
    }

    /// Keeps the first in order, so that the list does not depend on which task finished first.
    fn list(&mut self, problem: Problem) {
        let place = self.problems.partition_point(|listed| *listed <= problem);
        self.problems.insert(place, problem);
        self.problems.truncate(PROBLEMS_LISTED);
    }

    pub fn add(&mut self, other: Self) {
        self.rooms += other.rooms;
        self.records += other.records;
        self.newer_records += other.newer_records;
        self.problem_count += other.problem_count;
        self.unchecked.extend(other.unchecked);
        self.unvouched_rooms += other.unvouched_rooms;
        self.null_texts.extend(other.null_texts);
        self.deletions.extend(other.deletions);
        self.anchored_deletions += other.anchored_deletions;
        self.new_prefixes.extend(other.new_prefixes);
        for problem in other.problems {
            self.list(problem);
        }
    }

    pub fn only_problems(self) -> Self {
        Self {
            problems: self.problems,
            problem_count: self.problem_count,
            ..Self::default()
        }
    }

    /// Whether no room and no problem was met.
    pub fn is_empty(&self) -> bool {
        let has_deletions = self.anchored_deletions > 0 || !self.deletions.is_empty();
        self.rooms == 0 && self.problem_count == 0 && self.unchecked.is_empty() && !has_deletions
    }
}
