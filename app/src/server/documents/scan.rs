//! Going through an update before yrs does. yrs trusts the depth, counts and clocks that it finds,
//! and no stack overflow or failed allocation can be caught.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::sync::LazyLock;

use yrs::encoding::read::{Cursor, Read};

use super::closing::Closing;
use super::limits::{RIVAL_INSERTIONS, VALUE_DEPTH};

// The first byte of a struct has these flags, and its kind in the low five bits.
pub(super) const HAS_ORIGIN: u8 = 0x80;
const HAS_RIGHT_ORIGIN: u8 = 0x40;
const HAS_KEY: u8 = 0x20;
const KIND: u8 = 0x1f;

// The kinds of struct.
const COLLECTED: u8 = 0;
const DELETED: u8 = 1;
const BINARY: u8 = 3;
const STRING: u8 = 4;
const EMBED: u8 = 5;
const FORMAT: u8 = 6;
const SHARED_TYPE: u8 = 7;
const VALUES: u8 = 8;
const SUBDOCUMENT: u8 = 9;
const SKIP: u8 = 10;

/// The one shared type that has a name, and that yrs reads as Yjs writes it.
const XML_ELEMENT: u8 = 3;
const XML_HOOK: u8 = 5;

/// The first byte of a value in lib0's `any` encoding.
mod any {
    pub const UNDEFINED: u8 = 127;
    pub const NULL: u8 = 126;
    pub const INTEGER: u8 = 125;
    pub const FLOAT: u8 = 124;
    pub const DOUBLE: u8 = 123;
    pub const BIG_INTEGER: u8 = 122;
    pub const FALSE: u8 = 121;
    pub const TRUE: u8 = 120;
    pub const STRING: u8 = 119;
    pub const OBJECT: u8 = 118;
    pub const ARRAY: u8 = 117;
    pub const BYTES: u8 = 116;
}

/// yrs subtracts clocks as 32-bit signed numbers.
const LAST_CLOCK: u64 = i32::MAX as u64;

/// Ids are JavaScript's safe integers.
const CLIENT_BITS: u32 = 53;

/// No writer uses more for a signed integer, and yrs overflows at more.
const INTEGER_BYTES: usize = 9;

type Scanned<T = ()> = Result<T, Closing>;

/// What an update holds.
#[derive(Debug, Default)]
pub(super) struct Outline {
    pub shared_types: usize,
    /// The most of its insertions that are at one place.
    pub rivals: usize,
    /// For each client with insertions: the clock after the last.
    pub ends: BTreeMap<u64, u32>,
    /// Each client's structs, in order.
    pub structs: BTreeMap<u64, Vec<Struct>>,
    /// Where its deletions start.
    pub deletions: usize,
}

