//! The stock read models. Both follow the timeline, so a checkout takes back what it undoes.

use roomlog::{At, Entry, Projection, Refusal, Rows, Time};

use super::event::{DamageKind, Event};
use super::state::Tabletop;

/// The projection `combat_log`: who damaged and killed whom.
#[derive(Debug)]
pub struct CombatLog;

/// A row of [`CombatLog`], keyed by the event's `seq`, padded so that keys sort in order of play.
#[roomlog::data]
#[derive(PartialEq, Eq)]
pub struct Blow {
    /// The event's address.
    pub at: At,
    /// When it was stored.
    pub time: Time,
    /// Whose command it was.
    pub actor: String,
    /// `damaged` or `died`.
    pub what: String,
    /// The creature that did it, if that is known.
    pub by: Option<String>,
    /// The creature that it was done to.
    pub target: String,
    /// The damage; null for a death.
    pub amount: Option<u32>,
    /// What did the damage; null for a death.
    pub kind: Option<DamageKind>,
}

impl Projection for CombatLog {
    const NAME: &str = "combat_log";
    const INDEXES: &[&str] = &["by", "target"];
    type Source = Tabletop;
    type Row = Blow;

    fn project(event: Event, record: &Entry, rows: &mut Rows<Blow>) -> Result<(), Refusal> {
        let blow = match event {
            Event::Damaged {
                target,
                amount,
                kind,
                by,
            } => Blow {
                at: record.at,
                time: record.time,
                actor: record.actor.into(),
                what: "damaged".into(),
                by,
                target,
                amount: Some(amount),
                kind: Some(kind),
            },
            Event::Died { creature, by } => Blow {
                at: record.at,
                time: record.time,
                actor: record.actor.into(),
                what: "died".into(),
                by,
                target: creature,
                amount: None,
                kind: None,
            },
            _ => return Ok(()),
        };

        let key = format!("{:012}", record.at.seq);
        rows.insert(&key, blow)
    }
}

/// The projection `dice_stats`: how each actor's dice of each size have fallen.
#[derive(Debug)]
pub struct DiceStats;

/// A row of [`DiceStats`], with a key such as `ann/d20`.
#[roomlog::data]
#[derive(Default, PartialEq, Eq)]
pub struct DiceTally {
    /// Who rolled.
    pub actor: String,
    /// The size of the dice.
    pub sides: u32,
    /// Rolls, each of one or more dice.
    pub rolls: u64,
    /// Dice.
    pub dice: u64,
    /// The sum of their faces, without bonuses.
    pub total: u64,
    /// Dice that showed 1.
    pub lowest: u64,
    /// Dice that showed `sides`.
    pub highest: u64,
}

impl Projection for DiceStats {
    const NAME: &str = "dice_stats";
    const INDEXES: &[&str] = &["actor"];
    type Source = Tabletop;
    type Row = DiceTally;

    fn project(event: Event, _: &Entry, rows: &mut Rows<DiceTally>) -> Result<(), Refusal> {
        let Event::Rolled { by, roll, .. } = event else {
            return Ok(());
        };

        let key = format!("{by}/d{}", roll.sides);
        let tally = rows.get_or_insert_with(&key, || DiceTally {
            actor: by,
            sides: roll.sides,
            ..DiceTally::default()
        })?;

        tally.rolls += 1;
        for face in roll.faces {
            tally.dice += 1;
            tally.total += u64::from(face);
            if face == 1 {
                tally.lowest += 1;
            }
            if face == roll.sides {
                tally.highest += 1;
            }
        }
        Ok(())
    }
}
