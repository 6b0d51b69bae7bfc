//! Building a checkout's candidate. That is slow and done elsewhere, so that the swap is neither.

use std::collections::BTreeSet;
use std::sync::Arc;

use roomlog_core::{
    Caller, Commit, ENGINE_ACTOR, Head, Limits, Origin, Point, PreparedCheckout, Refusal,
    RequestDigest, RoomState, Texts, diff,
};
use serde_json::value::RawValue;
use smol_str::{SmolStr, format_smolstr};

use super::fog::Fog;
use crate::messages::{Destination, Preview};
use crate::premise::Premise;

/// Changes that a preview lists.
const LISTED_CHANGES: usize = 1000;

/// All that building a candidate needs, apart from the target's state.
#[derive(Debug)]
pub struct CandidateBuilder {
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
    pub(super) replacement: Replacement,
    pub(super) views: Vec<(Caller, Arc<RawValue>)>,
    /// Taken when it is confirmed.
    checkout: Option<PreparedCheckout>,
}

/// What takes the place of the loaded room's own, at the swap.
#[derive(Debug)]
pub(super) struct Replacement {
    pub state: RoomState,
    pub trial: RoomState,
    pub texts: Texts,
    pub fog: Fog,
}

/// A candidate's id is its commit's, so confirming it twice gives one checkout.
pub(super) fn command_id(candidate: &str) -> SmolStr {
    format_smolstr!("{ENGINE_ACTOR}:checkout:{candidate}")
}

impl CandidateBuilder {
    /// Migrates `state`, which is the room's at `target`, and compares it with the current one.
    /// `texts` are those that it refers to.
    pub fn build(
        self,
        target: Point,
        mut state: RoomState,
        texts: Texts,
    ) -> Result<Box<Candidate>, Refusal> {
        let to = target.at;
        let id = command_id(&self.id);
        let commit = Commit::new(&id, RequestDigest::default())?.within(self.limits);
        let reason = self.reason.as_deref();
        let checkout = PreparedCheckout::new(commit, target, &mut state, &self.origin, reason)?;

        let before = self.current_texts.resolve_raw(self.current.to_json()?);
        let after = texts.resolve_raw(state.to_json()?);
        let mut diff = diff(&before, &after, true);
        let changes = diff.len();
        diff.truncate(LISTED_CHANGES);
        let migration = checkout.migration().iter();
        let preview = Preview {
            candidate: self.id,
            from: self.head.at,
            to,
            diff,
            changes,
            migration: migration.map(|record| record.kind.to_string()).collect(),
        };

        let mut fog = self.fog;
        fog.invalidate();
        let mut views = Vec::new();
        for viewer in self.viewers {
            if let Ok(view) = fog.view(&state, &texts, &viewer) {
                views.push((viewer, view));
            }
        }

        Ok(Box::new(Candidate {
            preview: Arc::new(preview),
            premise: Premise {
                at: self.head.at,
                reads: None,
            },
            replacement: Replacement {
                trial: state.clone(),
                state,
                texts,
                fog,
            },
            views,
            checkout: Some(checkout),
        }))
    }
}

impl Candidate {
    /// Completes its commit, and folds what that adds into both copies of the state.
    pub(super) fn confirm(&mut self, origin: &Origin) -> Result<Commit, Refusal> {
        let checkout = self.checkout.take().expect("a candidate is confirmed once");
        let already_folded = 1 + checkout.migration().len();

        let commit = checkout.confirm(&mut self.replacement.trial, origin)?;
        let added = &commit.records()[already_folded..];
        self.replacement.state.fold_records(added)?;
        Ok(commit)
    }
}
