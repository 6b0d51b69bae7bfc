//! The database joins a span of records into one text value: a line for each envelope, with U+001F between its fields,
//! and then a line for each payload. That is several times faster than a row for each, and no field can hold either
//! separator.

use std::sync::Arc;

use smol_str::SmolStr;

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
    /// The SQL for an envelope's line. Each level adds to the one before.
    pub(super) fn envelope(self) -> &'static str {
        match self {
            // Most events are of their first version, and PostgreSQL takes as long to write a number as to find a row.
            Self::Payload => {
                "CASE version WHEN 1 THEN type ELSE concat_ws('\x1f', type, version) END"
            }
            Self::Entry => "concat_ws('\x1f', position, branch, seq, time, actor, type, version)",
            Self::Whole => {
                // SQLite lets any column hold a blob. It would read the same here, but match no search: so it spoils
                // the line with a field too many.
                "concat_ws('\x1f', command, cause, commit_index, commit_size, cartridge_version, signpost,
                    {sqlite: CASE WHEN max(command, commit_index, commit_size, signpost, entities, branch, seq, time,
                        actor, type, version, data) >= x'' THEN 'blob' END,}
                    CASE WHEN octet_length(entities) <= $2 THEN entities END,
                    {postgres: encode(request, 'hex'), encode(hash, 'hex')}{sqlite: hex(request), hex(hash)},
                    position, branch, seq, time, actor, type, version)"
            }
        }
    }

    /// The SQL for the size of those fields that have no small bound.
    pub(super) fn size(self) -> &'static str {
        match self {
            Self::Whole => "octet_length(data) + octet_length(entities)",
            _ => "octet_length(data)",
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
        let Record {
            position,
            at,
            time,
            version,
            ..
        } = *record;
        Self {
            position,
            at,
            time,
            version,
            actor: &record.actor,
            kind: &record.kind,
            data: &record.data,
        }
    }
}

/// Consecutive records of one or more spans. Call the one method that goes with the [`Detail`] asked for.
#[derive(Debug)]
pub struct Page {
    pub(super) pieces: Vec<Piece>,
}

/// One span's text.
#[derive(Debug)]
pub(super) struct Piece {
    span: Span,
    text: String,
    /// Where each line ends.
    ends: Vec<usize>,
}

impl Piece {
    /// None unless `text` has, after a heading of one line, two lines for each record.
    pub fn new(span: Span, text: Vec<u8>) -> Option<Self> {
        let ends: Vec<_> = memchr::memchr_iter(b'\n', &text)
            .chain([text.len()])
            .collect();
        let text = String::from_utf8(text).ok()?;
        (ends.len() as u64 == 1 + 2 * span.count()).then_some(Self { span, text, ends })
    }

    /// Each record's position, envelope and payload.
    fn records(&self) -> impl Iterator<Item = (u64, &str, &str)> {
        let (line, count) = (
            |nth: usize| &self.text[self.ends[nth] + 1..self.ends[nth + 1]],
            self.ends.len() / 2,
        );
        (0..count).map(move |nth| (self.span.first + nth as u64, line(nth), line(count + nth)))
    }
}

impl Page {
    /// The number of records.
    pub fn count(&self) -> u64 {
        self.pieces.iter().map(|piece| piece.span.count()).sum()
    }

    /// Each record's type, version and payload.
    pub fn payloads<'a>(&'a self) -> impl Iterator<Item = Result<(&'a str, u32, &'a str)>> {
        let payload = |_, mut fields: Fields<'a>, data| {
            Some((
                fields.text()?,
                fields
                    .text()
                    .map_or(Some(1), |version| version.parse().ok())?,
                data,
            ))
        };
        self.parse(payload).map(|line| Ok(line?.1))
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
        parse: impl Fn(u64, Fields<'a>, &'a str) -> Option<T> + Copy,
    ) -> impl Iterator<Item = Result<(&'a Arc<Room>, T)>> {
        self.pieces.iter().flat_map(move |piece| {
            let room = &piece.span.room;
            piece.records().map(move |(position, envelope, data)| {
                let parsed = parse(position, Fields(Some(envelope)), data);
                parsed
                    .map(|parsed| (room, parsed))
                    .ok_or_else(|| room.damaged(position, "the record is malformed"))
            })
        })
    }
}

/// The fields of a line that are not yet read.
struct Fields<'a>(Option<&'a str>);

impl<'a> Fields<'a> {
    fn text(&mut self) -> Option<&'a str> {
        let rest = self.0?;
        let end = rest
            .bytes()
            .position(|byte| byte == SEPARATOR)
            .unwrap_or(rest.len());
        self.0 = rest.get(end + 1..);
        Some(&rest[..end])
    }

    fn number<T: std::str::FromStr>(&mut self) -> Option<T> {
        self.text()?.parse().ok()
    }
}

fn entry<'a>(position: u64, mut fields: Fields<'a>, data: &'a str) -> Option<Entry<'a>> {
    let entry = Entry {
        position: fields.number()?,
        at: At {
            branch: fields.number()?,
            seq: fields.number()?,
        },
        time: Time::from_micros(fields.number()?),
        actor: fields.text()?,
        kind: fields.text()?,
        version: fields.number()?,
        data,
    };
    (entry.position == position && fields.0.is_none()).then_some(entry)
}

/// A search looks for a name in the column's text, so any other spelling than the store's own would hide the record.
fn entities(json: &str) -> Option<Vec<SmolStr>> {
    let names: Vec<SmolStr> = serde_json::from_str(json).ok()?;
    // Brackets, quotes and commas. Only an escape or a space makes the text longer.
    let plain_length = 2 + names
        .iter()
        .map(|name| name.len() + 3)
        .sum::<usize>()
        .saturating_sub(1);
    let is_as_stored = json.len() == plain_length || serde_json::to_string(&names).ok()? == json;
    is_as_stored.then_some(names)
}

fn record<'a>(position: u64, mut fields: Fields<'a>, data: &'a str) -> Option<Record> {
    let (command, cause) = (
        fields.text()?.into(),
        Some(fields.text()?).filter(|cause| !cause.is_empty()),
    );
    let (commit_index, commit_size, cartridge_version) =
        (fields.number()?, fields.number()?, fields.text()?.into());
    let signpost = fields.text()? == "1";
    let entities = entities(fields.text()?)?;
    let (request, hash) = (fields.number()?, fields.number()?);
    let Entry {
        at,
        time,
        actor,
        kind,
        version,
        data,
        ..
    } = entry(position, fields, data)?;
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
        signpost,
        personal: Vec::new(),
    })
}
