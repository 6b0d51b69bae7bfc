//! One shown change.

use std::path::Path;

use anyhow::Result;

use super::host::Installation;
use super::room::{CHANGES, Room};
use super::units::{
    CROWDED, DOCUMENT, Game, LARGE, OLD_DOCUMENT, OWNED, OWNED_BY_HAND, SHARED, SHARED_BY_HAND,
    SIZES, SMALL, Size, Units,
};
use crate::bench::Bench;
use crate::report::Report;

/// Where each change makes whole views, a snapshot's share is too small to wait for.
const CHANGES_OF_WHOLE_VIEWS: u64 = 50;

struct Row<'a> {
    game: Game,
    size: Size,
    changes: u64,
    old: Option<&'a Path>,
    has_workers: bool,
    is_script: bool,
}

pub async fn declared(bench: &Bench, report: &mut Report) -> Result<()> {
    for size in SIZES {
        for game in [SHARED, OWNED] {
            for has_workers in [true, false] {
                let row = Row {
                    has_workers,
                    ..Row::new(game, size, CHANGES)
                };
                row.measure(bench, report).await?;
            }
        }
    }
    Ok(())
}

pub async fn scripts(bench: &Bench, report: &mut Report) -> Result<()> {
    for size in [SMALL, LARGE] {
        for game in [SHARED, OWNED] {
            let row = Row {
                is_script: true,
                ..Row::new(game, size, CHANGES)
            };
            row.measure(bench, report).await?;
        }
    }
    Ok(())
}

pub async fn by_hand(bench: &Bench, report: &mut Report) -> Result<()> {
    for game in [SHARED_BY_HAND, OWNED_BY_HAND] {
        let row = Row::new(game, CROWDED, CHANGES_OF_WHOLE_VIEWS);
        row.measure(bench, report).await?;
    }
    Ok(())
}

pub async fn document(bench: &Bench, report: &mut Report) -> Result<()> {
    for size in SIZES {
        let row = Row::new(DOCUMENT, size, CHANGES);
        row.measure(bench, report).await?;

        if let Some(old) = &bench.old {
            let row = Row {
                old: Some(old),
                ..Row::new(OLD_DOCUMENT, size, CHANGES_OF_WHOLE_VIEWS)
            };
            row.measure(bench, report).await?;
        }
    }
    Ok(())
}

impl Row<'_> {
    fn new(game: Game, size: Size, changes: u64) -> Self {
        Self {
            game,
            size,
            changes,
            old: None,
            has_workers: true,
            is_script: false,
        }
    }

    async fn measure(&self, bench: &Bench, report: &mut Report) -> Result<()> {
        let units = Units::new(bench, self.game, self.size);
        let history = units.history("room");
        let mut subject = self.game.subject.to_owned();
        let installation = if self.is_script {
            subject.push_str(", script");
            Installation::of_script(bench, self.game.cartridge, &history).await?
        } else {
            Installation::new(bench, self.old, &history).await?
        };
        let host = if self.has_workers {
            installation.serve()
        } else {
            subject.push_str(", no workers");
            installation.serve_without_workers()
        };
        let mut room = Room::join(&host, "room", units.size.viewers).await?;

        let changes = bench.size(self.changes);
        let cost = room.cost(&host, changes, |nth| units.change(nth)).await?;
        cost.report(report, &self.size.work(), &subject);
        Ok(())
    }
}
