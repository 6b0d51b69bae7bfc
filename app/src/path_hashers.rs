//! Digests of a fixture room's states, path by path, so that `schema check` can say where they
//! have changed.

use std::collections::BTreeMap;

use roomlog_core::{Refusal, RoomState, Structs};
use roomlog_schemas::PathDigests;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

/// A collection, an entity and a field. Deeper paths would only make the lock longer.
const MOST_STEPS: usize = 3;

/// These digests only locate a difference that the whole state's has found, so they can be short.
const DIGEST_BYTES: usize = 4;

/// A hasher for each pattern of paths, such as `/seats/*/score`.
#[derive(Default)]
pub(crate) struct PathHashers(BTreeMap<String, Sha256>);

impl PathHashers {
    pub fn update(&mut self, state: &RoomState) -> Result<(), Refusal> {
        self.visit(&state.structs()?, "", "", &state.to_json()?);
        Ok(())
    }

    /// `path` is where `json` is in the state, and `pattern` the same with wildcards for map keys.
    fn visit(&mut self, structs: &Structs, pattern: &str, path: &str, json: &RawValue) {
        let goes_deeper =
            pattern.matches('/').count() < MOST_STEPS && structs.has_any_within(pattern);
        if goes_deeper && let Some(members) = Structs::members(json) {
            for (name, value) in members {
                let inner_pattern = structs.step(pattern, &name);
                let inner_path = format!("{path}/{name}");
                self.visit(structs, &inner_pattern, &inner_path, value);
            }
            return;
        }
        let hasher = self.0.entry(pattern.into()).or_default();
        hasher.update(format!("{path} {json}\n"));
    }

    pub fn finish(self) -> PathDigests {
        let short = |hasher: Sha256| hex::encode(&hasher.finalize()[..DIGEST_BYTES]);
        self.0
            .into_iter()
            .map(|(pattern, hasher)| (pattern, short(hasher)))
            .collect()
    }
}
