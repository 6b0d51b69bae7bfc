//! What `ci/fuzz-targets` needs of this module's private parsers.

use roomlog_core::Span;

use super::detail::Detail;
use super::page::{Page, Piece};
use super::rows::Found;

/// The page in the text that a database joined a span's rows into.
pub fn page_of_rows(span: &Span, detail: Detail, text: &[u8]) -> Option<Page> {
    let mut found = Found::default();
    found.add(span, detail, text.into());
    let rows = found.pieces.pop()?;
    Some(Page {
        pieces: vec![Piece::Rows(rows)],
    })
}
