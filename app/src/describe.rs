//! What the schema lock is compared with: the shapes of a binary's cartridges, and what their fixtures fold to.

use std::collections::BTreeMap;

use roomlog_event_store::{Refusal, fold_history, has_personal_text};
use roomlog_schemas::{
    Description, EventType, Finding, Fixture, Remedy, SnapshotVersion, variant_shapes,
};
use roomlog_snapshotter::{Format, Formats};
use sha2::{Digest, Sha256};

pub(crate) async fn describe(formats: &Formats) -> Result<Vec<Description>, Refusal> {
    let mut all = Vec::new();
    for format in formats.iter() {
        let cartridge = format.cartridge();
        let mut shapes = variant_shapes(cartridge.event_schema().as_value());
        let events = cartridge.readable_versions().map(|(kind, version)| {
            (
                kind.into(),
                EventType {
                    version,
                    shape: shapes.remove(kind),
                },
            )
        });
        all.push(Description {
            name: cartridge.name().into(),
            version: format.version(),
            events: events.collect(),
            snapshot: SnapshotVersion {
                shape: format.layout().lines().to_vec(),
                fixtures: fixtures(format).await?,
            },
        });
    }
    Ok(all)
}

/// The state counts after every line, not only the last: a later event may hide what an earlier one did differently.
async fn fixtures(format: &Format) -> Result<BTreeMap<String, Fixture>, Refusal> {
    let mut fixtures = BTreeMap::new();
    for (number, history) in (1..).zip(format.fixtures()) {
        let place = format!("fixture {number} of {}", format.cartridge().name());
        let mut rooms = BTreeMap::<String, (Sha256, Sha256)>::new();
        let folded = fold_history(
            format.cartridge(),
            history.as_bytes(),
            |room, content, state| {
                let (history, states) = rooms.entry(room.into()).or_default();
                history.update(format!("{content}\n"));
                format.digest(state).map(|digest| states.update(digest.0))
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
pub(crate) fn personal_text_in_fixtures(formats: &Formats) -> Vec<Finding> {
    let mut findings = Vec::new();
    for format in formats.iter() {
        for (number, history) in (1..).zip(format.fixtures()) {
            let Some(index) = history.lines().position(has_personal_text) else {
                continue;
            };
            let advice = "make it again with `schema fixture --room R`, or delete each line's `personal` field; \
                the lock stays as it is. Then remove the old file from version control's history";
            findings.push(Finding {
                cartridge: format.cartridge().name().into(),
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
