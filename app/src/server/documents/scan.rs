//! Going through an update before yrs does. yrs trusts the depth, counts and clocks that it finds,
//! and no stack overflow or failed allocation can be caught.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use yrs::encoding::read::{Cursor, Read};

use super::closing::Closing;
use super::limits::{RIVAL_INSERTIONS, VALUE_DEPTH};

// The first byte of a struct has these flags, and its kind in the low five bits.
const HAS_ORIGIN: u8 = 0x80;
const HAS_RIGHT_ORIGIN: u8 = 0x40;
const HAS_KEY: u8 = 0x20;
const KIND: u8 = 0x1f;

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

/// yrs subtracts clocks as 32-bit signed numbers.
const LAST_CLOCK: u64 = i32::MAX as u64;

/// Ids are JavaScript's safe integers.
const CLIENT_BITS: u32 = 53;

type Scanned<T = ()> = Result<T, Closing>;

/// What an update holds.
#[derive(Debug, Default)]
pub(super) struct Outline {
    pub shared_types: usize,
    /// The most of its insertions that are at one place.
    pub rivals: usize,
    /// For each client with insertions: the clock after the last.
    pub ends: BTreeMap<u64, u32>,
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
    scanner.delete_set()?;
    Ok(scanner.outline)
}

/// The same for one that a client sent.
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

/// It allocates for nothing that it has not read, so a false count just runs into the end.
struct Scanner<'a> {
    cursor: Cursor<'a>,
    outline: Outline,
    /// By the bytes that say where.
    insertions: HashMap<&'a [u8], usize>,
}

impl Scanner<'_> {
    fn count(&mut self) -> Scanned<u64> {
        let count: u64 = self.cursor.read_var()?;
        Ok(check_clock(count)?.into())
    }

    fn structs_of_client(&mut self) -> Scanned {
        let structs = self.count()?;
        let client = read_client(&mut self.cursor)?;
        let mut clock = self.count()?;
        for _ in 0..structs {
            clock += self.one_struct()?;
            check_clock(clock)?;
        }

        let earlier = self.outline.ends.insert(client, clock as u32);
        if earlier.is_some() {
            return Err(Closing::malformed("an update has a client twice"));
        }
        Ok(())
    }

    /// Returns its length.
    fn one_struct(&mut self) -> Scanned<u64> {
        let info = self.cursor.read_u8()?;
        if info == COLLECTED || info == SKIP {
            return self.count();
        }

        let start = self.cursor.next;
        self.place(info)?;
        let place = &self.cursor.buf[start..self.cursor.next];
        let rivals = self.insertions.entry(place).or_default();
        *rivals += 1;
        self.outline.rivals = self.outline.rivals.max(*rivals);

        self.content(info & KIND)
    }

    fn place(&mut self, info: u8) -> Scanned {
        for origin in [HAS_ORIGIN, HAS_RIGHT_ORIGIN] {
            if info & origin != 0 {
                self.id()?;
            }
        }
        if info & (HAS_ORIGIN | HAS_RIGHT_ORIGIN) != 0 {
            return Ok(());
        }

        let parent_is_named = self.count()? == 1;
        if parent_is_named {
            self.cursor.read_string()?;
        } else {
            self.id()?;
        }
        if info & HAS_KEY != 0 {
            self.cursor.read_string()?;
        }
        Ok(())
    }

    fn id(&mut self) -> Scanned {
        read_client(&mut self.cursor)?;
        self.count().map(drop)
    }

    /// Returns its length.
    fn content(&mut self, kind: u8) -> Scanned<u64> {
        match kind {
            DELETED => return self.count(),
            STRING => return Ok(self.cursor.read_string()?.encode_utf16().count() as u64),
            VALUES => {
                let values = self.count()?;
                (0..values).try_for_each(|_| self.value(0))?;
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
            XML_ELEMENT => self.cursor.read_string().map(drop).map_err(Into::into),
            XML_HOOK => Err(Closing::malformed("an XmlHook cannot be stored")),
            _ => Ok(()),
        }
    }

    /// lib0's `any`.
    fn value(&mut self, depth: usize) -> Scanned {
        if depth > VALUE_DEPTH {
            let cause = format!("a value may nest {VALUE_DEPTH} deep");
            return Err(Closing::too_large(cause));
        }
        match self.cursor.read_u8()? {
            // Undefined, null, false and true.
            127 | 126 | 121 | 120 => {}
            125 => {
                self.cursor.read_var::<i64>()?;
            }
            124 => {
                self.cursor.read_f32()?;
            }
            // A double or a big integer.
            123 | 122 => {
                self.cursor.read_f64()?;
            }
            // A string or bytes.
            119 | 116 => {
                self.cursor.read_buf()?;
            }
            118 => {
                for _ in 0..self.count()? {
                    self.cursor.read_string()?;
                    self.value(depth + 1)?;
                }
            }
            117 => (0..self.count()?).try_for_each(|_| self.value(depth + 1))?,
            _ => {
                return Err(Closing::malformed(
                    "an update has a value of an unknown kind",
                ));
            }
        }
        Ok(())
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
