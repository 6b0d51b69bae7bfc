//! Events that were decided earlier, or outside the room, and whether they may still be applied.

use rand::SeedableRng;
use roomlog_core::cartridge::Dice;
use roomlog_core::{
    Batch, Caller, Cause, Code, Command, Occasion, Origin, Refusal, Savepoint, Submission, Time,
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
    /// None for a script's, which was decided outside the room.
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

    fn dice(&self) -> Dice {
        let mut dice = Dice::from_seed(self.dice_seed);
        dice.set_word_pos(self.dice_position);
        dice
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
        let (Some(reads), Ok(())) = (&self.premise.reads, check_leads_to(room.head.at, at)) else {
            return Ok(false);
        };

        let missed = Missed::within(at..=room.head.at, [], room, past)?;
        let Some(inputs) = &self.inputs else {
            return Ok(!missed.differ(reads));
        };
        if missed.look_different(reads, &inputs.caller) {
            return Ok(false);
        }

        let occasion = Occasion {
            savepoint: inputs.savepoint,
            may_roll_back: inputs.may_roll_back,
            ..room.state.occasion(&inputs.caller, inputs.time)
        };
        let again = room
            .state
            .decide(&inputs.command, occasion, &mut inputs.dice());
        Ok(again
            .batch
            .is_ok_and(|again| again.events == self.batch.events && again.take_back.is_none()))
    }
}

pub(super) fn stale_effect() -> Refusal {
    Refusal::new(
        Code::EffectStale,
        "something that it read changed before it could be applied",
    )
}
