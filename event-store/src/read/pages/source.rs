//! Fetching one page after another, each within the limits of a page.
//!
//! A record only ever moves from its row to a segment. So one that is not found among the rows, and
//! then not among the segments, is missing.

use std::collections::VecDeque;

use roomlog_core::{Result, Span};

use super::detail::{Detail, SegmentParts};
use super::page::{Page, Piece};
use super::row_text::RowText;
use super::rows::{self, PIECE_RECORDS};
use super::sealed_span::SealedSpan;
use super::segments::{Fetched, Segments};
use crate::db::Db;

/// Records in a page: enough to hide the round trip, few enough that folding one does not hold up a
/// thread. A page that ends in a segment takes the rest of it too.
const PAGE_RECORDS: u64 = 2048;

/// Bytes of rows in a page, and of segments.
const PAGE_BYTES: u64 = 8 << 20;

#[derive(Debug)]
pub(super) struct PageSource {
    db: Db,
    detail: Detail,
    parts: SegmentParts,
    /// None of them is empty.
    unread: VecDeque<Span>,
    /// Whether to look among the segments first.
    expects_segments: bool,
}

impl PageSource {
    pub fn new(db: &Db, spans: Vec<Span>, detail: Detail) -> Self {
        Self {
            db: db.clone(),
            detail,
            parts: detail.into(),
            unread: spans.into_iter().filter(|span| span.count() > 0).collect(),
            expects_segments: false,
        }
    }

    /// For spans that are known to be sealed.
    pub fn of_segments(db: &Db, spans: Vec<Span>, parts: SegmentParts) -> Self {
        Self {
            parts,
            expects_segments: true,
            ..Self::new(db, spans, Detail::Whole)
        }
    }

    pub fn has_more(&self) -> bool {
        !self.unread.is_empty()
    }

    pub async fn next_page(&mut self) -> Result<Option<Page>> {
        if !self.has_more() {
            return Ok(None);
        }
        let page = self.fetch_page().await?;
        self.expects_segments = page.sealed_spans().next().is_some();
        self.mark_read(page.count());
        Ok(Some(page))
    }

    fn mark_read(&mut self, mut count: u64) {
        while count > 0
            && let Some(span) = self.unread.front_mut()
        {
            let taken = span.count().min(count);
            span.first += taken;
            count -= taken;
            if span.count() == 0 {
                self.unread.pop_front();
            }
        }
    }

    /// The sizes of rows are not known beforehand, so a try allows each row only its share of
    /// [`PAGE_BYTES`]. What a try finds corrects the next.
    async fn fetch_page(&self) -> Result<Page> {
        let mut segments = Segments::default();
        if self.expects_segments {
            segments = self.fetch_segments().await?;
        }

        let mut count = PAGE_RECORDS;
        let mut allowed = 0;
        loop {
            let plan = self.plan(&segments, count)?;
            let wanted = plan.rows();
            if wanted == 0 {
                return Ok(plan.into_page(Vec::new()));
            }
            allowed = allowed.max(PAGE_BYTES / wanted);
            let found = rows::fetch(&self.db, &plan.row_spans, self.detail, allowed).await?;

            if found.records != wanted {
                // Some rows are gone: they were sealed, or are missing.
                let sealed_by_now = self.fetch_segments().await?;
                if self.plan(&sealed_by_now, count)?.rows() < wanted {
                    segments = sealed_by_now;
                } else {
                    count = self.narrow_to_damage(&plan, count, "the record is missing")?;
                }
            } else if found.largest > allowed {
                // A row was too large for its share: allow it, or else ask for fewer.
                if found.bytes <= PAGE_BYTES || wanted == 1 {
                    allowed = found.largest;
                } else {
                    count = (wanted * PAGE_BYTES / found.bytes).max(1);
                }
            } else if found.pieces.len() != plan.row_spans.len() {
                count = self.narrow_to_damage(&plan, count, "the record is malformed")?;
            } else {
                return Ok(plan.into_page(found.pieces));
            }
        }
    }

    /// How many records to try when a plan has a damaged row. Halving delivers what comes before
    /// it, and then names it.
    fn narrow_to_damage(&self, plan: &PagePlan, count: u64, cause: &str) -> Result<u64> {
        if plan.records == 1 {
            let span = &self.unread[0];
            return Err(span.room.damaged(span.first, cause));
        }
        Ok(count.min(plan.records) / 2)
    }

    async fn fetch_segments(&self) -> Result<Segments> {
        let mut spans = Vec::new();
        let mut left = PAGE_RECORDS;
        for span in &self.unread {
            let taken = span.count().min(left);
            spans.push(part_of(span, span.first, taken));
            left -= taken;
            if left == 0 {
                break;
            }
        }
        Segments::fetch(&self.db, &spans, self.parts, PAGE_BYTES).await
    }

    /// Where about `count` of the unread records are. What is in none of `segments` is taken to be
    /// a row.
    fn plan(&self, segments: &Segments, count: u64) -> Result<PagePlan> {
        let mut plan = PagePlan::default();
        for span in &self.unread {
            let mut first = span.first;
            while first <= span.last {
                if plan.records >= count {
                    return Ok(plan);
                }
                let rest = span.last - first + 1;
                let taken = match segments.at(span.room.key.id, first) {
                    None => {
                        let taken = rest.min(PIECE_RECORDS).min(count - plan.records);
                        plan.row_spans.push(part_of(span, first, taken));
                        plan.pieces.push(PlannedPiece::Rows);
                        taken
                    }
                    Some((extent, Fetched::Sound(segment))) => {
                        let taken = rest.min(extent.last - first + 1);
                        plan.pieces.push(PlannedPiece::Sealed(SealedSpan {
                            span: part_of(span, first, taken),
                            segment: segment.clone(),
                        }));
                        taken
                    }
                    Some((extent, Fetched::Damaged(flaw))) if plan.records == 0 => {
                        return Err(extent.damaged(&span.room, first, flaw));
                    }
                    Some((_, Fetched::Withheld)) if plan.records == 0 => {
                        return Err(span.room.damaged(first, "two segments overlap"));
                    }
                    // The next page begins with it.
                    Some(_) => return Ok(plan),
                };
                first += taken;
                plan.records += taken;
            }
        }
        Ok(plan)
    }
}

fn part_of(span: &Span, first: u64, count: u64) -> Span {
    Span {
        room: span.room.clone(),
        first,
        last: first + count - 1,
    }
}

/// A page whose rows are still to be fetched.
#[derive(Default)]
struct PagePlan {
    pieces: Vec<PlannedPiece>,
    row_spans: Vec<Span>,
    records: u64,
}

enum PlannedPiece {
    /// The next of the plan's `row_spans`.
    Rows,
    Sealed(SealedSpan),
}

impl PagePlan {
    fn rows(&self) -> u64 {
        self.row_spans.iter().map(Span::count).sum()
    }

    fn into_page(self, rows: Vec<RowText>) -> Page {
        let mut rows = rows.into_iter();
        let pieces = self.pieces.into_iter().map(|piece| match piece {
            PlannedPiece::Sealed(sealed) => Piece::Sealed(sealed),
            PlannedPiece::Rows => Piece::Rows(rows.next().expect("each span has its text")),
        });
        Page {
            pieces: pieces.collect(),
        }
    }
}
