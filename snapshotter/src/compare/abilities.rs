//! What a binary can read of a cartridge, and so whether the release after it can be rolled back.

use std::collections::BTreeMap;

use roomlog_core::cartridge::Versions;
use roomlog_core::{Cartridge, Head, Result, RulesVersion};
use roomlog_event_store::db::Db;
use serde::{Deserialize, Serialize};

use crate::findings::{self, Finding};
use crate::snapshots::Snapshots;

/// One binary's versions of one cartridge.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Abilities {
    /// Of its rules.
    pub version: String,
    /// Its snapshot schema version.
    pub snapshot_version: u32,
    /// The newest version of each event type that it reads.
    pub event_versions: BTreeMap<String, u32>,
    /// The same for commands. None for roomlog 0.1.0, which does not say.
    pub command_versions: Option<BTreeMap<String, u32>>,
}

/// It is stored under the cartridge's name, for the binary that last served or was compared with.
impl Finding for Abilities {
    const KIND: &str = "production";
}

/// That one snapshot version of a cartridge has been in production.
#[derive(Serialize, Deserialize)]
struct Served;

impl Finding for Served {
    const KIND: &str = "served";
}

impl Abilities {
    /// Notes that these are the versions in production.
    pub(super) async fn note_in_production(&self, db: &Db, cartridge: &str) -> Result<()> {
        let name = findings::of_version(cartridge, self.snapshot_version);
        findings::put(db, &name, &Served).await?;
        findings::put(db, cartridge, self).await
    }

    /// Whether this snapshot version has been in production, and a later one is now.
    pub(crate) async fn is_going_back(db: &Db, cartridge: &str, version: u32) -> Result<bool> {
        let served: Option<Served> =
            findings::get(db, &findings::of_version(cartridge, version)).await?;
        let current = Self::served_version(db, cartridge).await?;
        Ok(served.is_some() && current > version)
    }

    /// This binary's.
    pub fn of(cartridge: &Cartridge) -> Self {
        let newest = |versions: &Versions| {
            versions
                .iter()
                .map(|(kind, version)| (kind.to_owned(), version))
                .collect()
        };
        let manifest = cartridge.manifest();
        Self {
            version: cartridge.version().into(),
            snapshot_version: cartridge.snapshot_format().version(),
            event_versions: newest(&manifest.events),
            command_versions: Some(newest(&manifest.commands)),
        }
    }

    pub(crate) async fn in_production(db: &Db, cartridge: &str) -> Result<Option<Self>> {
        findings::get(db, cartridge).await
    }

    /// The snapshot version that is in production; 0 if none is known.
    pub(super) async fn served_version(db: &Db, cartridge: &str) -> Result<u32> {
        let production = Self::in_production(db, cartridge).await?;
        Ok(production.map_or(0, |production| production.snapshot_version))
    }

    /// Whether the room has events of a game that this binary does not list.
    pub(super) fn is_outgrown_by(&self, head: &Head) -> bool {
        let is_games = |kind: &str| !kind.starts_with(roomlog_core::ENGINE_PREFIX);
        head.types
            .iter()
            .any(|(kind, version)| is_games(kind) && !reads(&self.event_versions, kind, version))
    }

    /// Each thing that `new` can write, and this binary cannot read.
    pub(crate) fn cannot_read(&self, new: &Cartridge) -> Vec<String> {
        let name = new.name();
        let manifest = new.manifest();
        let mut unreadable = Vec::new();

        if new.major() > RulesVersion::of(&self.version).major {
            unreadable.push(format!("{name} rooms under major version {}", new.major()));
        }
        for (kind, version) in unread_among(&manifest.events, &self.event_versions) {
            unreadable.push(format!("the {name} event {kind} version {version}"));
        }
        match &self.command_versions {
            Some(commands) => {
                for (kind, version) in unread_among(&manifest.commands, commands) {
                    unreadable.push(format!(
                        "the {name} command {kind} version {version}, if a timer holds it"
                    ));
                }
            }
            None if new.has_lobby() => {
                unreadable.push(format!("the lobby's events in {name} rooms"))
            }
            None => {}
        }
        unreadable
    }
}

fn reads(newest: &BTreeMap<String, u32>, kind: &str, version: u32) -> bool {
    newest.get(kind).is_some_and(|newest| version <= *newest)
}

/// The types that are still written, at a version that `newest` lacks.
fn unread_among<'a>(written: &'a Versions, newest: &BTreeMap<String, u32>) -> Vec<(&'a str, u32)> {
    let is_unread = |(kind, version): &(&str, u32)| {
        written.current(kind).is_some() && !reads(newest, kind, *version)
    };
    written.iter().filter(is_unread).collect()
}

/// Notes that this binary is in production, for the gate of the next release.
pub async fn note_serving(snapshots: &Snapshots) -> Result<()> {
    let db = snapshots.store().db();
    for cartridge in snapshots.cartridges().without_watched().iter() {
        let own = Abilities::of(cartridge);
        let noted = Abilities::in_production(db, cartridge.name()).await?;
        if noted.as_ref() != Some(&own) {
            own.note_in_production(db, cartridge.name()).await?;
        }
    }
    Ok(())
}
