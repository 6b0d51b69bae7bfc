//! Building a checkout's candidate. All the slow work is done here, off the room's task, so that
//! swapping the candidate in is quick.

use std::collections::BTreeSet;
use std::sync::Arc;

use roomlog_core::{
    Batch, Caller, Commit, ENGINE_ACTOR, Head, Origin, Point, PreparedCheckout, Refusal, RoomState,
    Texts, commitments,
};
use smol_str::{SmolStr, format_smolstr};

use super::fog::Fog;
use super::frames::{Frames, Present};
use super::previews::Previews;
use crate::messages::{Destination, Preview};
use crate::view::Viewable;

/// All that building a candidate needs, apart from the target's state.
#[derive(Debug)]
pub struct CandidateBuilder {
    /// The room as it was when the build began.
    pub head: Head,
    /// The target.
    pub to: Destination,
    pub(super) id: String,
    /// Empty so far, and under the id that the checkout is stored with.
    pub(super) commit: Commit,
    pub(super) origin: Origin,
    pub(super) reason: Option<SmolStr>,
    pub(super) current: Viewable,
    pub(super) fog: Fog,
    pub(super) viewers: BTreeSet<Caller>,
    /// Those who will want a preview.
    pub(super) gms: BTreeSet<Caller>,
}

/// A checkout with all its slow work done.
#[derive(Debug)]
pub struct Candidate {
    pub(super) previews: Previews,
    pub(super) replacement: Replacement,
    pub(super) frames: Frames,
    /// Taken when it is confirmed.
    checkout: Option<PreparedCheckout>,
}

/// What takes the place of the loaded room's own, at the swap.
#[derive(Debug)]
pub(super) struct Replacement {
    pub state: Arc<RoomState>,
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
        mut texts: Texts,
    ) -> Result<Box<Candidate>, Refusal> {
        let to = target.at;
        let reason = self.reason.as_deref();
        let origin = &self.origin;
        let mut checkout = PreparedCheckout::new(self.commit, target, &mut state, origin, reason)?;
        checkout.carry_over(&mut state, self.head.at, &self.current.state, origin)?;
        for record in checkout.records() {
            let carried = commitments(&record.data).filter_map(|one| self.current.texts.get(one));
            texts.extend(carried.cloned());
        }

        let migration = checkout.migration().iter();
        let outline = Preview {
            candidate: self.id,
            from: self.head.at,
            to,
            diff: Vec::new(),
            changes: 0,
            migration: migration.map(|record| record.kind.to_string()).collect(),
        };
        let viewable = Viewable {
            state: Arc::new(state.clone()),
            texts,
            connected: self.current.connected.clone(),
        };
        let mut previews = Previews::new(outline, self.current, viewable.clone());
        for gm in &self.gms {
            previews.of(gm);
        }

        let mut fog = self.fog;
        fog.invalidate();
        let mut present = Present {
            at: to,
            time: self.origin.time,
            viewable: viewable.clone(),
            fog: &mut fog,
        };
        let mut frames = Frames::default();
        for viewer in &self.viewers {
            // One whose view fails is told so after the swap.
            let _ = frames.follow(viewer, &mut present);
        }

        Ok(Box::new(Candidate {
            previews,
            replacement: Replacement {
                trial: state.clone(),
                state: Arc::new(state),
                texts: viewable.texts,
                fog,
            },
            frames,
            checkout: Some(checkout),
        }))
    }
}

impl Candidate {
    /// Its id and its positions, with no changes listed.
    pub(super) fn preview(&self) -> &Preview {
        &self.previews.outline
    }

    /// Completes its commit with a take-back's events, if there are any, and folds what that adds
    /// into both copies of the state.
    pub(super) fn confirm(&mut self, origin: &Origin, batch: &Batch) -> Result<Commit, Refusal> {
        let checkout = self.checkout.take().expect("a candidate is confirmed once");
        let already_folded = checkout.records().len();

        let commit = checkout.confirm_with(&mut self.replacement.trial, origin, batch)?;
        let added = &commit.records()[already_folded..];
        Arc::make_mut(&mut self.replacement.state).fold_records(added)?;
        self.replacement.texts.extend(batch.texts.iter().cloned());
        Ok(commit)
    }
}
