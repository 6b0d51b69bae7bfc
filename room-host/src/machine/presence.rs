//! The commands that the rules have waiting for someone to come or go.
//!
//! They follow from the state and from who is connected now, and from no record of who left. So a
//! host that has just loaded the room has all that it needs.

use std::time::Duration;

use roomlog_core::{At, Command, OnPresence};

use super::clocks::Moment;
use super::note::Trouble;
use super::outbox::Outbox;
use super::room::LoadedRoom;

/// How long these commands wait after the database failed one.
const RETRY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct PresenceTriggers {
    triggers: Vec<Trigger>,
    /// Where the room was when the rules were last asked.
    asked_at: Option<At>,
    paused_until: Moment,
}

struct Trigger {
    rule: OnPresence<Command>,
    /// Since when its actor has been here, or gone, as the rule wants.
    holds_since: Option<Moment>,
    /// It runs once each time that it comes to hold, even if that changes nothing.
    has_run: bool,
}

impl PresenceTriggers {
    /// Follows the room's state, and who is connected.
    pub fn update(&mut self, room: &LoadedRoom, now: Moment, outbox: &mut Outbox) {
        if !room.state.is_outdated() && self.asked_at != Some(room.head.at) {
            self.asked_at = Some(room.head.at);
            let rules = room.state.on_presence().unwrap_or_else(|failure| {
                let trouble = if room.state.cartridge().is_script() {
                    Trouble::ScriptFailed
                } else {
                    Trouble::PresenceRefused
                };
                outbox.note_trouble(trouble, failure.message);
                Vec::new()
            });
            self.triggers = rules.into_iter().map(|rule| self.continued(rule)).collect();
        }

        for trigger in &mut self.triggers {
            let is_gone = !room.connected.contains(&trigger.rule.actor);
            let wants_them_gone = trigger.rule.gone_for.is_some();
            if is_gone == wants_them_gone {
                trigger.holds_since.get_or_insert(now);
            } else {
                trigger.holds_since = None;
                trigger.has_run = false;
            }
        }
    }

    /// The trigger for a rule that has just been asked for. A wait that had begun goes on, even if
    /// its command is now another.
    fn continued(&self, rule: OnPresence<Command>) -> Trigger {
        let same_wait = self.triggers.iter().find(|earlier| {
            earlier.rule.actor == rule.actor && earlier.rule.gone_for == rule.gone_for
        });
        let has_run = |earlier: &Trigger| earlier.has_run && earlier.rule == rule;
        Trigger {
            holds_since: same_wait.and_then(|earlier| earlier.holds_since),
            has_run: self.triggers.iter().any(has_run),
            rule,
        }
    }

    pub fn next_due(&self) -> Option<Moment> {
        let earliest = self.triggers.iter().filter_map(Trigger::due).min()?;
        Some(earliest.max(self.paused_until))
    }

    /// The command to run now, if any.
    pub fn take_due(&mut self, now: Moment) -> Option<Command> {
        let is_due = |trigger: &&mut Trigger| trigger.due().is_some_and(|due| due <= now);
        let trigger = self.triggers.iter_mut().find(is_due)?;
        trigger.has_run = true;
        Some(trigger.rule.command.clone())
    }

    /// For when a command may not have been stored. If it was, the rules no longer ask for it.
    pub fn run_again(&mut self, now: Moment) {
        self.asked_at = None;
        self.paused_until = now + RETRY;
        for trigger in &mut self.triggers {
            trigger.has_run = false;
        }
    }
}

impl Trigger {
    fn due(&self) -> Option<Moment> {
        let since = self.holds_since.filter(|_| !self.has_run)?;
        Some(since + self.rule.gone_for.unwrap_or_default())
    }
}
