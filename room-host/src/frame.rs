//! What a client is shown at one moment, and the patches that lead there.

use std::sync::Arc;

use roomlog_core::{At, Time};
use serde_json::value::RawValue;

use crate::view::View;

/// Patches that a frame keeps for a client that has missed some: about a second of ticks.
const PATCHES_KEPT: usize = 16;

/// The same in bytes. Every viewer's latest frame holds them.
const PATCH_BYTES_KEPT: usize = 16 << 10;

/// The serial of a frame, and the JSON Patch from its view to the next frame's.
type Step = (u64, Arc<RawValue>);

/// One viewer's view at one moment.
#[derive(Clone, Debug)]
pub struct Frame {
    /// Where the room was. It counts hidden events too, so it is not for a player's eyes unless
    /// the frame [is public](Self::is_public).
    pub at: At,
    /// The server's time.
    pub time: Time,
    /// The whole view.
    pub view: View,
    /// Changes with the view.
    pub serial: u64,
    /// The serial of an earlier frame, and the JSON Patch from its view to this one.
    pub patch: Option<Step>,
    /// Whether the cartridge declares that everyone sees all of its state.
    pub is_public: bool,
    /// Those before `patch`, oldest first.
    pub(crate) earlier_patches: Vec<Step>,
}

impl Frame {
    /// The patches that the frame after this one is to keep.
    pub(crate) fn patches_to_keep(&self) -> Vec<Step> {
        let mut kept = Vec::new();
        let mut bytes = 0;
        for step in self.steps().rev().take(PATCHES_KEPT) {
            bytes += step.1.get().len();
            if bytes > PATCH_BYTES_KEPT {
                break;
            }
            kept.push(step.clone());
        }
        kept.reverse();
        kept
    }

    /// The one patch from the frame with this serial; none if that is too far back.
    pub fn patch_from(&self, serial: u64) -> Option<Arc<RawValue>> {
        let (base, last) = self.patch.as_ref()?;
        if *base == serial {
            return Some(last.clone());
        }

        let mut operations = Vec::new();
        for (_, patch) in self.steps().skip_while(|(base, _)| *base != serial) {
            operations.extend(serde_json::from_str::<Vec<&RawValue>>(patch.get()).ok()?);
        }
        if operations.is_empty() {
            return None;
        }
        serde_json::value::to_raw_value(&operations)
            .ok()
            .map(Arc::from)
    }

    fn steps(&self) -> impl DoubleEndedIterator<Item = &Step> {
        self.earlier_patches.iter().chain(&self.patch)
    }
}
