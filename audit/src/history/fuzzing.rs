//! What `ci/fuzz-targets` needs of this module's private parsers.

use roomlog_core::Result;
use serde_json::value::RawValue;

use super::cursor::SearchCursor;
use super::field::Field;
use super::query::Search;

/// A search's cursor, read and written again.
pub fn rewrite_cursor(text: &str) -> Result<String> {
    let search = Search {
        after: Some(text.into()),
        ..Search::default()
    };
    let cursor = SearchCursor::of(&search)?.expect("the search has one");
    Ok(cursor.to_string())
}

/// If a payload meets a condition, the texts by which a database would look for it.
pub fn needles_of_match(condition: &str, payload: &RawValue) -> Result<Option<[String; 2]>> {
    let field = Field::parse(condition)?;
    let needles = [field.key_needle().into(), field.value_needle().into()];
    Ok(field.holds(payload).then_some(needles))
}
