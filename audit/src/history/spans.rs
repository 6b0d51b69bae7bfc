//! Which parts of a journal a search looks at.

use std::collections::VecDeque;
use std::sync::Arc;

use roomlog_core::{Room, STRETCH, Span};

/// Ascending positions as the fewest spans.
pub(super) fn coalesce(room: &Arc<Room>, positions: &[u64]) -> Vec<Span> {
    consecutive_runs(positions)
        .map(|(first, last)| Span {
            room: room.clone(),
            first,
            last,
        })
        .collect()
}

/// The parts of `spans` that lie in these stretches, which are in order.
pub(super) fn within(spans: &[Span], stretches: &[u64]) -> Vec<Span> {
    let started_by = |position| stretches.partition_point(|stretch| stretch * STRETCH <= position);

    let mut parts = Vec::new();
    for span in spans {
        let from = started_by(span.first).saturating_sub(1);
        let to = started_by(span.last);
        for (first_stretch, last_stretch) in consecutive_runs(&stretches[from..to]) {
            let part = Span {
                room: span.room.clone(),
                first: span.first.max(first_stretch * STRETCH),
                last: span.last.min((last_stretch + 1) * STRETCH - 1),
            };
            if part.count() > 0 {
                parts.push(part);
            }
        }
    }
    parts
}

/// The first and the last of each run of consecutive numbers.
fn consecutive_runs(numbers: &[u64]) -> impl Iterator<Item = (u64, u64)> {
    numbers
        .chunk_by(|earlier, later| earlier + 1 == *later)
        .map(|run| (run[0], run[run.len() - 1]))
}

/// Spans in portions that grow, so that a dense search reads little and a sparse one asks seldom.
pub(super) struct Windows {
    unread: VecDeque<Span>,
    size: u64,
}

impl Windows {
    const SMALLEST: u64 = 1 << 10;
    /// Bounds the time and the memory of one query.
    const LARGEST: u64 = 1 << 18;

    /// The parts of `spans` after the position `after`, up to `last`.
    pub fn new(spans: Vec<Span>, after: u64, last: u64) -> Self {
        let clip = |span: Span| Span {
            first: span.first.max(after + 1),
            last: span.last.min(last),
            ..span
        };
        Self {
            unread: spans
                .into_iter()
                .map(clip)
                .filter(|span| span.count() > 0)
                .collect(),
            size: Self::SMALLEST,
        }
    }
}

impl Iterator for Windows {
    type Item = Vec<Span>;

    fn next(&mut self) -> Option<Vec<Span>> {
        let mut window = Vec::new();
        let mut left = self.size;
        while left > 0
            && let Some(mut span) = self.unread.pop_front()
        {
            if span.count() > left {
                self.unread.push_front(Span {
                    first: span.first + left,
                    ..span.clone()
                });
                span.last = span.first + left - 1;
            }
            left -= span.count();
            window.push(span);
        }

        self.size = (self.size * 4).min(Self::LARGEST);
        if window.is_empty() {
            None
        } else {
            Some(window)
        }
    }
}
