//! Whether something that a decision read looks different to its sender.
//!
//! The answer must follow from what the sender may see, or it would tell them more. So it is found
//! by comparing views, and never from whether a value has really changed.

use crate::caller::Caller;
use crate::cartridge::Visibility;
use crate::disclosure::{Viewer, ViewersFog};
use crate::fields::{Paths, Reads};
use crate::refusal::Refusal;
use crate::state::RoomState;

/// Two states of one lineage, as one person sees them.
#[derive(Debug)]
pub struct Looks<'a> {
    caller: &'a Caller,
    earlier: Side<'a>,
    later: Side<'a>,
}

/// One of the two states, with the caller's fog in it.
///
/// The fog leaves out what they remember, which is not kept for past states, and is at full
/// fidelity, whatever the host's budget. The answer is then the same on any host, at any time.
#[derive(Debug)]
struct Side<'a> {
    state: &'a RoomState,
    own_fog: Option<ViewersFog>,
    /// The cells that are in sight in both states. A map does not look different merely because
    /// more of it is lit.
    common_fog: Option<ViewersFog>,
}

impl<'a> Looks<'a> {
    /// Fails if the rules cannot say who sees which cells.
    pub fn new(
        earlier: &'a RoomState,
        later: &'a RoomState,
        caller: &'a Caller,
    ) -> Result<Self, Refusal> {
        let mut earlier = Side::new(earlier, caller)?;
        let mut later = Side::new(later, caller)?;
        if let (Some(one), Some(other)) = (&mut earlier.common_fog, &mut later.common_fog) {
            let common = one.visible.intersection(&other.visible);
            for fog in [one, other] {
                fog.landmarks = fog.landmarks.intersection(&common);
                fog.explored = common.clone();
                fog.visible = common.clone();
            }
        }
        Ok(Self {
            caller,
            earlier,
            later,
        })
    }

    /// Whether any of these places looks different in the two.
    pub fn differ_in(&self, reads: &Reads) -> Result<bool, Refusal> {
        let Visibility::Declared { collections, .. } = &self.later.visibility() else {
            return self.hand_written_differ_in(reads);
        };

        // What has come into sight, or left it, does look different. Only a view that is drawn from
        // whole masks, as a map is, goes by the common cells.
        let (entities, rest) = reads.partition(|field| collections.contains(field));
        Ok(self.declared_differ_in(&entities, |side| &side.own_fog)?
            || self.declared_differ_in(&rest, |side| &side.common_fog)?)
    }

    /// `masks` chooses the fog that a side's view is given as whole masks.
    fn declared_differ_in(
        &self,
        paths: &Paths,
        masks: for<'s> fn(&'s Side<'a>) -> &'s Option<ViewersFog>,
    ) -> Result<bool, Refusal> {
        if paths.is_empty() {
            return Ok(false);
        }
        let render = |side: &Side<'a>| {
            let viewer = Viewer::new(self.caller, side.own_fog.as_ref());
            let viewer = viewer.with_masks(masks(side).as_ref());
            side.state.view_of(paths, &viewer)
        };
        let earlier = render(&self.earlier)?;
        let later = render(&self.later)?;
        Ok(earlier.json.get() != later.json.get())
    }

    /// Nothing says which part of a hand-written view shows which field. So each state is given the
    /// other's values in these places, to see whether that alters its view. It must alter both: a
    /// value that was hidden on either side may have changed unseen.
    fn hand_written_differ_in(&self, reads: &Reads) -> Result<bool, Refusal> {
        let Self { earlier, later, .. } = self;
        if !later.state.differs(earlier.state, reads)? {
            return Ok(false);
        }

        let earlier_view = self.view(earlier.state, &earlier.common_fog)?;
        let later_view = self.view(later.state, &later.common_fog)?;
        if earlier_view == later_view {
            return Ok(false);
        }

        for (side, view, other) in [(later, later_view, earlier), (earlier, earlier_view, later)] {
            let blend = side.state.with_values_of(other.state, reads)?;
            // A blend may be a state that the rules could never reach, and that has no view.
            if self.view(&blend, &side.common_fog) == Ok(view) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn view(&self, state: &RoomState, fog: &Option<ViewersFog>) -> Result<Box<str>, Refusal> {
        let viewer = Viewer::new(self.caller, fog.as_ref());
        Ok(state.view(&viewer)?.into())
    }
}

impl<'a> Side<'a> {
    fn new(state: &'a RoomState, caller: &Caller) -> Result<Self, Refusal> {
        let fog = state.fog_without_memory(caller)?;
        Ok(Self {
            state,
            own_fog: fog.clone(),
            common_fog: fog,
        })
    }

    fn visibility(&self) -> &Visibility {
        &self.state.cartridge().manifest().visibility
    }
}
