//! Events that were decided earlier, or outside the room, and whether they may still be applied.

use rand::SeedableRng;
use roomlog_core::cartridge::Dice;
use roomlog_core::{
    Batch, Caller, Cause, Code, Command, Occasion, Origin, Refusal, RoomState, Savepoint,
    Submission, Time,
};
use smol_str::SmolStr;

use super::room::LoadedRoom;
use super::staleness::{Missed, NeedsPast, Past, check_leads_to};
use crate::premise::Premise;

pub(super) struct Effect {
    pub actor: SmolStr,
    pub id: SmolStr,
    pub submission: Submission,
    pub premise: Premise,
    pub batch: Batch,
    /// None for one that was decided outside the room, and came through `Host::apply`.
    pub inputs: Option<DecisionInputs>,
}

/// All that a decision was given, apart from the state.
pub(super) struct DecisionInputs {
    pub command: Command,
    pub caller: Caller,
    time: Time,
    savepoint: Savepoint,
    may_roll_back: bool,
    dice_seed: [u8; 32],
    dice_position: u128,
}

impl DecisionInputs {
    /// Call it before the dice are rolled.
    pub fn new(command: Command, occasion: Occasion, dice: &Dice) -> Self {
        Self {
            command,
            caller: occasion.caller.clone(),
            time: occasion.now,
            savepoint: occasion.savepoint,
            may_roll_back: occasion.may_roll_back,
            dice_seed: dice.get_seed(),
            dice_position: dice.get_word_pos(),
        }
    }

    /// Decides the command on a later state, with all else as it was.
    fn decide_again(&self, state: &RoomState) -> Result<Batch, Refusal> {
        let occasion = Occasion {
            savepoint: self.savepoint,
            may_roll_back: self.may_roll_back,
            ..state.occasion(&self.caller, self.time)
        };
        let mut dice = Dice::from_seed(self.dice_seed);
        dice.set_word_pos(self.dice_position);
        state.decide(&self.command, occasion, &mut dice).batch
    }
}

impl Effect {
    pub fn origin(&self, time: Time) -> Origin {
        Cause::Effect(self.premise.at).origin(&self.actor, time)
    }

    /// Whether it may be applied to the room as it is.
    ///
    /// A command's batch is void if something that it read looks different to its sender. Being
    /// void for a change that they cannot see would tell them of it. So it is then decided again
    /// with the same dice, and is void only if its events differ.
    pub fn holds(&self, room: &LoadedRoom, past: &Past) -> Result<bool, NeedsPast> {
        let at = self.premise.at;
        if at == room.head.at {
            return Ok(true);
        }
        if check_leads_to(room.head.at, at).is_err() {
            return Ok(false);
        }
        // It relied on the whole room, which has moved on.
        let Some(reads) = &self.premise.reads else {
            return Ok(false);
        };

        let missed = Missed::within(at..=room.head.at, [], room, past)?;
        let Some(inputs) = &self.inputs else {
            return Ok(!missed.differ(reads));
        };
        if missed.look_different(reads, &inputs.caller) {
            return Ok(false);
        }

        let Ok(again) = inputs.decide_again(&room.state) else {
            return Ok(false);
        };
        Ok(again.events == self.batch.events && again.take_back.is_none())
    }
}

pub(super) fn stale_effect() -> Refusal {
    Refusal::new(
        Code::EffectStale,
        "something that it read changed before it could be applied",
    )
}
