//! Building a commit's records from its lines.

use roomlog_core::{
    Append, Commit, Head, Limits, Origin, Point, PreparedCheckout, Record, Refusal, RequestDigest,
    RoomState, Time,
};

use crate::history::line::Line;

/// A commit that is being built from lines.
pub(super) struct NewCommit {
    commit: Commit,
    /// The indexes of its records that have personal texts, and a time that is absent or yet to
    /// come.
    undated: Vec<usize>,
}

impl NewCommit {
    pub fn new(command: &str, limits: Limits) -> Result<Self, Refusal> {
        let commit = Commit::new(command, RequestDigest::default())?;
        Ok(Self {
            commit: commit.within(limits),
            undated: Vec::new(),
        })
    }

    pub fn records(&self) -> &[Record] {
        self.commit.records()
    }

    /// Adds an event's line, and folds it into `state`.
    pub fn add_event(
        &mut self,
        line: Line,
        state: &mut RoomState,
        now: Time,
    ) -> Result<(), Refusal> {
        let origin = self.begin_record(&line, now)?;
        self.commit.raw_event(state, &origin, line.event())?;
        self.end_record(line)
    }

    /// Adds a checkout's line. `state` is the one at `target`.
    pub fn add_checkout(
        &mut self,
        line: Line,
        target: Point,
        state: &mut RoomState,
        now: Time,
    ) -> Result<(), Refusal> {
        let origin = self.begin_record(&line, now)?;
        let reason = line.reason.as_deref();
        let prepared = PreparedCheckout::new(self.commit.clone(), target, state, &origin, reason)?;
        self.commit = prepared.confirm(state, &origin)?;
        self.end_record(line)
    }

    fn begin_record(&mut self, line: &Line, now: Time) -> Result<Origin, Refusal> {
        let is_undated = line.time.is_none_or(|time| time > now);
        if is_undated && !line.personal.is_empty() {
            self.undated.push(self.commit.records().len());
        }
        self.commit.copy_from(line.cartridge_version.clone())?;

        Ok(Origin {
            actor: line.actor().clone(),
            time: line.time.unwrap_or(now),
            cause: line.cause.clone(),
        })
    }

    fn end_record(&mut self, line: Line) -> Result<(), Refusal> {
        for text in line.personal {
            self.commit.attach(text)?;
        }
        if let Some(entities) = line.entities {
            self.commit.copy_entities(entities)?;
        }
        Ok(())
    }

    /// Places the commit after `head`.
    pub fn after(mut self, head: &Head, request: RequestDigest) -> Result<Append, Refusal> {
        self.commit.set_request(request);
        let mut append = self.commit.after(head)?;
        for index in self.undated {
            let position = append.records()[index].position;
            append.mark_undated(position);
        }
        Ok(append)
    }
}
