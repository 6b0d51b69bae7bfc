//! The database joins a page of records into one text value: a line for each record, with U+001F between fields.
//! That is several times faster than a row for each, and no field can hold either separator.

use std::sync::Arc;

use crate::{At, Record, Result, Room, Span, Time};

const SEPARATOR: u8 = 0x1f;

/// How much of each record a page holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// What a fold needs.
    Payload,
    /// An [`Entry`].
    Entry,
    /// A [`Record`].
    Whole,
}

impl Detail {
    /// The SQL for a line's fields. Each level adds to the one before, and the payload is always last.
    pub(super) fn fields(self) -> &'static str {
        match self {
            Self::Payload => "r.position, r.type, r.version, r.data",
            Self::Entry => "r.position, r.branch, r.seq, r.time, r.actor, r.type, r.version, r.data",
            Self::Whole => {
                "r.position, r.command, r.cause, r.commit_index, r.commit_size, r.cartridge_version, r.entities,
                 {postgres: encode(r.request, 'hex'), encode(r.hash, 'hex')}{sqlite: hex(r.request), hex(r.hash)},
                 r.branch, r.seq, r.time, r.actor, r.type, r.version, r.data"
            }
        }
    }

    /// The SQL for the size of those fields that have no small bound.
    pub(super) fn size(self) -> &'static str {
        match self {
            Self::Whole => "octet_length(r.data) + octet_length(r.entities)",
            _ => "octet_length(r.data)",
        }
    }
}

/// What a read model sees of a record, borrowed from its page.
#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    /// See [`Record::position`].
    pub position: u64,
    /// See [`Record::at`].
    pub at: At,
    /// See [`Record::time`].
    pub time: Time,
    /// See [`Record::actor`].
    pub actor: &'a str,
    /// See [`Record::kind`].
    pub kind: &'a str,
    /// See [`Record::version`].
    pub version: u32,
    /// See [`Record::data`].
    pub data: &'a str,
}

impl<'a> From<&'a Record> for Entry<'a> {
    fn from(record: &'a Record) -> Self {
        let Record { position, at, time, version, .. } = *record;
        Self { position, at, time, version, actor: &record.actor, kind: &record.kind, data: &record.data }
    }
}

/// Consecutive records of one or more spans. Call the one method that goes with the [`Detail`] asked for.
#[derive(Debug)]
pub struct Page {
    pub(super) spans: Vec<Span>,
    pub(super) text: String,
}

impl Page {
    /// The number of records.
    pub fn count(&self) -> u64 {
        self.spans.iter().map(Span::count).sum()
    }

    /// Each record's type, version and payload.
    pub fn payloads(&self) -> impl Iterator<Item = Result<(&str, u32, &str)>> {
        self.parse(|_, mut fields| Some((fields.text()?, fields.number()?, fields.0))).map(|line| Ok(line?.1))
    }

    /// Each record as an entry, with its room.
    pub fn entries(&self) -> impl Iterator<Item = Result<(&Arc<Room>, Entry<'_>)>> {
        self.parse(entry)
    }

    /// Each record whole.
    pub fn records(&self) -> impl Iterator<Item = Result<Record>> {
        self.parse(record).map(|line| Ok(line?.1))
    }

    fn parse<'a, T>(
        &'a self,
        parse: impl Fn(u64, Fields<'a>) -> Option<T>,
    ) -> impl Iterator<Item = Result<(&'a Arc<Room>, T)>> {
        let mut rest = self.text.as_str();
        let positions =
            self.spans.iter().flat_map(|span| (span.first..=span.last).map(|position| (&span.room, position)));
        positions.map(move |(room, position)| {
            let end = memchr::memchr(b'\n', rest.as_bytes()).unwrap_or(rest.len());
            let mut fields = Fields(&rest[..end]);
            rest = rest.get(end + 1..).unwrap_or("");
            let parsed = (fields.number() == Some(position)).then(|| parse(position, fields)).flatten();
            parsed.map(|parsed| (room, parsed)).ok_or_else(|| room.damaged(position, "the record is malformed"))
        })
    }
}

/// The fields of a line that are not yet read.
struct Fields<'a>(&'a str);

impl<'a> Fields<'a> {
    fn text(&mut self) -> Option<&'a str> {
        let end = self.0.bytes().position(|byte| byte == SEPARATOR)?;
        let field = &self.0[..end];
        self.0 = &self.0[end + 1..];
        Some(field)
    }

    fn number<T: std::str::FromStr>(&mut self) -> Option<T> {
        self.text()?.parse().ok()
    }
}

fn entry(position: u64, mut fields: Fields) -> Option<Entry> {
    Some(Entry {
        position,
        at: At { branch: fields.number()?, seq: fields.number()? },
        time: Time::from_micros(fields.number()?),
        actor: fields.text()?,
        kind: fields.text()?,
        version: fields.number()?,
        data: fields.0,
    })
}

fn record(position: u64, mut fields: Fields) -> Option<Record> {
    let (command, cause) = (fields.text()?.into(), Some(fields.text()?).filter(|cause| !cause.is_empty()));
    let (commit_index, commit_size, cartridge_version) = (fields.number()?, fields.number()?, fields.text()?.into());
    let entities = serde_json::from_str(fields.text()?).ok()?;
    let (request, hash) = (fields.number()?, fields.number()?);
    let Entry { at, time, actor, kind, version, data, .. } = entry(position, fields)?;
    Some(Record {
        position,
        at,
        time,
        actor: actor.into(),
        command,
        request,
        cause: cause.map(Into::into),
        commit_index,
        commit_size,
        cartridge_version,
        kind: kind.into(),
        version,
        entities,
        data: data.into(),
        hash,
        personal: Vec::new(),
    })
}
