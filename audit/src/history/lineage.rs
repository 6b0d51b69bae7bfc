//! A room's events, divided by whether they are on the current lineage.

use roomlog_core::{Record, Span, Tree};

pub(super) struct Lineage<'a> {
    tree: &'a Tree,
    /// For each branch, the position of its last event on the lineage, or else of its checkout.
    kept: Vec<u64>,
}

/// The positions that divide one branch.
struct BranchBounds {
    /// Its checkout; 0 for the first branch.
    opened: u64,
    /// Its last event on the lineage, or else its checkout.
    kept: u64,
    /// Its last event.
    end: u64,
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
        let Some(index) = (record.at.branch as usize).checked_sub(1) else {
            return true;
        };
        self.kept
            .get(index)
            .is_none_or(|kept| record.position > *kept)
    }

    pub fn current(&self) -> Vec<Span> {
        self.spans(|branch| (branch.opened + 1, branch.kept))
    }

    pub fn abandoned(&self) -> Vec<Span> {
        self.spans(|branch| (branch.kept + 1, branch.end))
    }

    pub fn events(&self) -> Vec<Span> {
        self.spans(|branch| (branch.opened + 1, branch.end))
    }

    pub fn checkouts(&self) -> Vec<Span> {
        self.spans(|branch| (branch.opened.max(1), branch.opened))
    }

    /// For each branch, the span from the first to the last position that `choose` gives.
    fn spans(&self, choose: impl Fn(BranchBounds) -> (u64, u64)) -> Vec<Span> {
        let mut spans = Vec::new();
        for (index, branch) in self.tree.branches().iter().enumerate() {
            let tip = self.tree.tip(index as u32 + 1);
            let (first, last) = choose(BranchBounds {
                opened: branch.opened,
                kept: self.kept[index],
                end: branch.opened + tip.seq - branch.base(),
            });
            let span = Span {
                room: self.tree.room().clone(),
                first,
                last,
            };
            if span.count() > 0 {
                spans.push(span);
            }
        }
        spans
    }
}
