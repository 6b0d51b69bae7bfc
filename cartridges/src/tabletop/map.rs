use std::collections::BTreeSet;

use roomlog::{Named, Refusal};

use super::Cell;

/// Squares along a side. Each view holds the whole map.
const LONGEST_SIDE: u16 = 100;

/// The ground. A table with no map has no fog.
#[roomlog::state]
#[derive(Default, PartialEq, Eq)]
pub struct Map {
    /// Squares across; 0 if there is no map.
    pub width: u16,
    /// Squares down.
    pub height: u16,
    /// Whether every square is lit.
    #[serde(default)]
    pub daylight: bool,
    /// Squares that block sight, light and players' moves.
    #[serde(default)]
    pub walls: BTreeSet<Cell>,
    /// Fixed lights.
    #[serde(default)]
    pub lights: Vec<Light>,
}

/// A source of light.
#[roomlog::state]
#[derive(Copy, PartialEq, Eq)]
pub struct Light {
    /// Where it is.
    pub cell: Cell,
    /// How many squares it reaches.
    pub radius: u16,
}

impl Named for Map {
    const NAME: &str = "#map";
}

impl Map {
    pub(super) fn is_drawn(&self) -> bool {
        self.width > 0
    }

    pub(super) fn has(&self, cell: Cell) -> bool {
        cell.x < self.width && cell.y < self.height
    }

    pub(super) fn check_cell(&self, cell: Cell) -> Result<(), Refusal> {
        let outside = || {
            Refusal::new(
                "OffTheMap",
                format_args!("the map has no square {},{}", cell.x, cell.y),
            )
        };
        self.has(cell).then_some(()).ok_or_else(outside)
    }

    pub(super) fn check(&self) -> Result<(), Refusal> {
        if ![self.width, self.height]
            .iter()
            .all(|side| (1..=LONGEST_SIDE).contains(side))
        {
            return Err(Refusal::invalid(format_args!(
                "a map's sides must be from 1 to {LONGEST_SIDE}"
            )));
        }
        self.walls
            .iter()
            .chain(self.lights.iter().map(|light| &light.cell))
            .try_for_each(|cell| self.check_cell(*cell))
    }

    /// The last square before `to` on a straight line from `from`, or where that line is blocked, as an error.
    pub(super) fn approach(&self, from: Cell, to: Cell) -> Result<Cell, Cell> {
        let wall = |x, y| self.walls.contains(&Cell { x, y });
        let mut last = from;
        for next in line(from, to) {
            // Two walls that touch at a corner leave no gap.
            let pinched = next.x != last.x
                && next.y != last.y
                && wall(next.x, last.y)
                && wall(last.x, next.y);
            if pinched || next != to && wall(next.x, next.y) {
                return Err(last);
            } else if next != to {
                last = next;
            }
        }
        Ok(last)
    }

    /// Where a straight walk ends. It stops at a wall, since a refusal would map the dark for free.
    pub(super) fn walk(&self, from: Cell, to: Cell) -> Cell {
        match self.approach(from, to) {
            Ok(_) if !self.walls.contains(&to) => to,
            Ok(last) | Err(last) => last,
        }
    }
}

/// The squares after `from`, up to `to`.
fn line(from: Cell, to: Cell) -> impl Iterator<Item = Cell> {
    let steps = i64::from(from.x.abs_diff(to.x).max(from.y.abs_diff(to.y)));
    let along = move |from: u16, to: u16, step: i64| {
        let (from, to) = (i64::from(from), i64::from(to));
        ((2 * (from * (steps - step) + to * step) + steps) / (2 * steps)) as u16
    };
    (1..=steps).map(move |step| Cell {
        x: along(from.x, to.x, step),
        y: along(from.y, to.y, step),
    })
}
