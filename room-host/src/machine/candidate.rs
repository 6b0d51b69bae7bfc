//! A checkout's two halves: building, which is slow and done elsewhere, and the swap, which is neither.

use std::collections::BTreeSet;
use std::sync::Arc;

use roomlog_core::{
    Commit, ENGINE_ACTOR, Head, Limits, Origin, Point, PreparedCheckout, Refusal, RequestDigest,
    RoomState, Texts, diff,
};
use serde_json::value::RawValue;
use smol_str::{SmolStr, format_smolstr};

use super::jobs::{Plan, Planner};
use super::{Answer, Machine, Note, Output};
use crate::fog::Fog;
use crate::{Destination, Premise, Preview, Rejection};
use roomlog_core::Caller;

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
    /// Taken when it is confirmed.
    checkout: Option<PreparedCheckout>,
    state: RoomState,
    trial: RoomState,
    texts: Texts,
    fog: Fog,
    views: Vec<(Caller, Arc<RawValue>)>,
}

/// A candidate's id is its commit's, so confirming it twice gives one checkout.
pub(super) fn command_id(candidate: &str) -> SmolStr {
    format_smolstr!("{ENGINE_ACTOR}:checkout:{candidate}")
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
        let to = target.at;
        let commit =
            Commit::new(&command_id(&self.id), RequestDigest::default())?.within(self.limits);
        let checkout = PreparedCheckout::new(
            commit,
            target,
            &mut state,
            &self.origin,
            self.reason.as_deref(),
        )?;

        let mut diff = diff(
            &self.current_texts.resolve_raw(self.current.to_json()?),
            &texts.resolve_raw(state.to_json()?),
            true,
        );
        let changes = diff.len();
        diff.truncate(LISTED_CHANGES);
        let migration = checkout
            .migration()
            .iter()
            .map(|record| record.kind.to_string())
            .collect();
        let preview = Arc::new(Preview {
            candidate: self.id,
            from: self.head.at,
            to,
            diff,
            changes,
            migration,
        });
        let mut fog = self.fog;
        fog.current = false;
        let views = self.viewers.into_iter().filter_map(|viewer| {
            fog.view(&state, &texts, &viewer)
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
            checkout: Some(checkout),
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
                    RequestDigest::default().into(),
                    Err(rejection),
                ));
            }
        };
        let checkout = candidate
            .checkout
            .take()
            .expect("a candidate is confirmed once");
        let prepared = 1 + checkout.migration().len();
        let origin = Origin::new(&caller.actor, self.time);
        let commit = checkout.confirm(&mut candidate.trial, &origin)?;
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
