//! Dice, before and after they are rolled.
#![expect(missing_docs, reason = "fields are named for what they hold")]

/// Dice to be rolled, such as 2d6+1.
#[roomlog::data]
#[derive(Copy, PartialEq, Eq)]
pub struct Dice {
    pub count: u32,
    pub sides: u32,
    #[serde(default)]
    pub bonus: i32,
}

impl Dice {
    pub(super) const fn new(count: u32, sides: u32, bonus: i32) -> Self {
        Self {
            count,
            sides,
            bonus,
        }
    }

    pub(super) const fn d20(bonus: i32) -> Self {
        Self::new(1, 20, bonus)
    }

    /// `roll_die` is given a die's sides, and returns its face.
    pub(super) fn roll(self, mut roll_die: impl FnMut(u32) -> u32) -> Roll {
        let faces = (0..self.count).map(|_| roll_die(self.sides)).collect();
        Roll {
            sides: self.sides,
            faces,
            bonus: self.bonus,
        }
    }
}

/// Dice as they fell.
#[roomlog::state(public)]
#[derive(PartialEq, Eq)]
pub struct Roll {
    pub sides: u32,
    pub faces: Vec<u32>,
    pub bonus: i32,
}

impl Roll {
    /// The faces and the bonus.
    pub fn total(&self) -> i64 {
        let faces: i64 = self.faces.iter().copied().map(i64::from).sum();
        faces + i64::from(self.bonus)
    }

    /// The total as an amount, such as of damage. A total below zero counts as zero.
    pub(super) fn amount(&self) -> u32 {
        u32::try_from(self.total()).unwrap_or(0)
    }

    pub(super) fn is_possible(&self) -> bool {
        let possible = 1..=self.sides;
        !self.faces.is_empty() && self.faces.iter().all(|face| possible.contains(face))
    }
}