/// A run of one client's insertions.
#[derive(Debug)]
pub(super) struct Struct {
    pub clocks: Range<u32>,
    /// Where it is in the update.
    pub bytes: Range<usize>,
    /// Where its content starts in the update.
    pub content: usize,
    /// Whether it has only a length, since its content was deleted.
    pub is_empty: bool,
    pub place: Place,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Id {
    pub client: u64,
    pub clock: u32,
}

/// Where a struct says that it goes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Place {
    /// It stands for insertions that the update leaves out.
    Skipped,
    /// It was deleted with its parent.
    Collected,
    /// It has one of these neighbours at least.
    Between(Option<Id>, Option<Id>),
    /// It has no neighbours, and names its parent.
    In(List),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct List {
    /// Of a parent and a key, since those can be long.
    hash: u64,
    pub is_under_key: bool,
}

#[derive(Hash)]
enum Parent {
    Root(String),
    Inserted(Id),
}

impl List {
    fn of(parent: &Parent, key: Option<&str>) -> Self {
        // With a secret key, no client can choose two lists that collide.
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        Self {
            hash: HASHER.hash_one((parent, key)),
            is_under_key: key.is_some(),
        }
    }
}

pub(super) fn outline(update: &[u8]) -> Scanned<Outline> {
    let mut scanner = Scanner {
        cursor: Cursor::new(update),
        outline: Outline::default(),
        insertions: HashMap::new(),
    };
    for _ in 0..scanner.count()? {
        scanner.structs_of_client()?;
    }
    scanner.outline.deletions = scanner.cursor.next;
    scanner.delete_set()?;
    Ok(scanner.outline)
}

/// Outlines an update that a client sent, which must also keep to [`RIVAL_INSERTIONS`].
pub(super) fn outline_edit(update: &[u8]) -> Scanned<Outline> {
    let outline = outline(update)?;
    if outline.rivals > RIVAL_INSERTIONS {
        let cause = format!("an update may insert {RIVAL_INSERTIONS} times at one place");
        return Err(Closing::too_large(cause));
    }
    Ok(outline)
}

pub(super) fn check_state_vector(bytes: &[u8]) -> Scanned {
    let mut cursor = Cursor::new(bytes);
    for _ in 0..cursor.read_var::<u32>()? {
        read_client(&mut cursor)?;
        cursor.read_var::<u32>()?;
    }
    Ok(())
}

pub(super) fn read_client(cursor: &mut Cursor) -> Scanned<u64> {
    let client: u64 = cursor.read_var()?;
    if client >> CLIENT_BITS != 0 {
        return Err(Closing::malformed("a client's id is out of range"));
    }
    Ok(client)
}

pub(super) fn parse_json(text: &str) -> Scanned<serde_json::Value> {
    serde_json::from_str(text).map_err(|_| Closing::malformed("a value is not JSON"))
}

fn check_clock(clock: u64) -> Scanned<u32> {
    if clock > LAST_CLOCK {
        return Err(Closing::malformed("a clock is out of range"));
    }
    Ok(clock as u32)
}

/// The scanner allocates for nothing that it has not read, so a false count just runs into the end.
struct Scanner<'a> {
    cursor: Cursor<'a>,
    outline: Outline,
    /// How many insertions there are at each place, by the bytes that encode the place.
    insertions: HashMap<&'a [u8], usize>,
}

