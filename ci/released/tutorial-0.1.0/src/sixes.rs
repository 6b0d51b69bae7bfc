use roomlog::{Entry, Projection, Refusal, Rows};

use crate::game::{Event, Game};

#[roomlog::data]
#[derive(Default)]
pub struct Sixes {
    rolls: u32,
    sixes: u32,
}

impl Projection for Sixes {
    const NAME: &str = "sixes";
    type Source = Game;
    type Row = Self;

    fn project(event: Event, _: &Entry, rows: &mut Rows<Self>) -> Result<(), Refusal> {
        let Event::Rolled { player, dice } = event;
        let row = rows.get_or_insert_with(&player, Self::default)?;
        row.rolls += 1;
        row.sixes += dice.iter().filter(|pips| **pips == 6).count() as u32;
        Ok(())
    }
}
