use std::collections::BTreeMap;

/// A square of a map, as x and y.
pub type Cell = (u16, u16);

/// Cells along the side of a chunk.
pub(super) const SIDE: u16 = 16;

/// Where a chunk is, in chunks.
pub(super) type Place = (u16, u16);

/// A bit for each cell of a chunk, a row at a time.
pub(super) type Chunk = [u16; SIDE as usize];

/// A set of cells. Only chunks that hold any take memory.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Mask(pub(super) BTreeMap<Place, Chunk>);

pub(super) fn place_of((x, y): Cell) -> Place {
    (x / SIDE, y / SIDE)
}

impl Mask {
    /// Adds a cell.
    pub fn insert(&mut self, (x, y): Cell) {
        self.0.entry(place_of((x, y))).or_default()[usize::from(y % SIDE)] |= 1 << (x % SIDE);
    }

    /// Whether it has a cell.
    pub fn contains(&self, (x, y): Cell) -> bool {
        self.0
            .get(&place_of((x, y)))
            .is_some_and(|chunk| chunk[usize::from(y % SIDE)] >> (x % SIDE) & 1 == 1)
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Its cells, a chunk at a time.
    pub fn cells(&self) -> impl Iterator<Item = Cell> + '_ {
        let all = |&(x, y): &Place| {
            (0..SIDE * SIDE).map(move |nth| (x * SIDE + nth % SIDE, y * SIDE + nth / SIDE))
        };
        self.0
            .keys()
            .flat_map(all)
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

    fn combine(&self, other: &Self, rows: impl Fn(u16, u16) -> u16) -> Self {
        let chunk = |mask: &Self, place| mask.0.get(place).copied().unwrap_or_default();
        Self::of_chunks(self.0.keys().chain(other.0.keys()).map(|place| {
            let (one, other) = (chunk(self, place), chunk(other, place));
            (
                *place,
                std::array::from_fn(|row| rows(one[row], other[row])),
            )
        }))
    }

    pub(super) fn of_chunks(chunks: impl IntoIterator<Item = (Place, Chunk)>) -> Self {
        Self(
            chunks
                .into_iter()
                .filter(|(_, chunk)| *chunk != Chunk::default())
                .collect(),
        )
    }

    /// For each chunk, its place and its rows, as little-endian 16-bit numbers.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.0
            .iter()
            .flat_map(|((x, y), rows)| [x, y].into_iter().chain(rows))
            .flat_map(|number| number.to_le_bytes())
            .collect()
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let numbers: Vec<_> = bytes
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(u16::from_le_bytes)
            .collect();
        let chunks = numbers
            .as_chunks::<18>()
            .0
            .iter()
            .map(|&[x, y, rows @ ..]| ((x, y), rows));
        Self::of_chunks(chunks.filter(|((x, y), _)| *x.max(y) <= u16::MAX / SIDE))
    }
}

impl FromIterator<Cell> for Mask {
    fn from_iter<I: IntoIterator<Item = Cell>>(cells: I) -> Self {
        let mut mask = Self::default();
        cells.into_iter().for_each(|cell| mask.insert(cell));
        mask
    }
}

/// One bit for each block of two by two cells, set only if all four are: a coarse cell must show nothing new.
pub(super) fn coarsen(chunk: &Chunk) -> u64 {
    let whole = |block: usize| {
        (chunk[block / 8 * 2] & chunk[block / 8 * 2 + 1]) >> (block % 8 * 2) & 0b11 == 0b11
    };
    (0..64)
        .filter(|block| whole(*block))
        .fold(0, |bits, block| bits | 1 << block)
}

pub(super) fn refine(blocks: u64) -> Chunk {
    std::array::from_fn(|row| {
        (0..8)
            .filter(|x| blocks >> (row / 2 * 8 + x) & 1 == 1)
            .fold(0, |bits, x| bits | 0b11 << (x * 2))
    })
}
