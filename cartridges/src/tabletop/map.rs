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

/// A map, as a GM draws it.
#[roomlog::data]
#[derive(Default, PartialEq, Eq)]
pub struct Map {
    /// Squares across.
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

/// The map as it stands. A table with none has no fog.
#[roomlog::state]
#[derive(Default, PartialEq, Eq)]
pub struct Board {
    /// Squares across; 0 if there is no map.
    pub width: u16,
    /// Squares down.
    pub height: u16,
    /// Whether every square is lit.
    pub daylight: bool,
    /// Squares that block sight, light and players' moves.
    pub walls: BTreeSet<Cell>,
    /// Fixed lights.
    pub lights: Vec<Light>,
    /// Squares that players can open and close. One is closed while it is among the walls.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub doors: BTreeSet<Cell>,
    /// Which place it shows. Players keep what they have explored of each.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scene: Option<u64>,
}

impl From<Map> for Board {
    fn from(map: Map) -> Self {
        Self {
            width: map.width,
            height: map.height,
            daylight: map.daylight,
            walls: map.walls,
            lights: map.lights,
            ..Self::default()
        }
    }
}

/// A source of light.
#[roomlog::state(public)]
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

impl Named for Board {
    const NAME: &str = "#map";
}

impl Board {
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

    /// The square of the map that is nearest to one which may be off it.
    pub(super) fn nearest(&self, cell: Cell) -> Cell {
        Cell {
            x: cell.x.min(self.width.saturating_sub(1)),
            y: cell.y.min(self.height.saturating_sub(1)),
        }
    }

    pub(super) fn set_wall(&mut self, cell: Cell, wall: bool) -> Result<(), Refusal> {
        self.check_cell(cell)?;
        if wall {
            self.walls.insert(cell);
        } else {
            self.walls.remove(&cell);
        }
        Ok(())
    }

    pub(super) fn set_walls(&mut self, cells: BTreeSet<Cell>, wall: bool) -> Result<(), Refusal> {
        for cell in cells {
            self.set_wall(cell, wall)?;
            self.doors.remove(&cell);
        }
        Ok(())
    }

    pub(super) fn add_door(&mut self, cell: Cell) -> Result<(), Refusal> {
        self.doors.insert(cell);
        self.set_wall(cell, true)
    }

    pub(super) fn set_light(&mut self, cell: Cell, radius: u16) -> Result<(), Refusal> {
        self.check_cell(cell)?;
        self.lights.retain(|light| light.cell != cell);
        if radius > 0 {
            self.lights.push(Light { cell, radius });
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
