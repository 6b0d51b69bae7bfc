//! A record's entity names, as rows and segments hold them.

use smol_str::SmolStr;

pub(crate) fn to_json(names: &[SmolStr]) -> String {
    serde_json::to_string(names).expect("strings serialise")
}

/// A search looks for a name in the text, so any other spelling than the store's own would hide the
/// record.
pub(crate) fn from_json(json: &str) -> Option<Vec<SmolStr>> {
    let names: Vec<SmolStr> = serde_json::from_str(json).ok()?;

    // Only an escape or a space makes the text longer than this.
    let brackets = 2;
    let quoted_names: usize = names.iter().map(|name| name.len() + 2).sum();
    let commas = names.len().saturating_sub(1);
    let plain_length = brackets + quoted_names + commas;

    let is_as_stored = json.len() == plain_length || to_json(&names) == json;
    is_as_stored.then_some(names)
}
