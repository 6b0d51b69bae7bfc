//! Parsing records that were read from rows.
//!
//! The database joins a span of records into one text value: a line for each envelope, with U+001F
//! between its fields, and then a line for each payload. That is several times faster than a row
//! for each, and no field can hold either separator.

use std::str::FromStr;

use roomlog_core::{At, Entry, Event, Record, Result, Span, Time};

use super::detail::Detail;
use super::version_run::VersionRun;
use crate::entities;

const SEPARATOR: u8 = 0x1f;

impl Detail {
    /// The SQL for an envelope's line. Each level adds to the one before.
    pub(super) fn envelope(self) -> &'static str {
        match self {
            // Most events are of their first version, and PostgreSQL takes as long to write a
            // number as to find a row.
            Self::Payload => {
                "CASE version WHEN 1 THEN type ELSE concat_ws('\x1f', type, version) END"
            }
            Self::Entry => "concat_ws('\x1f', position, branch, seq, time, actor, type, version)",
            Self::Whole | Self::Audited => {
                // SQLite lets any column hold a blob. It would read the same here, but match no
                // search: so it spoils the line with a field too many.
                "concat_ws('\x1f', command, cause, commit_index, commit_size, cartridge_version,
                    signpost,
                    {sqlite: CASE WHEN max(command, commit_index, commit_size, signpost, entities,
                        branch, seq, time, actor, type, version, data) >= x'' THEN 'blob' END,}
                    CASE WHEN octet_length(entities) <= $2 THEN entities END,
                    {postgres: encode(request, 'hex'), encode(hash, 'hex')}
                    {sqlite: hex(request), hex(hash)},
                    position, branch, seq, time, actor, type, version)"
            }
        }
    }

    /// The SQL for the end of a span's heading: the version of the rules that wrote each record.
    pub(super) fn versions(self) -> &'static str {
        match self {
            Self::Payload => "string_agg(cartridge_version, '\x1f')",
            Self::Entry | Self::Whole | Self::Audited => "''",
        }
    }

    /// The SQL for the size of those fields that have no small bound.
    pub(super) fn size(self) -> &'static str {
        match self {
            Self::Whole | Self::Audited => "octet_length(data) + octet_length(entities)",
            Self::Payload | Self::Entry => "octet_length(data)",
        }
    }
}

/// One span's text.
#[derive(Debug)]
pub(super) struct RowText {
    pub span: Span,
    detail: Detail,
    text: String,
    /// Where each line ends.
    ends: Vec<usize>,
}

impl RowText {
    /// None unless `text` has, after a heading of one line, two lines for each record.
    pub fn new(span: Span, detail: Detail, text: Vec<u8>) -> Option<Self> {
        let ends: Vec<_> = memchr::memchr_iter(b'\n', &text)
            .chain([text.len()])
            .collect();
        let text = String::from_utf8(text).ok()?;
        if ends.len() as u64 != 1 + 2 * span.count() {
            return None;
        }
        Some(Self {
            span,
            detail,
            text,
            ends,
        })
    }

    /// The version of the rules that wrote each record, in runs.
    pub fn versions(&self) -> Vec<VersionRun<'_>> {
        // Three numbers come first.
        let heading = &self.text[..self.ends[0]];
        let versions = heading.splitn(4, ' ').nth(3).unwrap_or("");

        // Nearly always they are all the same, and then the list is its own beginning repeated.
        let (first, rest) = versions
            .split_once(char::from(SEPARATOR))
            .unwrap_or((versions, ""));
        if versions.starts_with(rest) && rest.ends_with(first) {
            return vec![VersionRun {
                version: first,
                records: self.span.count() as usize,
            }];
        }
        VersionRun::all(versions.split(char::from(SEPARATOR)))
    }

    pub fn events(&self) -> impl Iterator<Item = Result<Event<'_>>> {
        self.parse(parse_event)
    }

    pub fn entries(&self) -> impl Iterator<Item = Result<Entry<'_>>> {
        self.parse(parse_entry)
    }

    pub fn records(&self) -> impl Iterator<Item = Result<Record>> {
        self.parse(|lines| {
            let mut record = parse_record(lines)?;
            record.in_actor_index &= self.detail == Detail::Audited;
            Some(record)
        })
    }

    fn parse<'a, T>(
        &'a self,
        parse: impl Fn(RecordLines<'a>) -> Option<T>,
    ) -> impl Iterator<Item = Result<T>> {
        let count = self.ends.len() / 2;
        (0..count).map(move |nth| {
            let position = self.span.first + nth as u64;
            let lines = RecordLines {
                position,
                envelope: Fields(Some(self.line(nth))),
                data: self.line(count + nth),
            };
            parse(lines).ok_or_else(|| self.span.room.damaged(position, "the record is malformed"))
        })
    }

    /// Counts from the line after the heading.
    fn line(&self, nth: usize) -> &str {
        let start = self.ends[nth] + 1;
        let end = self.ends[nth + 1];
        &self.text[start..end]
    }
}

/// One record's two lines.
struct RecordLines<'a> {
    /// Where the record should be, by its place in the span.
    position: u64,
    envelope: Fields<'a>,
    data: &'a str,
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

    fn parse<T: FromStr>(&mut self) -> Option<T> {
        self.text()?.parse().ok()
    }

    fn is_at_end(&self) -> bool {
        self.0.is_none()
    }
}

fn parse_event(mut lines: RecordLines<'_>) -> Option<Event<'_>> {
    let kind = lines.envelope.text()?;
    let version = match lines.envelope.text() {
        Some(version) => version.parse().ok()?,
        None => 1,
    };
    Some(Event {
        kind,
        version,
        data: lines.data,
    })
}

fn parse_entry(mut lines: RecordLines<'_>) -> Option<Entry<'_>> {
    let fields = &mut lines.envelope;
    let entry = Entry {
        position: fields.parse()?,
        at: At {
            branch: fields.parse()?,
            seq: fields.parse()?,
        },
        time: Time::from_micros(fields.parse()?),
        actor: fields.text()?,
        kind: fields.text()?,
        version: fields.parse()?,
        data: lines.data,
    };
    if entry.position != lines.position || !fields.is_at_end() {
        return None;
    }
    Some(entry)
}

fn parse_record(mut lines: RecordLines<'_>) -> Option<Record> {
    let fields = &mut lines.envelope;
    let command = fields.text()?;
    let cause = match fields.text()? {
        "" => None,
        cause => Some(cause.into()),
    };
    let commit_index = fields.parse()?;
    let commit_size = fields.parse()?;
    let cartridge_version = fields.text()?;
    let in_actor_index = fields.text()? == "1";
    let entities = entities::from_json(fields.text()?)?;
    let request = fields.parse()?;
    let hash = fields.parse()?;
    let entry = parse_entry(lines)?;

    Some(Record {
        position: entry.position,
        at: entry.at,
        time: entry.time,
        actor: entry.actor.into(),
        command: command.into(),
        request,
        cause,
        commit_index,
        commit_size,
        cartridge_version: cartridge_version.into(),
        kind: entry.kind.into(),
        version: entry.version,
        entities,
        data: entry.data.into(),
        hash,
        in_actor_index,
        personal: Vec::new(),
    })
}
