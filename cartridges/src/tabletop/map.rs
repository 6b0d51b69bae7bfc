//! The grid, its walls and lights, and straight lines across it.

use std::collections::BTreeSet;

use roomlog::{Named, Refusal};

/// Squares along a side. Each view holds the whole map.
const LONGEST_SIDE: u16 = 100;

/// A square of the grid.
#[roomlog::state(public)]
#[derive(Copy, PartialEq, Eq, PartialOrd, Ord)]
#[rkyv(derive(PartialEq, Eq, PartialOrd, Ord))]
pub struct Cell {
    /// Squares from the left.
    pub x: u16,
    /// Squares from the top.
    pub y: u16,
}

impl From<Cell> for (u16, u16) {
    fn from(cell: Cell) -> Self {
        (cell.x, cell.y)
    }
}

impl Cell {
    /// The steps from here to another square, where a diagonal step counts as one.
    pub(super) fn steps_to(self, other: Self) -> u16 {
        let across = self.x.abs_diff(other.x);
        let down = self.y.abs_diff(other.y);
        across.max(down)
    }
}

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

/// How far a straight line gets.
pub(super) struct Trace {
    /// Whether a wall stops it on the way. One on the end square itself does not count.
    pub blocked: bool,
    /// The square before whatever blocks it, or else the square before its end.
    pub last_open: Cell,
}

impl Named for Map {
    const NAME: &str = "#map";
}

impl Map {
    pub(super) fn is_drawn(&self) -> bool {
        self.width > 0
    }

    pub(super) fn contains(&self, cell: Cell) -> bool {
        cell.x < self.width && cell.y < self.height
    }

    pub(super) fn is_wall(&self, cell: Cell) -> bool {
        self.walls.contains(&cell)
    }

    pub(super) fn check_cell(&self, cell: Cell) -> Result<(), Refusal> {
        if !self.contains(cell) {
            return Err(Refusal::new(
                "OffTheMap",
                format_args!("the map has no square {},{}", cell.x, cell.y),
            ));
        }
        Ok(())
    }

    pub(super) fn check(&self) -> Result<(), Refusal> {
        let allowed = 1..=LONGEST_SIDE;
        if !allowed.contains(&self.width) || !allowed.contains(&self.height) {
            return Err(Refusal::invalid(format_args!(
                "a map's sides must be from 1 to {LONGEST_SIDE}"
            )));
        }

        for wall in &self.walls {
            self.check_cell(*wall)?;
        }
        for light in &self.lights {
            self.check_cell(light.cell)?;
        }
        Ok(())
    }

    pub(super) fn trace(&self, from: Cell, to: Cell) -> Trace {
        let mut last_open = from;
        for next in line(from, to) {
            let is_end = next == to;
            if self.is_pinched(last_open, next) || (!is_end && self.is_wall(next)) {
                return Trace {
                    blocked: true,
                    last_open,
                };
            }
            if !is_end {
                last_open = next;
            }
        }
        Trace {
            blocked: false,
            last_open,
        }
    }

    /// Whether a step is a diagonal between two walls. Walls that touch at a corner leave no gap.
    fn is_pinched(&self, from: Cell, to: Cell) -> bool {
        let is_diagonal = from.x != to.x && from.y != to.y;
        let across = Cell { x: to.x, y: from.y };
        let down = Cell { x: from.x, y: to.y };
        is_diagonal && self.is_wall(across) && self.is_wall(down)
    }

    /// Where a straight walk ends. It stops at a wall, since a refusal would map the dark for free.
    pub(super) fn walk(&self, from: Cell, to: Cell) -> Cell {
        let trace = self.trace(from, to);
        if trace.blocked || self.is_wall(to) {
            trace.last_open
        } else {
            to
        }
    }
}

/// The squares after `from`, up to `to`.
fn line(from: Cell, to: Cell) -> impl Iterator<Item = Cell> {
    let steps = i64::from(from.steps_to(to));
    (1..=steps).map(move |step| Cell {
        x: interpolate(from.x, to.x, step, steps),
        y: interpolate(from.y, to.y, step, steps),
    })
}

/// The coordinate that is `step / steps` of the way from one to another, to the nearest square.
fn interpolate(from: u16, to: u16, step: i64, steps: i64) -> u16 {
    let weighted = i64::from(from) * (steps - step) + i64::from(to) * step;
    // This is `weighted / steps + 1/2`, in whole numbers.
    let rounded = (2 * weighted + steps) / (2 * steps);
    rounded as u16
}