impl Scanner<'_> {
    /// Reads a count, a length or a clock.
    fn count(&mut self) -> Scanned<u64> {
        let count: u64 = self.cursor.read_var()?;
        Ok(check_clock(count)?.into())
    }

    fn structs_of_client(&mut self) -> Scanned {
        let count = self.count()?;
        let client = read_client(&mut self.cursor)?;
        let mut clock = check_clock(self.count()?)?;
        let mut structs = Vec::new();
        for _ in 0..count {
            let one = self.one_struct(clock)?;
            clock = one.clocks.end;
            structs.push(one);
        }

        self.outline.structs.insert(client, structs);
        let earlier = self.outline.ends.insert(client, clock);
        if earlier.is_some() {
            return Err(Closing::malformed("an update has a client twice"));
        }
        Ok(())
    }

    fn one_struct(&mut self, clock: u32) -> Scanned<Struct> {
        let start = self.cursor.next;
        let info = self.cursor.read_u8()?;
        let (place, kind) = match info {
            COLLECTED => (Place::Collected, DELETED),
            SKIP => (Place::Skipped, DELETED),
            _ => (self.counted_place(info)?, info & KIND),
        };

        let content = self.cursor.next;
        let length = self.content(kind)?;
        Ok(Struct {
            clocks: clock..check_clock(u64::from(clock) + length)?,
            bytes: start..self.cursor.next,
            content,
            is_empty: kind == DELETED,
            place,
        })
    }

    /// Reads a place, and counts one more rival for it.
    fn counted_place(&mut self, info: u8) -> Scanned<Place> {
        let start = self.cursor.next;
        let place = self.place(info)?;
        let encoded_place = &self.cursor.buf[start..self.cursor.next];
        let rivals = self.insertions.entry(encoded_place).or_default();
        *rivals += 1;
        self.outline.rivals = self.outline.rivals.max(*rivals);
        Ok(place)
    }

    /// Reads where a struct is inserted: beside other structs, or else in a parent.
    fn place(&mut self, info: u8) -> Scanned<Place> {
        let left = (info & HAS_ORIGIN != 0).then(|| self.id()).transpose()?;
        let right = (info & HAS_RIGHT_ORIGIN != 0)
            .then(|| self.id())
            .transpose()?;
        if left.is_some() || right.is_some() {
            return Ok(Place::Between(left, right));
        }

        let parent_is_named = self.count()? == 1;
        let parent = if parent_is_named {
            Parent::Root(self.cursor.read_string()?.into())
        } else {
            Parent::Inserted(self.id()?)
        };
        let mut key = None;
        if info & HAS_KEY != 0 {
            key = Some(self.cursor.read_string()?);
        }
        Ok(Place::In(List::of(&parent, key)))
    }

    fn id(&mut self) -> Scanned<Id> {
        let client = read_client(&mut self.cursor)?;
        let clock = check_clock(self.count()?)?;
        Ok(Id { client, clock })
    }

    /// Returns how far the content moves its client's clock.
    fn content(&mut self, kind: u8) -> Scanned<u64> {
        match kind {
            DELETED => return self.count(),
            STRING => return Ok(self.cursor.read_string()?.encode_utf16().count() as u64),
            VALUES => {
                let values = self.count()?;
                for _ in 0..values {
                    self.value(0)?;
                }
                return Ok(values);
            }
            BINARY => {
                self.cursor.read_buf()?;
            }
            EMBED => {
                parse_json(self.cursor.read_string()?)?;
            }
            FORMAT => {
                self.cursor.read_string()?;
                parse_json(self.cursor.read_string()?)?;
            }
            SHARED_TYPE => self.shared_type()?,
            SUBDOCUMENT => {
                self.outline.shared_types += 1;
                self.cursor.read_string()?;
                self.value(0)?;
            }
            _ => {
                return Err(Closing::malformed(
                    "an update has content of an unknown kind",
                ));
            }
        }
        Ok(1)
    }

    fn shared_type(&mut self) -> Scanned {
        self.outline.shared_types += 1;
        match self.cursor.read_u8()? {
            XML_ELEMENT => {
                self.cursor.read_string()?;
                Ok(())
            }
            XML_HOOK => Err(Closing::malformed("an XmlHook cannot be stored")),
            _ => Ok(()),
        }
    }

    /// Reads a value in lib0's `any` encoding.
    fn value(&mut self, depth: usize) -> Scanned {
        if depth > VALUE_DEPTH {
            let cause = format!("a value may nest {VALUE_DEPTH} deep");
            return Err(Closing::too_large(cause));
        }
        match self.cursor.read_u8()? {
            any::UNDEFINED | any::NULL | any::FALSE | any::TRUE => {}
            any::INTEGER => self.integer()?,
            any::FLOAT => {
                self.cursor.read_f32()?;
            }
            any::DOUBLE | any::BIG_INTEGER => {
                self.cursor.read_f64()?;
            }
            any::STRING => {
                self.cursor.read_string()?;
            }
            any::BYTES => {
                self.cursor.read_buf()?;
            }
            any::OBJECT => {
                for _ in 0..self.count()? {
                    self.cursor.read_string()?;
                    self.value(depth + 1)?;
                }
            }
            any::ARRAY => {
                for _ in 0..self.count()? {
                    self.value(depth + 1)?;
                }
            }
            _ => {
                return Err(Closing::malformed(
                    "an update has a value of an unknown kind",
                ));
            }
        }
        Ok(())
    }

    fn integer(&mut self) -> Scanned {
        for _ in 0..INTEGER_BYTES {
            let is_last = self.cursor.read_u8()? < 0x80;
            if is_last {
                return Ok(());
            }
        }
        Err(Closing::malformed("an integer is out of range"))
    }

    /// yrs takes its ranges to be in order, and apart.
    fn delete_set(&mut self) -> Scanned {
        let mut clients = BTreeSet::new();
        for _ in 0..self.count()? {
            let mut is_in_order = clients.insert(read_client(&mut self.cursor)?);
            let mut end = 0;
            for _ in 0..self.count()? {
                let start = self.count()?;
                let length = self.count()?;
                is_in_order &= start >= end && length > 0;
                end = check_clock(start + length)?.into();
            }
            if !is_in_order {
                return Err(Closing::malformed("an update's deletions are out of order"));
            }
        }
        Ok(())
    }
}
