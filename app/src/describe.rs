//! What the schema lock is compared with: the shapes of a binary's cartridges, and what their
//! fixtures fold to.

use std::collections::BTreeMap;
use std::io::Cursor;

use roomlog_core::cartridge::{self, Versions};
use roomlog_core::{Cartridge, Cartridges, Refusal};
use roomlog_event_store::{fold_history, has_personal_text};
use roomlog_schemas::{
    Description, Finding, Fixture, PathDigests, Remedy, SnapshotVersion, TypeVersion,
    variant_shapes,
};
use roomlog_snapshotter::format;
use schemars::Schema;
use sha2::{Digest, Sha256};

use crate::path_hashers::PathHashers;

/// A binary's cartridges, as the lock sees them.
pub(crate) struct Described {
    pub descriptions: Vec<Description>,
    /// What is wrong whatever the lock says.
    pub faults: Vec<Finding>,
}

pub(crate) async fn describe(cartridges: &Cartridges) -> Result<Described, Refusal> {
    // These notice impure rules while they fold the fixtures.
    let cartridges = cartridges.cross_checked();

    let mut descriptions = Vec::new();
    let mut faults = Vec::new();
    for cartridge in cartridges.iter() {
        let histories = read_fixtures(cartridge)?;
        faults.extend(personal_text_in_fixtures(cartridge, &histories));
        // The shapes are still checked, since a changed one is the likeliest cause.
        let folded = match fold_fixtures(cartridge, histories).await {
            Ok(folded) => Some(folded),
            Err(refusal) => {
                faults.push(unfoldable_fixture(cartridge, refusal));
                None
            }
        };
        descriptions.push(description(cartridge, folded));
    }
    faults.extend(cartridges.iter().filter_map(impurity));
    Ok(Described {
        descriptions,
        faults,
    })
}

fn description(cartridge: &Cartridge, folded: Option<FoldedFixtures>) -> Description {
    let are_fixtures_folded = folded.is_some();
    let folded = folded.unwrap_or_default();
    let manifest = cartridge.manifest();
    let schemas = cartridge.schemas();
    Description {
        are_fixtures_folded,
        paths: folded.paths,
        name: cartridge.name().into(),
        script: manifest.script.map(|script| script.hash.to_string()),
        version: manifest.snapshot.version(),
        events: types(&manifest.events, &schemas.events),
        commands: types(&manifest.commands, &schemas.commands),
        snapshot: SnapshotVersion {
            shape: manifest.snapshot.shape().to_vec(),
            fixtures: folded.fixtures,
        },
    }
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

/// The digests of each fixture room, by its name.
#[derive(Default)]
struct FoldedFixtures {
    fixtures: BTreeMap<String, Fixture>,
    paths: BTreeMap<String, PathDigests>,
}

fn read_fixtures(cartridge: &Cartridge) -> Result<Vec<Vec<u8>>, Refusal> {
    let read = |fixture: &cartridge::Fixture| match fixture {
        cartridge::Fixture::Embedded(text) => Ok(text.clone().into_bytes()),
        cartridge::Fixture::File(path) => std::fs::read(path).map_err(|error| {
            Refusal::invalid(format_args!(
                "the fixture {} cannot be read: {error}",
                path.display()
            ))
        }),
    };
    cartridge.manifest().fixtures.iter().map(read).collect()
}

async fn fold_fixtures(
    cartridge: &Cartridge,
    histories: Vec<Vec<u8>>,
) -> Result<FoldedFixtures, Refusal> {
    let mut fixtures = BTreeMap::new();
    let mut paths = BTreeMap::new();
    for (number, history) in (1..).zip(histories) {
        let place = format!("fixture {number} of {}", cartridge.name());
        let rooms = hash_rooms(cartridge, history)
            .await
            .map_err(|refusal| refusal.at(&place))?;

        for (room, hashers) in rooms {
            if fixtures.contains_key(&room) {
                let problem = format!("another fixture has a room named {room:?} too");
                return Err(Refusal::invalid(problem).at(&place));
            }
            let fixture = Fixture {
                history: hex::encode(hashers.history.finalize()),
                states: hex::encode(hashers.states.finalize()),
            };
            paths.insert(room.clone(), hashers.paths.finish());
            fixtures.insert(room, fixture);
        }
    }
    Ok(FoldedFixtures { fixtures, paths })
}

#[derive(Default)]
struct RoomHashers {
    history: Sha256,
    /// The state counts after every line, not only the last: a later event may hide what an
    /// earlier one did differently.
    states: Sha256,
    paths: PathHashers,
}

async fn hash_rooms(
    cartridge: &Cartridge,
    history: Vec<u8>,
) -> Result<BTreeMap<String, RoomHashers>, Refusal> {
    let mut rooms = BTreeMap::<String, RoomHashers>::new();
    fold_history(cartridge, Cursor::new(history), |room, content, state| {
        let hashers = rooms.entry(room.into()).or_default();
        hashers.history.update(format!("{content}\n"));
        hashers.states.update(format::digest(state)?.0);
        hashers.paths.update(state)
    })
    .await?;
    Ok(rooms)
}

fn unfoldable_fixture(cartridge: &Cartridge, refusal: Refusal) -> Finding {
    let advice = "make the rules read and fold those events again, since stored rooms may have \
        them too; if the fixture itself is wrong, correct it";
    Finding {
        cartridge: cartridge.name().into(),
        code: "fixture_unreadable",
        problem: refusal.message,
        changes: Vec::new(),
        remedy: Remedy::Edit(advice.into()),
    }
}

fn impurity(cartridge: &Cartridge) -> Option<Finding> {
    Some(Finding {
        cartridge: cartridge.name().into(),
        code: "module_variable",
        problem: cartridge.impurity()?,
        changes: Vec::new(),
        remedy: Remedy::Edit("keep what changes in the state".into()),
    })
}

/// A fixture goes into version control and into the binary, where no erasure reaches.
fn personal_text_in_fixtures(cartridge: &Cartridge, histories: &[Vec<u8>]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (number, history) in (1..).zip(histories) {
        let (history, ..) = encoding_rs::UTF_8.decode(history);
        let Some(index) = history.lines().position(has_personal_text) else {
            continue;
        };
        let line = index + 1;
        let advice = "make it again with `schema fixture --room R`, \
            or delete each line's `personal` field; the lock stays as it is. \
            Then remove the old file from version control's history";
        findings.push(Finding {
            cartridge: cartridge.name().into(),
            code: "personal_text",
            problem: format!("fixture {number} holds personal text, first on line {line}"),
            changes: Vec::new(),
            remedy: Remedy::Edit(advice.into()),
        });
    }
    findings
}
