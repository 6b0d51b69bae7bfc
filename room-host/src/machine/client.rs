//! One connection, and what it has been shown and told.

use std::collections::BTreeMap;
use std::sync::Arc;

use roomlog_core::disclosure::Loss;
use roomlog_core::{At, Caller, Refusal};
use smol_str::SmolStr;

use super::clocks::{Clocks, Moment};
use super::lateness::{OwnCommits, Shown};
use super::room::LoadedRoom;
use crate::access::Requester;
use crate::frame::Frame;
use crate::messages::Notice;

pub(super) struct Client {
    pub viewer: Caller,
    is_visitor: bool,
    /// False until the room is loaded and has let it in. It is shown nothing before.
    pub is_admitted: bool,
    /// Whether the rules let it only watch, when they were last asked.
    pub is_watching: bool,
    /// True unless the client has said otherwise.
    pub visible: bool,
    pub own_commits: OwnCommits,
    view: ViewStatus,
    shown: Shown,
    /// The losses of sight that it has been told of.
    told: BTreeMap<SmolStr, Loss>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ViewStatus {
    /// It has the frame with this serial.
    Has(u64),
    WantsWholeSince(Moment),
}

impl Client {
    pub fn new(viewer: Caller, is_visitor: bool, visible: bool, now: Moment) -> Self {
        Self {
            viewer,
            is_visitor,
            is_admitted: false,
            is_watching: false,
            visible,
            own_commits: OwnCommits::default(),
            view: ViewStatus::WantsWholeSince(now),
            shown: Shown::default(),
            told: BTreeMap::new(),
        }
    }

    pub fn requester(&self) -> Requester<'_> {
        Requester {
            caller: &self.viewer,
            is_visitor: self.is_visitor,
        }
    }

    pub fn want_whole_view(&mut self, since: Moment) {
        self.view = ViewStatus::WantsWholeSince(since);
    }

    pub fn wants_whole_view_since(&self) -> Option<Moment> {
        match self.view {
            ViewStatus::WantsWholeSince(since) => Some(since),
            ViewStatus::Has(_) => None,
        }
    }

    /// The latest frame that has had time to reach it; none unless it is being shown the room.
    pub fn received(&self, now: Moment) -> Option<At> {
        let is_following = self.visible && matches!(self.view, ViewStatus::Has(_));
        self.shown.received(now).filter(|_| is_following)
    }

    /// Brings it up to its viewer's current frame. Returns what to send it, if anything.
    pub fn catch_up(
        &mut self,
        current: Arc<Frame>,
        clocks: Clocks,
    ) -> Result<Option<Arc<Frame>>, Refusal> {
        let frame = match self.view {
            ViewStatus::Has(serial) if serial == current.serial => return Ok(None),
            ViewStatus::Has(_) => {
                self.shown.tick(current.at, clocks.monotonic);
                current
            }
            ViewStatus::WantsWholeSince(_) => {
                current.view.make()?;
                self.shown.resync(current.at);
                Arc::new(Frame {
                    time: clocks.database,
                    patch: None,
                    earlier_patches: Vec::new(),
                    ..Frame::clone(&current)
                })
            }
        };
        self.view = ViewStatus::Has(frame.serial);
        Ok(Some(frame))
    }

    /// Whose sight has been restored or reduced since the last call.
    pub fn take_sight_notices(&mut self, room: &LoadedRoom) -> Vec<Notice> {
        let losses = room.fog.losses_for(&self.viewer);

        let mut notices = Vec::new();
        for actor in self.told.keys() {
            if !losses.contains_key(actor) {
                notices.push(sight_notice(actor, None, room));
            }
        }
        for (actor, loss) in &losses {
            if self.told.get(actor) != Some(loss) {
                notices.push(sight_notice(actor, Some(*loss), room));
            }
        }

        self.told = losses;
        notices
    }
}

fn sight_notice(actor: &str, loss: Option<Loss>, room: &LoadedRoom) -> Notice {
    let message = room.state.cartridge().describe_loss(loss);
    Notice::Sight {
        actor: (!actor.is_empty()).then(|| actor.to_string()),
        reduced: loss.is_some(),
        message: message.unwrap_or_default(),
    }
}
