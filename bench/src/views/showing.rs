//! What it costs roomlog to show one change, by the game, the room's size and the kind of host.

use std::path::Path;

use anyhow::Result;

use super::installation::{Installation, Program};
use super::room::{CHANGES, Room};
use super::units::{
    CROWDED, DOCUMENT, Game, LARGE, OLD_DOCUMENT, OWNED, OWNED_BY_HAND, SHARED, SHARED_BY_HAND,
    SIZES, SMALL, Size, Units,
};
use crate::bench::Bench;
use crate::report::Report;

/// Where each change makes whole views, a snapshot's share is too small to wait for.
const CHANGES_OF_WHOLE_VIEWS: u64 = 50;

/// The host that a change is measured on.
#[derive(Clone, Copy)]
enum Setup<'a> {
    Usual,
    NoWorkers,
    Script,
    Released(&'a Path),
}

struct Case<'a> {
    game: Game,
    size: Size,
    changes: u64,
    setup: Setup<'a>,
}

pub async fn declared(bench: &Bench, report: &mut Report) -> Result<()> {
    for size in SIZES {
        for game in [SHARED, OWNED] {
            for setup in [Setup::Usual, Setup::NoWorkers] {
                let case = Case::new(game, size, CHANGES, setup);
                case.measure(bench, report).await?;
            }
        }
    }
    Ok(())
}

pub async fn scripts(bench: &Bench, report: &mut Report) -> Result<()> {
    for size in [SMALL, LARGE] {
        for game in [SHARED, OWNED] {
            let case = Case::new(game, size, CHANGES, Setup::Script);
            case.measure(bench, report).await?;
        }
    }
    Ok(())
}

pub async fn by_hand(bench: &Bench, report: &mut Report) -> Result<()> {
    for game in [SHARED_BY_HAND, OWNED_BY_HAND] {
        let case = Case::new(game, CROWDED, CHANGES_OF_WHOLE_VIEWS, Setup::Usual);
        case.measure(bench, report).await?;
    }
    Ok(())
}

pub async fn document(bench: &Bench, report: &mut Report) -> Result<()> {
    for size in SIZES {
        let case = Case::new(DOCUMENT, size, CHANGES, Setup::Usual);
        case.measure(bench, report).await?;

        if let Some(old) = &bench.old {
            let setup = Setup::Released(old);
            let case = Case::new(OLD_DOCUMENT, size, CHANGES_OF_WHOLE_VIEWS, setup);
            case.measure(bench, report).await?;
        }
    }
    Ok(())
}

impl<'a> Case<'a> {
    fn new(game: Game, size: Size, changes: u64, setup: Setup<'a>) -> Self {
        Self {
            game,
            size,
            changes,
            setup,
        }
    }

    async fn measure(&self, bench: &Bench, report: &mut Report) -> Result<()> {
        let units = Units::new(bench, self.game, self.size);
        let installation = Installation::new(bench, self.program(), &units.history("room")).await?;
        let host = match self.setup {
            Setup::NoWorkers => installation.serve_without_workers(),
            _ => installation.serve(),
        };
        let mut room = Room::join(&host, "room", units.size.viewers).await?;

        let changes = bench.size(self.changes);
        let cost = room.cost(&host, changes, |nth| units.change(nth)).await?;
        cost.report(report, &self.size.work(), &self.subject());
        Ok(())
    }

    fn program(&self) -> Program<'a> {
        match self.setup {
            Setup::Usual | Setup::NoWorkers => Program::This,
            Setup::Script => Program::Script(self.game.cartridge),
            Setup::Released(file) => Program::Released(file),
        }
    }

    fn subject(&self) -> String {
        let game = self.game.subject;
        match self.setup {
            Setup::Usual | Setup::Released(_) => game.into(),
            Setup::NoWorkers => format!("{game}, no workers"),
            Setup::Script => format!("{game}, script"),
        }
    }
}
