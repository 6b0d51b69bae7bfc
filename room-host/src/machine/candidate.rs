//! A checkout's two halves: building, which is slow and done elsewhere, and the swap, which is neither.

use std::collections::BTreeSet;
use std::sync::Arc;

use roomlog_event_store::{
    Commit, EngineEvent, Head, Limits, Origin, Point, Refusal, RequestDigest, RoomState, Texts,
    diff,
};
use serde_json::value::RawValue;
use smol_str::{SmolStr, format_smolstr};

use super::jobs::{HOST, Plan, Planner, timer_cause};
use super::{Answer, Machine, Note, Output};
use crate::disclosure::Fog;
use crate::{Caller, Destination, Premise, Preview, Rejection, Rulebook};

/// Changes that a preview lists.
const LISTED_CHANGES: usize = 1000;

/// All that building a candidate needs, apart from the target's state.
#[derive(Debug)]
pub struct Blueprint {
    /// The room as it was when the build began.
    pub head: Head,
    /// The target.
    pub to: Destination,
    pub(super) id: String,
    pub(super) origin: Origin,
    pub(super) reason: Option<SmolStr>,
    pub(super) rules: Rulebook,
    pub(super) current: Arc<RoomState>,
    pub(super) current_texts: Texts,
    pub(super) fog: Fog,
    pub(super) viewers: BTreeSet<Caller>,
    pub(super) limits: Limits,
}

/// A checkout with all its slow work done.
#[derive(Debug)]
pub struct Candidate {
    pub(super) preview: Arc<Preview>,
    pub(super) premise: Premise,
    target: Point,
    /// The checkout record and the migration; taken when it is confirmed.
    commit: Option<Commit>,
    state: RoomState,
    trial: RoomState,
    texts: Texts,
    fog: Fog,
    views: Vec<(Caller, Arc<RawValue>)>,
}

/// A candidate's id is its commit's, so confirming it twice gives one checkout.
pub(super) fn command_id(candidate: &str) -> SmolStr {
    format_smolstr!("{HOST}:checkout:{candidate}")
}

impl Blueprint {
    /// Migrates `state`, which is the room's at `target`, and compares it with the current one.
    /// `texts` are those that it refers to.
    pub fn build(
        self,
        target: Point,
        mut state: RoomState,
        texts: Texts,
    ) -> Result<Box<Candidate>, Refusal> {
        let mut commit =
            Commit::new(&command_id(&self.id), RequestDigest::default())?.within(self.limits);
        commit.checkout(&target, &state, &self.origin, self.reason.as_deref())?;
        let migration = self.rules.migration(
            &state,
            target.written.as_ref().map(|(_, version)| version.as_str()),
        )?;
        migration.stage(
            &mut commit,
            &mut state,
            &Origin {
                cause: Some(format_smolstr!("migration:{}", target.at)),
                ..self.origin
            },
        )?;

        let mut diff = diff(
            &self.current_texts.resolve_raw(self.current.to_json()?),
            &texts.resolve_raw(state.to_json()?),
            true,
        );
        let changes = diff.len();
        diff.truncate(LISTED_CHANGES);
        let migration = commit.records()[1..]
            .iter()
            .map(|record| record.kind.to_string())
            .collect();
        let preview = Arc::new(Preview {
            candidate: self.id,
            from: self.head.at,
            to: target.at,
            diff,
            changes,
            migration,
        });
        let mut fog = self.fog;
        fog.current = false;
        let views = self.viewers.into_iter().filter_map(|viewer| {
            fog.view(&self.rules, &state, &texts, &viewer)
                .ok()
                .map(|view| (viewer, view))
        });
        let (views, premise) = (
            views.collect(),
            Premise {
                at: self.head.at,
                reads: None,
            },
        );
        Ok(Box::new(Candidate {
            preview,
            premise,
            target,
            commit: Some(commit),
            trial: state.clone(),
            state,
            texts,
            fog,
            views,
        }))
    }
}

impl Planner<'_> {
    pub fn confirm(
        &mut self,
        caller: &Caller,
        id: &SmolStr,
        candidate: Result<Box<Candidate>, Rejection>,
    ) -> Result<Plan, Refusal> {
        let mut candidate = match candidate {
            Ok(candidate) => candidate,
            Err(rejection) => {
                return Ok(Plan::Unless(
                    id.clone(),
                    RequestDigest::default(),
                    Err(rejection),
                ));
            }
        };
        let (mut commit, origin) = (
            candidate
                .commit
                .take()
                .expect("a candidate is confirmed once"),
            Origin::new(&caller.actor, self.time),
        );
        commit.restamp(&origin)?;
        let prepared = commit.records().len();

        // Timers come back with the time that they had left at the target.
        let then = candidate
            .target
            .written
            .as_ref()
            .map_or(self.time, |(time, _)| *time);
        for (name, timer) in candidate.state.engine().timers().clone() {
            let command = RawValue::from_string(timer.command).map_err(Refusal::invalid)?;
            let origin = Origin {
                cause: Some(timer_cause(candidate.target.at.with_seq(timer.set_at))),
                ..origin.clone()
            };
            commit.event(
                &mut candidate.trial,
                &origin,
                &EngineEvent::TimerSet {
                    name,
                    due: self.time + timer.due.since(then),
                    command,
                },
            )?;
        }
        candidate
            .state
            .fold_records(&commit.records()[prepared..])?;
        let append = commit.after(&self.table.head)?;
        let at = append.head().at;
        Ok(Plan::Store(append, Answer::At(at), Some(candidate)))
    }
}

impl Machine {
    /// Puts a candidate in the room's place, once its checkout is durable. It only moves what was built.
    pub(super) fn swap(&mut self, candidate: Candidate) {
        let Some(table) = self.phase.table() else {
            return;
        };
        let old_state = std::mem::replace(&mut table.state, Arc::new(candidate.state));
        let (old_trial, old_frames) = (
            table.trial.replace(candidate.trial),
            self.audience.start_over(),
        );
        let (old_texts, old_fog) = (
            std::mem::replace(&mut table.texts, candidate.texts),
            std::mem::replace(&mut table.fog, candidate.fog),
        );
        table.fog.inherit(&old_fog);
        // The best snapshot of the new lineage may lie far back.
        table.unsaved = table.unsaved.max(self.options.snapshot_every);
        let present = self.audience.viewers();
        for (viewer, view) in candidate
            .views
            .into_iter()
            .filter(|(viewer, _)| present.contains(viewer))
        {
            self.audience.adopt(viewer, view, table, self.time);
        }
        self.show(true, false);
        self.outputs.push(Output::Discard(Box::new((
            old_state,
            old_trial,
            old_texts,
            old_fog,
            old_frames,
            candidate.preview,
        ))));
        self.note(Note::Swapped);
    }
}
