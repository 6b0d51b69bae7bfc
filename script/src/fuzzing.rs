//! What `ci/fuzz-targets` needs of this crate's private parsers.

use roomlog_core::Refusal;
use roomlog_core::cartridge::SnapshotBytes;

use crate::value::Value;

/// A JSON text, read as a script's value and written again.
pub fn rewrite_json(json: &str) -> serde_json::Result<String> {
    Ok(Value::parse(json)?.to_json())
}

/// The snapshot of a state that is given as JSON.
pub fn snapshot_of_json(json: &str) -> Result<SnapshotBytes, Refusal> {
    Value::parse(json).map_err(Refusal::invalid)?.to_snapshot()
}

/// The state in a snapshot, as JSON.
pub fn json_of_snapshot(bytes: &[u8]) -> Result<String, Refusal> {
    Ok(Value::from_snapshot(bytes)?.to_json())
}
