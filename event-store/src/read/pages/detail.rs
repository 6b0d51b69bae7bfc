//! How much of each record a reader asks for. The less it asks, the faster the read.

/// How much of each record a page holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// What a fold needs.
    Payload,
    /// An [`Entry`](roomlog_core::Entry).
    Entry,
    /// A [`Record`](roomlog_core::Record).
    Whole,
    /// The same, with whether it is in the index of actors. A segment that is read whole is held to
    /// what its row says of it.
    Audited,
}

/// What is read of a segment.
#[derive(Clone, Copy, Debug)]
pub(in crate::read) struct SegmentParts {
    pub payloads: bool,
    pub envelopes: bool,
    pub description: bool,
}

impl From<Detail> for SegmentParts {
    fn from(detail: Detail) -> Self {
        Self {
            payloads: true,
            envelopes: detail != Detail::Payload,
            description: detail == Detail::Audited,
        }
    }
}
