//! Foreseeing which views a step will make, so that the host can choose a thread for it.

use super::clocks::Moment;
use super::io::{Input, Request};
use super::requests::Requests;
use super::room::LoadedRoom;

/// The views that a step of the machine may have to make, from the least work to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ViewWork {
    None,
    /// To judge whether a decision's premises look different.
    Judging,
    Tick,
    /// For someone who has none yet, or to judge all that someone has missed while away.
    Whole,
}

impl ViewWork {
    /// The most that handling this input would take.
    pub(super) fn of(
        input: &Input,
        requests: &Requests,
        room: Option<&LoadedRoom>,
        now: Moment,
    ) -> Self {
        let audience = &requests.audience;
        let for_audience = if audience.wants_whole_views() || requests.checkouts.is_pending() {
            Self::Whole
        } else if audience.is_tick_due(now) {
            Self::Tick
        } else {
            Self::None
        };
        let for_jobs = requests.jobs.view_work(room, now);
        Self::asked_by(input).max(for_audience).max(for_jobs)
    }

    fn asked_by(input: &Input) -> Self {
        match input {
            Input::Visible(_, true) => Self::Whole,
            Input::Request { request, .. } => match request.inner() {
                Request::View(_) | Request::Join { .. } | Request::Prepare { .. } => Self::Whole,
                Request::CommandFromView { .. } => Self::Judging,
                _ => Self::None,
            },
            _ => Self::None,
        }
    }
}
