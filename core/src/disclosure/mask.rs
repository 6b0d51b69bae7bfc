//! Sets of cells, kept as bits in square chunks.

use std::collections::BTreeMap;

/// A square of a map, as x and y.
pub type Cell = (u16, u16);

/// Cells along the side of a chunk.
const SIDE: u16 = 16;

/// Blocks of two by two cells along the side of a chunk.
const COARSE_SIDE: usize = SIDE as usize / 2;

/// No cell is in a chunk beyond this one, in x or in y.
const LAST_PLACE: u16 = u16::MAX / SIDE;

/// In a mask's bytes: a chunk's x, its y, and its rows.
const NUMBERS_PER_CHUNK: usize = 2 + SIDE as usize;

/// Where a chunk is, in chunks.
pub(super) type Place = (u16, u16);

/// A bit for each cell of a chunk, a row at a time.
pub(super) type Chunk = [u16; SIDE as usize];

/// A bit for each block of a chunk, a row at a time.
pub(super) type CoarseChunk = u64;

/// A set of cells. Only chunks that hold any take memory.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Mask(pub(super) BTreeMap<Place, Chunk>);

pub(super) fn place_of((x, y): Cell) -> Place {
    (x / SIDE, y / SIDE)
}

/// A cell's row in its chunk, and its bit in that row.
fn row_and_bit((x, y): Cell) -> (usize, u16) {
    (usize::from(y % SIDE), 1 << (x % SIDE))
}

/// Every cell of the chunk at a place, a row at a time.
fn cells_at((x, y): Place) -> impl Iterator<Item = Cell> {
    let left = x * SIDE;
    let top = y * SIDE;
    (0..SIDE * SIDE).map(move |nth| (left + nth % SIDE, top + nth / SIDE))
}

impl Mask {
    /// Adds a cell.
    pub fn insert(&mut self, cell: Cell) {
        let chunk = self.0.entry(place_of(cell)).or_default();
        let (row, bit) = row_and_bit(cell);
        chunk[row] |= bit;
    }

    /// Whether it has a cell.
    pub fn contains(&self, cell: Cell) -> bool {
        let Some(chunk) = self.0.get(&place_of(cell)) else {
            return false;
        };
        let (row, bit) = row_and_bit(cell);
        chunk[row] & bit != 0
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Its cells, a chunk at a time.
    pub fn cells(&self) -> impl Iterator<Item = Cell> + '_ {
        self.0
            .keys()
            .flat_map(|place| cells_at(*place))
            .filter(|cell| self.contains(*cell))
    }

    /// The cells in either.
    pub fn union(&self, other: &Self) -> Self {
        self.combine(other, |one, other| one | other)
    }

    /// The cells in both.
    pub fn intersection(&self, other: &Self) -> Self {
        self.combine(other, |one, other| one & other)
    }

    /// The cells in this one and not in the other.
    pub fn without(&self, other: &Self) -> Self {
        self.combine(other, |one, other| one & !other)
    }

    fn combine(&self, other: &Self, combine_rows: impl Fn(u16, u16) -> u16) -> Self {
        let places = self.0.keys().chain(other.0.keys());
        let chunks = places.map(|place| {
            let ours = self.chunk_at(place);
            let theirs = other.chunk_at(place);
            let combined = std::array::from_fn(|row| combine_rows(ours[row], theirs[row]));
            (*place, combined)
        });
        Self::of_chunks(chunks)
    }

    fn chunk_at(&self, place: &Place) -> Chunk {
        self.0.get(place).copied().unwrap_or_default()
    }

    pub(super) fn of_chunks(chunks: impl IntoIterator<Item = (Place, Chunk)>) -> Self {
        let occupied = chunks
            .into_iter()
            .filter(|(_, chunk)| *chunk != Chunk::default());
        Self(occupied.collect())
    }

    /// For each chunk, its place and its rows, as little-endian 16-bit numbers.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for ((x, y), rows) in &self.0 {
            bytes.extend(x.to_le_bytes());
            bytes.extend(y.to_le_bytes());
            for row in rows {
                bytes.extend(row.to_le_bytes());
            }
        }
        bytes
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let (pairs, _) = bytes.as_chunks();
        let numbers: Vec<_> = pairs.iter().copied().map(u16::from_le_bytes).collect();
        let (stored_chunks, _) = numbers.as_chunks::<NUMBERS_PER_CHUNK>();

        let chunks = stored_chunks
            .iter()
            .map(|&[x, y, rows @ ..]| ((x, y), rows))
            .filter(|&((x, y), _)| x <= LAST_PLACE && y <= LAST_PLACE);
        Self::of_chunks(chunks)
    }
}

impl FromIterator<Cell> for Mask {
    fn from_iter<I: IntoIterator<Item = Cell>>(cells: I) -> Self {
        let mut mask = Self::default();
        for cell in cells {
            mask.insert(cell);
        }
        mask
    }
}

/// One bit for each block of two by two cells, set only if all four are: a coarse cell must show
/// nothing new.
pub(super) fn coarsen(chunk: &Chunk) -> CoarseChunk {
    let mut blocks = 0;
    for y in 0..COARSE_SIDE {
        let in_both_rows = chunk[2 * y] & chunk[2 * y + 1];
        for x in 0..COARSE_SIDE {
            let columns = 0b11 << (2 * x);
            if in_both_rows & columns == columns {
                blocks |= block_bit(x, y);
            }
        }
    }
    blocks
}

pub(super) fn refine(blocks: CoarseChunk) -> Chunk {
    let mut chunk = Chunk::default();
    for y in 0..COARSE_SIDE {
        for x in 0..COARSE_SIDE {
            if blocks & block_bit(x, y) != 0 {
                let columns = 0b11 << (2 * x);
                chunk[2 * y] |= columns;
                chunk[2 * y + 1] |= columns;
            }
        }
    }
    chunk
}

fn block_bit(x: usize, y: usize) -> CoarseChunk {
    1 << (y * COARSE_SIDE + x)
}
