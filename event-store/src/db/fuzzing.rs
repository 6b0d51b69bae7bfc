//! What `ci/fuzz-targets` needs of this module's private parsers.

/// The schemas that a `search_path` names.
pub fn search_path(text: &str) -> Vec<String> {
    super::schema::parse_search_path(text).collect()
}
