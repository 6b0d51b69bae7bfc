//! Whether what a decision read has changed under it, as far as its sender can see.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use roomlog_core::{At, Caller, Code, Looks, Reads, Refusal, RoomState};

use super::room::LoadedRoom;

/// How many of a sender's own appends are left out of what they missed. Earlier ones count as other
/// people's, since each may take two more states to be held. The limit is on appends, and not on
/// the stretches between them, so that hidden events cannot make anyone reach it sooner.
pub(super) const MOST_OWN_APPENDS: usize = 64;

/// Earlier states of the room's lineage, by seq.
pub(super) type Past = BTreeMap<u64, Arc<RoomState>>;

/// The seqs of states that must be loaded before a job can be decided, in order.
pub(super) struct NeedsPast(pub Vec<u64>);

/// What other people have done since someone's view: each stretch as the states on either side.
pub(super) struct Missed(Vec<[Arc<RoomState>; 2]>);

impl Missed {
    /// `span` starts at their view, and is on the room's lineage. `own` are their appends, in order.
    pub fn within(
        span: RangeInclusive<At>,
        own: impl IntoIterator<Item = RangeInclusive<At>>,
        room: &LoadedRoom,
        loaded: &Past,
    ) -> Result<Self, NeedsPast> {
        let (seen, until) = span.into_inner();
        let is_within = |own: &RangeInclusive<At>| seen < *own.start() && *own.end() <= until;
        let own: Vec<_> = own.into_iter().filter(is_within).collect();
        let latest_own = &own[own.len().saturating_sub(MOST_OWN_APPENDS)..];

        let mut stretches = Vec::new();
        let mut from = seen.seq;
        for own in latest_own {
            stretches.push([from, own.start().seq - 1]);
            from = own.end().seq;
        }
        stretches.push([from, until.seq]);
        stretches.retain(|[from, to]| from < to);

        let state_at = |seq| loaded.get(&seq).cloned().or_else(|| room.state_at(seq));
        let mut states = Vec::new();
        for &[from, to] in &stretches {
            if let Some(earlier) = state_at(from)
                && let Some(later) = state_at(to)
            {
                states.push([earlier, later]);
            } else {
                // All are asked for, since those that are here now may be gone after the load.
                let seqs = stretches.as_flattened().iter().copied();
                let past = seqs.filter(|seq| *seq != room.head.at.seq);
                return Err(NeedsPast(past.collect()));
            }
        }
        Ok(Self(states))
    }

    /// Whether any of these places came to look different to someone. If the rules cannot say, it
    /// has.
    pub fn look_different(&self, reads: &Reads, caller: &Caller) -> bool {
        self.0.iter().any(|[earlier, later]| {
            let looks = Looks::new(earlier, later, caller);
            looks.and_then(|looks| looks.differ_in(reads)) != Ok(false)
        })
    }

    /// Whether any of them changed at all.
    pub fn differ(&self, reads: &Reads) -> bool {
        self.0
            .iter()
            .any(|[earlier, later]| later.differs(earlier, reads) != Ok(false))
    }

    pub fn check(&self, reads: &Reads, caller: &Caller) -> Result<(), Refusal> {
        if self.look_different(reads, caller) {
            return Err(stale_intent());
        }
        Ok(())
    }
}

pub(super) fn stale_intent() -> Refusal {
    Refusal::new(
        Code::IntentStale,
        "something that it relied on changed before it arrived",
    )
}

/// Refuses a position that does not lead to the room as it is.
pub(super) fn check_leads_to(head: At, seen: At) -> Result<(), Refusal> {
    if seen != At::NOWHERE && seen.branch != head.branch {
        return Err(Refusal::new(
            Code::IntentForked,
            "the room was rewound before it arrived",
        ));
    }
    if seen == At::NOWHERE || seen.seq > head.seq {
        return Err(Refusal::new(
            Code::IntentStale,
            "the room no longer has the view that it was made on",
        ));
    }
    Ok(())
}
