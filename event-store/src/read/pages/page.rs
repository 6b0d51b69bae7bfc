//! A page of records, which reads the same whether they came from rows or from segments.

use std::sync::Arc;

use roomlog_core::{Entry, Event, Record, Result, Room, Span};

use super::row_text::RowText;
use super::sealed_span::SealedSpan;
use super::version_run::VersionRun;

/// Consecutive records of one or more spans. Call the one method that goes with the
/// [`Detail`](super::Detail) asked for.
#[derive(Debug)]
pub struct Page {
    pub(super) pieces: Vec<Piece>,
}

#[derive(Debug)]
pub(super) enum Piece {
    Rows(RowText),
    Sealed(SealedSpan),
}

type Items<'a, T> = Box<dyn Iterator<Item = Result<T>> + Send + 'a>;

impl Piece {
    fn span(&self) -> &Span {
        match self {
            Self::Rows(rows) => &rows.span,
            Self::Sealed(sealed) => &sealed.span,
        }
    }

    fn versions(&self) -> Vec<VersionRun<'_>> {
        match self {
            Self::Rows(rows) => rows.versions(),
            Self::Sealed(sealed) => sealed.versions(),
        }
    }

    fn entries(&self) -> Items<'_, Entry<'_>> {
        match self {
            Self::Rows(rows) => Box::new(rows.entries()),
            Self::Sealed(sealed) => Box::new(sealed.entries()),
        }
    }

    fn records(&self) -> Items<'_, Record> {
        match self {
            Self::Rows(rows) => Box::new(rows.records()),
            Self::Sealed(sealed) => Box::new(sealed.records()),
        }
    }
}

impl Page {
    /// The number of records.
    pub fn count(&self) -> u64 {
        self.pieces.iter().map(|piece| piece.span().count()).sum()
    }

    /// The versions of the rules that wrote them.
    pub fn versions(&self) -> Vec<VersionRun<'_>> {
        self.pieces.iter().flat_map(Piece::versions).collect()
    }

    /// Each record as a fold takes it.
    pub fn events(&self) -> Result<Vec<Event<'_>>> {
        let mut events = Vec::with_capacity(self.count() as usize);
        for piece in &self.pieces {
            match piece {
                Piece::Sealed(sealed) => events.extend(sealed.events()),
                Piece::Rows(rows) => {
                    for event in rows.events() {
                        events.push(event?);
                    }
                }
            }
        }
        Ok(events)
    }

    /// Each record as an entry, with its room.
    pub fn entries(&self) -> impl Iterator<Item = Result<(&Arc<Room>, Entry<'_>)>> {
        self.pieces.iter().flat_map(|piece| {
            let room = &piece.span().room;
            piece.entries().map(move |entry| Ok((room, entry?)))
        })
    }

    /// Each record whole. What follows an error may have gaps.
    pub fn records(&self) -> impl Iterator<Item = Result<Record>> {
        self.pieces.iter().flat_map(Piece::records)
    }

    pub(in crate::read) fn records_with_rooms(
        &self,
    ) -> impl Iterator<Item = Result<(&Arc<Room>, Record)>> {
        self.pieces.iter().flat_map(|piece| {
            let room = &piece.span().room;
            piece.records().map(move |record| Ok((room, record?)))
        })
    }

    pub(in crate::read) fn sealed_spans(&self) -> impl Iterator<Item = &SealedSpan> {
        self.pieces.iter().filter_map(|piece| match piece {
            Piece::Sealed(sealed) => Some(sealed),
            Piece::Rows(_) => None,
        })
    }
}
