//! What the schema lock is compared with: the shapes of a binary's cartridges, and what their fixtures fold to.

use std::collections::BTreeMap;

use roomlog_core::cartridge::Versions;
use roomlog_core::{Cartridge, Cartridges, Refusal};
use roomlog_event_store::{fold_history, has_personal_text};
use roomlog_schemas::{
    Description, Finding, Fixture, Remedy, SnapshotVersion, TypeVersion, variant_shapes,
};
use roomlog_snapshotter::format;
use schemars::Schema;
use sha2::{Digest, Sha256};

pub(crate) async fn describe(cartridges: &Cartridges) -> Result<Vec<Description>, Refusal> {
    let mut all = Vec::new();
    for cartridge in cartridges.iter() {
        let manifest = cartridge.manifest();
        let schemas = cartridge.schemas();
        all.push(Description {
            name: cartridge.name().into(),
            version: manifest.snapshot.version(),
            events: types(&manifest.events, &schemas.events),
            commands: types(&manifest.commands, &schemas.commands),
            snapshot: SnapshotVersion {
                shape: manifest.snapshot.shape().to_vec(),
                fixtures: fixtures(cartridge).await?,
            },
        });
    }
    Ok(all)
}

fn types(versions: &Versions, schema: &Schema) -> BTreeMap<String, TypeVersion> {
    let mut shapes = variant_shapes(schema.as_value());
    let mut types = BTreeMap::new();
    for (kind, version) in versions.iter() {
        let shape = shapes.remove(kind);
        types.insert(kind.into(), TypeVersion { version, shape });
    }
    types
}

/// The state counts after every line, not only the last: a later event may hide what an earlier one did differently.
async fn fixtures(cartridge: &Cartridge) -> Result<BTreeMap<String, Fixture>, Refusal> {
    let mut fixtures = BTreeMap::new();
    for (number, history) in (1..).zip(&cartridge.manifest().fixtures) {
        let place = format!("fixture {number} of {}", cartridge.name());
        let mut rooms = BTreeMap::<String, (Sha256, Sha256)>::new();
        let folded = fold_history(
            cartridge,
            std::io::Cursor::new(history.clone()),
            |room, content, state| {
                let (history, states) = rooms.entry(room.into()).or_default();
                history.update(format!("{content}\n"));
                format::digest(state).map(|digest| states.update(digest.0))
            },
        );
        folded.await.map_err(|refusal| refusal.at(&place))?;
        for (room, (history, states)) in rooms {
            let fixture = Fixture {
                history: hex::encode(history.finalize()),
                states: hex::encode(states.finalize()),
            };
            if fixtures.insert(room.clone(), fixture).is_some() {
                return Err(Refusal::invalid(format_args!(
                    "another fixture has a room named {room:?} too"
                ))
                .at(&place));
            }
        }
    }
    Ok(fixtures)
}

/// A fixture goes into version control and into the binary, where no erasure reaches.
pub(crate) fn personal_text_in_fixtures(cartridges: &Cartridges) -> Vec<Finding> {
    let mut findings = Vec::new();
    for cartridge in cartridges.iter() {
        for (number, history) in (1..).zip(&cartridge.manifest().fixtures) {
            let Some(index) = history.lines().position(has_personal_text) else {
                continue;
            };
            let advice = "make it again with `schema fixture --room R`, or delete each line's `personal` field; \
                the lock stays as it is. Then remove the old file from version control's history";
            findings.push(Finding {
                cartridge: cartridge.name().into(),
                code: "personal_text",
                problem: format!(
                    "fixture {number} holds personal text, first on line {}",
                    index + 1
                ),
                changes: Vec::new(),
                remedy: Remedy::Edit(advice.into()),
            });
        }
    }
    findings
}
