//! Searching sealed records, by the same conditions as [rows](super::rows). A segment whose summary
//! rules out a match is not read.

use memchr::memmem::Finder;
use roomlog_core::{Result, Span};

use super::filter::{FieldNeedles, RecordFilter, Wanted};
use crate::db::Db;
use crate::read::pages::{Pages, SegmentParts};
use crate::read::summaries::summaries;
use crate::segment::{Envelopes, Payloads, Summary};

/// The positions that are wanted, in order. `spans` are sealed, and in order too.
pub(super) async fn find(
    db: &Db,
    filter: &RecordFilter<'_>,
    wanted: Wanted,
    spans: Vec<Span>,
) -> Result<Vec<u64>> {
    let filter = SegmentFilter::new(filter, wanted);
    let spans = without_ruled_out(db, &filter, spans).await?;

    let mut positions = Vec::new();
    let mut pages = Pages::of_segments(db, spans, filter.parts());
    while let Some(page) = pages.next().await? {
        for sealed in page.sealed_spans() {
            let envelopes = sealed.segment.envelopes.as_ref();
            let payloads = sealed.segment.payloads.as_ref();
            for (index, position) in sealed.indexes().zip(sealed.span.first..) {
                if envelopes.is_none_or(|part| filter.admits_envelope(part, index))
                    && payloads.is_none_or(|part| filter.admits_payload(part, index))
                {
                    positions.push(position);
                }
            }
        }
    }
    Ok(positions)
}

/// Only a summary takes anything out, so a gap between segments is still read, and noticed.
async fn without_ruled_out(
    db: &Db,
    filter: &SegmentFilter<'_>,
    spans: Vec<Span>,
) -> Result<Vec<Span>> {
    let ruled_out: Vec<_> = summaries(db, &spans)
        .await?
        .into_iter()
        .filter(|(_, summary)| !filter.admits_summary(summary))
        .map(|(extent, _)| extent)
        .collect();

    let mut kept = Vec::new();
    for mut span in spans {
        let passed = ruled_out.partition_point(|extent| extent.last < span.first);
        for extent in &ruled_out[passed..] {
            if extent.first > span.last {
                break;
            }
            kept.push(Span {
                last: extent.first - 1,
                ..span.clone()
            });
            span.first = extent.last + 1;
        }
        kept.push(span);
    }
    Ok(kept)
}

struct SegmentFilter<'a> {
    filter: &'a RecordFilter<'a>,
    wanted: Wanted,
    entity: Option<Finder<'a>>,
    entity_name: Option<String>,
    field: Option<FieldFilter<'a>>,
}

impl<'a> SegmentFilter<'a> {
    fn new(filter: &'a RecordFilter<'a>, wanted: Wanted) -> Self {
        let entity_json = filter.entity_json.as_deref();
        Self {
            filter,
            wanted,
            entity_name: entity_json.and_then(|json| serde_json::from_str(json).ok()),
            entity: filter.entity_json.as_ref().map(Finder::new),
            field: filter.field.map(FieldFilter::new),
        }
    }

    fn parts(&self) -> SegmentParts {
        let filter = self.filter;
        let looks_at_types = match self.wanted {
            Wanted::Candidates => false,
            Wanted::Current | Wanted::Outdated => !filter.outdated.is_empty(),
        };
        let looks_at_time = filter.since.is_some() || filter.until.is_some();
        SegmentParts {
            payloads: filter.looks_at_content() || looks_at_types,
            envelopes: filter.actor.is_some() || self.entity.is_some() || looks_at_time,
            description: false,
        }
    }

    fn admits_summary(&self, summary: &Summary) -> bool {
        let RecordFilter {
            actor,
            since,
            until,
            ..
        } = *self.filter;
        let mut types = summary.types.iter();
        let may_have_entity = match (&self.entity_name, &summary.entities) {
            (Some(wanted), Some(names)) => names.contains(wanted.as_str()),
            _ => true,
        };
        may_have_entity
            && actor.is_none_or(|actor| summary.actors.contains(actor))
            && since.is_none_or(|since| summary.latest >= since.micros())
            && until.is_none_or(|until| summary.earliest < until.micros())
            && types.any(|(kind, version)| self.admits_content(kind, *version, || true))
    }

    fn admits_envelope(&self, envelopes: &Envelopes, index: usize) -> bool {
        let filter = self.filter;
        let time = envelopes.time(index);
        let actor = envelopes.actor(index);
        let entities = envelopes.entities(index).as_bytes();
        filter.actor.is_none_or(|wanted| actor == wanted)
            && filter.since.is_none_or(|since| time >= since)
            && filter.until.is_none_or(|until| time < until)
            && self
                .entity
                .as_ref()
                .is_none_or(|name| has_entity(entities, name))
    }

    fn admits_payload(&self, payloads: &Payloads, index: usize) -> bool {
        let event = payloads.event(index);
        let may_have_field = || match &self.field {
            Some(field) => field.may_hold(event.data.as_bytes()),
            None => true,
        };
        self.admits_content(event.kind, event.version, may_have_field)
    }

    fn admits_content(&self, kind: &str, version: u32, may_have_field: impl Fn() -> bool) -> bool {
        let is_outdated = self.filter.outdated.contains(&(kind, version));
        let matches = || self.filter.kind.is_none_or(|wanted| kind == wanted) && may_have_field();
        match self.wanted {
            Wanted::Candidates => is_outdated || matches(),
            Wanted::Current => !is_outdated && matches(),
            Wanted::Outdated => is_outdated,
        }
    }
}

/// Whether a JSON array of names has this one.
fn has_entity(entities: &[u8], name: &Finder<'_>) -> bool {
    // Not `find_iter`, which passes over a match that overlaps the one before.
    let mut from = 0;
    while let Some(offset) = name.find(&entities[from..]) {
        let start = from + offset;
        let begins_name = matches!(entities[..start].last(), Some(b'[' | b','));
        if begins_name {
            return true;
        }
        from = start + 1;
    }
    false
}

struct FieldFilter<'a> {
    key: Finder<'a>,
    value: Finder<'a>,
    personal: Finder<'a>,
    is_number: bool,
}

impl<'a> FieldFilter<'a> {
    fn new(field: FieldNeedles<'a>) -> Self {
        Self {
            key: Finder::new(field.key),
            value: Finder::new(field.value),
            personal: Finder::new("$personal"),
            is_number: field.is_number,
        }
    }

    /// An escape or a commitment can hide a key or a value.
    fn may_hold(&self, data: &[u8]) -> bool {
        if memchr::memchr(b'\\', data).is_some() {
            return true;
        }
        let has_key = self.key.find(data).is_some();
        if let Some(personal) = self.personal.find(data) {
            let is_all_personal = memchr::memchr(b':', data).is_some_and(|colon| personal < colon);
            return has_key || is_all_personal;
        }

        let has_fraction_or_exponent = || {
            data.windows(2)
                .any(|pair| pair[0].is_ascii_digit() && b".eE".contains(&pair[1]))
        };
        let may_be_spelt_otherwise = || self.is_number && has_fraction_or_exponent();
        has_key && (self.value.find(data).is_some() || may_be_spelt_otherwise())
    }
}
