//! The piece of a page that comes from a segment.

use std::ops::Range;
use std::sync::Arc;

use roomlog_core::{Entry, Event, Record, Result, Span};

use super::version_run::VersionRun;
use crate::segment::Segment;

/// Consecutive records of one segment.
#[derive(Debug)]
pub(in crate::read) struct SealedSpan {
    pub span: Span,
    pub segment: Arc<Segment>,
}

impl SealedSpan {
    /// Where they are in the segment.
    pub fn indexes(&self) -> Range<usize> {
        let start = (self.span.first - self.segment.extent.first) as usize;
        start..start + self.span.count() as usize
    }

    pub fn versions(&self) -> Vec<VersionRun<'_>> {
        let payloads = self.segment.payloads();
        VersionRun::all(
            self.indexes()
                .map(|index| payloads.cartridge_version(index)),
        )
    }

    pub fn events(&self) -> impl Iterator<Item = Event<'_>> {
        let payloads = self.segment.payloads();
        self.indexes().map(|index| payloads.event(index))
    }

    pub fn entries(&self) -> impl Iterator<Item = Result<Entry<'_>>> {
        let segment = &self.segment;
        self.indexes().map(|index| {
            let entry = segment.envelopes().entry(segment.payloads(), index);
            entry.ok_or_else(|| {
                let extent = segment.extent;
                let position = extent.first + index as u64;
                extent.damaged(&self.span.room, position, "a record is malformed")
            })
        })
    }

    pub fn records(&self) -> impl Iterator<Item = Result<Record>> {
        let records = self.segment.records(&self.span.room, self.indexes());
        records.into_iter()
    }
}
