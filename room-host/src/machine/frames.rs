//! The latest frame of each viewer. One person's connections share it.

use std::collections::BTreeMap;
use std::sync::Arc;

use roomlog_core::{At, Caller, Refusal, Time, diff};
use serde_json::value::{RawValue, to_raw_value};

use super::room::LoadedRoom;
use crate::messages::Frame;

/// How many of a pass's latest patches are searched for one to share.
const PATCHES_SEARCHED: usize = 4;

#[derive(Default)]
pub(super) struct Frames {
    latest: BTreeMap<Caller, Arc<Frame>>,
    last_serial: u64,
}

impl Frames {
    /// The viewer's frame as the room is now. It keeps its serial if the view has not changed.
    pub fn current(
        &mut self,
        viewer: &Caller,
        room: &mut LoadedRoom,
        time: Time,
        patches: &mut PatchCache,
    ) -> Result<Arc<Frame>, Refusal> {
        let at = room.head.at;
        let last = self.latest.get(viewer);
        if let Some(last) = last
            && last.at == at
        {
            return Ok(last.clone());
        }

        let view = room.view(viewer)?;
        let frame = match last {
            Some(last) if last.view.get() == view.get() => Frame {
                at,
                time,
                ..Frame::clone(last)
            },
            _ => {
                self.last_serial += 1;
                let patch = last.and_then(|last| patches.patch_from(last, &view));
                Frame {
                    at,
                    time,
                    view,
                    serial: self.last_serial,
                    patch,
                }
            }
        };

        let frame = Arc::new(frame);
        self.latest.insert(viewer.clone(), frame.clone());
        Ok(frame)
    }

    /// Takes a view that was made ahead of time as the viewer's latest.
    pub fn adopt(&mut self, viewer: Caller, view: Arc<RawValue>, at: At, time: Time) {
        self.last_serial += 1;
        let frame = Frame {
            at,
            time,
            view,
            serial: self.last_serial,
            patch: None,
        };
        self.latest.insert(viewer, Arc::new(frame));
    }

    pub fn forget(&mut self, viewer: &Caller) {
        self.latest.remove(viewer);
    }

    pub fn take_all(&mut self) -> BTreeMap<Caller, Arc<Frame>> {
        std::mem::take(&mut self.latest)
    }
}

/// The patches made in one pass, so that viewers who see the same share one.
#[derive(Default)]
pub(super) struct PatchCache(Vec<CachedPatch>);

struct CachedPatch {
    from: Arc<RawValue>,
    to: Arc<RawValue>,
    patch: Arc<RawValue>,
}

impl PatchCache {
    /// The serial of `last`, and the patch from it to `view`. None if the whole view is shorter.
    fn patch_from(&mut self, last: &Frame, view: &Arc<RawValue>) -> Option<(u64, Arc<RawValue>)> {
        let mut latest = self.0.iter().rev().take(PATCHES_SEARCHED);
        let cached = latest
            .find(|cached| cached.to.get() == view.get() && cached.from.get() == last.view.get());
        let patch = match cached {
            Some(cached) => cached.patch.clone(),
            None => Arc::from(to_raw_value(&diff(&last.view, view, false)).ok()?),
        };
        self.0.push(CachedPatch {
            from: last.view.clone(),
            to: view.clone(),
            patch: patch.clone(),
        });

        let is_shorter = patch.get().len() < view.get().len();
        is_shorter.then_some((last.serial, patch))
    }
}
