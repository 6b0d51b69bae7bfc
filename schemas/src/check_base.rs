//! Comparing a lock with an earlier one.

use crate::finding::{Finding, Findings};
use crate::lock::{Lock, Locked, SnapshotVersion, locked_shape};
use crate::widening::only_widens;

impl Lock {
    /// What an earlier lock had that this one has lost or changed, as when the file is deleted and
    /// made again.
    pub fn check_against(&self, base: &Self) -> Vec<Finding> {
        let mut all = Vec::new();
        for (name, before) in &base.cartridges {
            let mut findings = Findings::new(name, &mut all);
            let Some(now) = self.cartridges.get(name) else {
                let problem = "the base lock has it, and this one does not";
                let advice = "add it back, or, if none of its rooms is left, \
                              check this one change without a base";
                findings.fault("cartridge_removed", problem, advice);
                continue;
            };

            for what in lost_versions(before, now) {
                let problem = format!("{what} is not as the base lock has it");
                let advice = "start again from the base lock, and give the change a new version";
                findings.fault("lock_rewritten", problem, advice);
            }
        }
        all
    }
}

/// What the newer lock has lost or changed of the base's. It may add fixtures and widen commands.
fn lost_versions(base: &Locked, now: &Locked) -> Vec<String> {
    let mut lost = Vec::new();

    for (version, before) in &base.snapshots {
        let snapshot = now.snapshots.get(version);
        if !snapshot.is_some_and(|snapshot| only_adds_fixtures(before, snapshot)) {
            lost.push(format!("snapshot version {version}"));
        }
    }

    for (kind, versions) in &base.events {
        for (version, before) in versions {
            if locked_shape(&now.events, kind, *version) != Some(before) {
                lost.push(format!("{kind} version {version}"));
            }
        }
    }

    for (kind, versions) in &base.commands {
        for (version, before) in versions {
            let shape = locked_shape(&now.commands, kind, *version);
            if !shape.is_some_and(|shape| only_widens(before, shape)) {
                lost.push(format!("the command {kind} version {version}"));
            }
        }
    }
    lost
}

fn only_adds_fixtures(before: &SnapshotVersion, now: &SnapshotVersion) -> bool {
    let keeps_fixtures = before
        .fixtures
        .iter()
        .all(|(room, fixture)| now.fixtures.get(room) == Some(fixture));
    now.shape == before.shape && keeps_fixtures
}
