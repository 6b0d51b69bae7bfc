//! Comparing a binary with a lock.

use std::collections::BTreeMap;

use crate::advice::Advice;
use crate::finding::{Finding, Findings};
use crate::lock::{Description, Lock, Locked, PathDigests, SnapshotVersion, locked_shape};
use crate::widening::only_widens;

impl Lock {
    /// Everything in which these cartridges differ from the lock.
    pub fn check(&self, cartridges: &[Description]) -> Vec<Finding> {
        let mut all = Vec::new();

        for (name, locked) in &self.cartridges {
            let mut findings = Findings::new(name, &mut all);
            if locked.seal != locked.expected_seal() {
                let problem = "its part of the lock was edited by hand or merged";
                let advice = "restore the lock from version control, and run `schema lock`";
                findings.fault("lock_rewritten", problem, advice);
            }
            if !cartridges.iter().any(|cartridge| cartridge.name == *name) {
                let problem = "it is locked, but this binary does not have it";
                let advice = "add it back, or, if none of its rooms is left, \
                              delete its whole part of the lock";
                findings.fault("cartridge_removed", problem, advice);
            }
        }

        let never_locked = Locked::default();
        for cartridge in cartridges {
            let locked = self
                .cartridges
                .get(&cartridge.name)
                .unwrap_or(&never_locked);
            let mut findings = Findings::new(&cartridge.name, &mut all);
            check_snapshot(cartridge, locked, &mut findings);
            check_events(cartridge, locked, &mut findings);
            check_commands(cartridge, locked, &mut findings);
        }
        all
    }
}

fn check_snapshot(cartridge: &Description, locked: &Locked, findings: &mut Findings) {
    let version = cartridge.version;
    let now = &cartridge.snapshot;
    let before = locked.snapshots.get(&version);
    let highest = locked.snapshots.keys().next_back().copied().unwrap_or(0);
    let raise_version = Advice::of(cartridge).raise_version(u64::from(highest) + 1);

    if cartridge.are_fixtures_folded && now.fixtures.is_empty() {
        let problem = "it has no fixture histories, so a changed fold would go unnoticed";
        let advice = Advice::of(cartridge).add_fixtures();
        findings.fault("no_fixtures", problem, advice);
    }

    let is_as_locked = if cartridge.are_fixtures_folded {
        before == Some(now)
    } else {
        before.is_some_and(|before| before.shape == now.shape)
    };
    if version < highest && !is_as_locked {
        let problem = format!("snapshot version {version} is an old number with new content");
        findings.fault("version_reused", problem, raise_version);
        return;
    }
    let Some(before) = before else {
        findings.not_locked(format!("snapshot version {version} is not locked"));
        return;
    };
    if before.shape != now.shape {
        let problem =
            format!("the state's shape or layout changed under snapshot version {version}");
        let finding = findings.fault("shape_changed", problem, raise_version);
        finding.show_changes(&before.shape, &now.shape);
        return;
    }

    if cartridge.are_fixtures_folded {
        check_fixtures(cartridge, before, &locked.paths, &raise_version, findings);
    }
}

fn check_fixtures(
    cartridge: &Description,
    locked: &SnapshotVersion,
    locked_paths: &BTreeMap<String, PathDigests>,
    raise_version: &str,
    findings: &mut Findings,
) {
    let version = cartridge.version;
    let fixtures = &cartridge.snapshot.fixtures;

    for (room, before) in &locked.fixtures {
        let same_history = fixtures
            .get(room)
            .filter(|now| now.history == before.history);
        let Some(now) = same_history else {
            let problem = format!("fixture room {room:?} was changed or removed");
            let advice = format!("put it back and add new rooms beside it, or {raise_version}");
            findings.fault("fixture_changed", problem, advice);
            continue;
        };
        if now.states != before.states {
            let problem = format!(
                "a fold or upcaster gives fixture room {room:?} other states \
                 under snapshot version {version}"
            );
            let finding = findings.fault("meaning_changed", problem, raise_version);
            if let (Some(before), Some(now)) = (locked_paths.get(room), cartridge.paths.get(room)) {
                finding.show_paths(before, now);
            }
        }
    }

    for room in fixtures.keys() {
        if !locked.fixtures.contains_key(room) {
            findings.not_locked(format!("fixture room {room:?} is not locked"));
        }
    }
}

fn check_events(cartridge: &Description, locked: &Locked, findings: &mut Findings) {
    for (kind, versions) in &locked.events {
        let readable = cartridge.events.get(kind).map_or(0, |event| event.version);
        if let Some(version) = versions.keys().find(|version| **version > readable) {
            let problem = format!("{kind} version {version} can no longer be read");
            let advice = Advice::of(cartridge).keep_event();
            findings.fault("event_unreadable", problem, advice);
        }
    }

    for (kind, event) in &cartridge.events {
        let version = event.version;
        let Some(before) = locked_shape(&locked.events, kind, version) else {
            findings.not_locked(format!("{kind} version {version} is not locked"));
            continue;
        };
        if let Some(shape) = &event.shape
            && shape != before
        {
            let problem = format!("the shape of {kind} changed under version {version}");
            let advice = Advice::of(cartridge).revise_event(kind, version);
            let finding = findings.fault("event_changed", problem, advice);
            finding.show_changes(before, shape);
        }
    }
}

fn check_commands(cartridge: &Description, locked: &Locked, findings: &mut Findings) {
    for (kind, versions) in &locked.commands {
        let readable = cartridge
            .commands
            .get(kind)
            .map_or(0, |command| command.version);
        if let Some(version) = versions.keys().find(|version| **version > readable) {
            let problem = format!(
                "the command {kind} version {version} can no longer be read, \
                 though a timer or a client may still hold it"
            );
            let advice = Advice::of(cartridge).keep_command(kind, *version);
            findings.fault("command_unreadable", problem, advice);
        }
    }

    for (kind, command) in &cartridge.commands {
        let version = command.version;
        let Some(before) = locked_shape(&locked.commands, kind, version) else {
            findings.not_locked(format!(
                "the command {kind} version {version} is not locked"
            ));
            continue;
        };
        let Some(shape) = &command.shape else {
            continue;
        };
        if shape == before {
            continue;
        }

        let finding = if only_widens(before, shape) {
            findings.not_locked(format!("the command {kind} takes more than is locked"))
        } else {
            let problem = format!("the command {kind} changed under version {version}");
            let advice = Advice::of(cartridge).revise_command(kind, version);
            findings.fault("command_changed", problem, advice)
        };
        finding.show_changes(before, shape);
    }
}
