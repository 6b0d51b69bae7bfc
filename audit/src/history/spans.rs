//! Which parts of a journal a search looks at.

use std::collections::VecDeque;
use std::sync::Arc;

use roomlog_core::{At, Record, Room, STRETCH, Span, Tree};

/// A room's events, divided by whether they are on the current lineage.
pub(super) struct Lineage<'a> {
    tree: &'a Tree,
    /// For each branch, the position of its last event on the lineage, or else of its checkout.
    kept: Vec<u64>,
}

impl<'a> Lineage<'a> {
    pub fn of(tree: &'a Tree) -> Self {
        let mut kept: Vec<_> = tree.branches().iter().map(|branch| branch.opened).collect();
        for last in tree.ancestry(tree.head()) {
            kept[last.branch as usize - 1] = tree.position(last);
        }
        Self { tree, kept }
    }

    pub fn abandons(&self, record: &Record) -> bool {
        let kept = (record.at.branch as usize)
            .checked_sub(1)
            .and_then(|index| self.kept.get(index));
        kept.is_none_or(|kept| record.position > *kept)
    }

    pub fn current(&self) -> Vec<Span> {
        self.spans(|opened, kept, _| (opened + 1, kept))
    }

    pub fn abandoned(&self) -> Vec<Span> {
        self.spans(|_, kept, end| (kept + 1, end))
    }

    pub fn events(&self) -> Vec<Span> {
        self.spans(|opened, _, end| (opened + 1, end))
    }

    pub fn checkouts(&self) -> Vec<Span> {
        self.spans(|opened, _, _| (opened.max(1), opened))
    }

    /// A span of each branch, chosen from the positions of its checkout, its last kept event and its last event.
    fn spans(&self, choose: impl Fn(u64, u64, u64) -> (u64, u64)) -> Vec<Span> {
        let branches = self.tree.branches().iter().zip(&self.kept).zip(1..);
        let spans = branches.map(|((branch, kept), number)| {
            let At { seq, .. } = self.tree.tip(number);
            let (first, last) = choose(branch.opened, *kept, branch.opened + seq - branch.base());
            Span {
                room: self.tree.room().clone(),
                first,
                last,
            }
        });
        spans.filter(|span| span.count() > 0).collect()
    }
}

/// Ascending positions as the fewest spans.
pub(super) fn coalesce(room: &Arc<Room>, positions: &[u64]) -> Vec<Span> {
    let runs = positions.chunk_by(|earlier, later| earlier + 1 == *later);
    runs.map(|run| Span {
        room: room.clone(),
        first: run[0],
        last: run[run.len() - 1],
    })
    .collect()
}

/// The parts of `spans` that lie in these stretches, which are in order.
pub(super) fn within(spans: &[Span], stretches: &[u64]) -> Vec<Span> {
    let parts = spans.iter().flat_map(|span| {
        let before =
            |position: u64| stretches.partition_point(|stretch| stretch * STRETCH <= position);
        let met = &stretches[before(span.first).saturating_sub(1)..before(span.last)];
        met.chunk_by(|earlier, later| earlier + 1 == *later)
            .map(|run| Span {
                room: span.room.clone(),
                first: span.first.max(run[0] * STRETCH),
                last: span.last.min((run[run.len() - 1] + 1) * STRETCH - 1),
            })
    });
    parts.filter(|span| span.count() > 0).collect()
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
        let (mut window, mut left) = (Vec::new(), self.size);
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
        (!window.is_empty()).then_some(window)
    }
}
