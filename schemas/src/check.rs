//! Comparing a binary with a lock.

use std::fmt::Display;

use crate::lock::Locked;
use crate::widening::only_widens;
use crate::{Description, Lock, SnapshotVersion};

/// Changed lines that one finding lists.
const SHOWN: usize = 12;

/// One way in which a binary and its lock disagree.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Finding {
    /// The cartridge.
    pub cartridge: String,
    /// A stable name for the kind of finding.
    pub code: &'static str,
    /// What changed.
    pub problem: String,
    /// The lines of a shape that went (`-`) and came (`+`).
    pub changes: Vec<String>,
    /// What to do.
    pub remedy: Remedy,
}

/// What to do about a [`Finding`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Remedy {
    /// Nothing is wrong, but the lock does not have it yet.
    Lock,
    /// Something must change first.
    Edit(String),
}

impl Display for Remedy {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(match self {
            Self::Lock => "run `schema lock` and commit the lock",
            Self::Edit(advice) => advice,
        })
    }
}

impl serde::Serialize for Remedy {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

struct Findings<'a> {
    cartridge: &'a str,
    all: &'a mut Vec<Finding>,
}

impl Findings<'_> {
    fn add(&mut self, code: &'static str, problem: impl Display, remedy: Remedy) -> &mut Finding {
        let (cartridge, problem) = (self.cartridge.into(), problem.to_string());
        self.all.push(Finding {
            cartridge,
            code,
            problem,
            changes: Vec::new(),
            remedy,
        });
        self.all.last_mut().expect("it was just added")
    }

    fn fault(
        &mut self,
        code: &'static str,
        problem: impl Display,
        advice: impl Display,
    ) -> &mut Finding {
        self.add(code, problem, Remedy::Edit(advice.to_string()))
    }
}

impl Lock {
    /// Everything in which these cartridges differ from the lock.
    pub fn check(&self, cartridges: &[Description]) -> Vec<Finding> {
        let (mut all, nothing) = (Vec::new(), Locked::default());
        for (name, locked) in &self.cartridges {
            let mut findings = Findings {
                cartridge: name,
                all: &mut all,
            };
            if locked.seal != locked.expected_seal() {
                let advice = "restore the lock from version control, and run `schema lock`";
                findings.fault(
                    "lock_rewritten",
                    "its part of the lock was edited by hand or merged",
                    advice,
                );
            }
            if !cartridges.iter().any(|cartridge| cartridge.name == *name) {
                let advice = "add it back, or, if none of its rooms is left, delete its whole part of the lock";
                findings.fault(
                    "cartridge_removed",
                    "it is locked, but this binary does not have it",
                    advice,
                );
            }
        }
        for cartridge in cartridges {
            let locked = self.cartridges.get(&cartridge.name).unwrap_or(&nothing);
            let mut findings = Findings {
                cartridge: &cartridge.name,
                all: &mut all,
            };
            check_snapshot(cartridge, locked, &mut findings);
            check_events(cartridge, locked, &mut findings);
            check_commands(cartridge, locked, &mut findings);
        }
        all
    }

    /// What an earlier lock had that this one has lost or changed, as when the file is deleted and made again.
    pub fn check_against(&self, base: &Self) -> Vec<Finding> {
        let mut all = Vec::new();
        for (name, before) in &base.cartridges {
            let mut findings = Findings {
                cartridge: name,
                all: &mut all,
            };
            let Some(now) = self.cartridges.get(name) else {
                let advice = "add it back, or, if none of its rooms is left, check this one change without a base";
                findings.fault(
                    "cartridge_removed",
                    "the base lock has it, and this one does not",
                    advice,
                );
                continue;
            };
            let kept = |version: &u32, before: &SnapshotVersion| {
                let same_fixtures = |now: &SnapshotVersion| {
                    before
                        .fixtures
                        .iter()
                        .all(|(room, it)| now.fixtures.get(room) == Some(it))
                };
                now.snapshots
                    .get(version)
                    .is_some_and(|now| now.shape == before.shape && same_fixtures(now))
            };
            let snapshots = before
                .snapshots
                .iter()
                .filter(|(version, before)| !kept(version, before));
            let events = before
                .events
                .iter()
                .flat_map(|(kind, versions)| versions.iter().map(move |version| (kind, version)));
            let events = events.filter(|(kind, (version, shape))| {
                now.events.get(*kind).and_then(|it| it.get(version)) != Some(shape)
            });
            let lost = (snapshots.map(|(version, _)| format!("snapshot version {version}")))
                .chain(events.map(|(kind, (version, _))| format!("{kind} version {version}")));
            for what in lost.chain(lost_commands(before, now)) {
                let advice = "start again from the base lock, and give the change a new version";
                findings.fault(
                    "lock_rewritten",
                    format_args!("{what} is not as the base lock has it"),
                    advice,
                );
            }
        }
        all
    }
}

fn check_snapshot(cartridge: &Description, locked: &Locked, findings: &mut Findings) {
    let (version, now) = (cartridge.version, &cartridge.snapshot);
    let highest = locked.snapshots.keys().next_back().copied();
    let raise = format!(
        "set SCHEMA_VERSION to {} and run `schema lock`",
        highest.map_or(1, |highest| u64::from(highest) + 1)
    );
    if now.fixtures.is_empty() {
        let advice = "write a few rooms to files with `schema fixture`, and list them in `Snapshot::FIXTURES` with `include_str!`";
        findings.fault(
            "no_fixtures",
            "it has no fixture histories, so a changed fold would go unnoticed",
            advice,
        );
    }
    let before = match locked.snapshots.get(&version) {
        before if highest > Some(version) && before != Some(now) => {
            findings.fault(
                "version_reused",
                format_args!("snapshot version {version} is an old number with new content"),
                raise,
            );
            return;
        }
        None => {
            findings.add(
                "not_locked",
                format_args!("snapshot version {version} is not locked"),
                Remedy::Lock,
            );
            return;
        }
        Some(before) => before,
    };
    if before.shape != now.shape {
        let problem =
            format_args!("the state's shape or layout changed under snapshot version {version}");
        findings.fault("shape_changed", problem, raise).changes =
            changes(&before.shape, &now.shape);
        return;
    }
    for (room, before) in &before.fixtures {
        match now
            .fixtures
            .get(room)
            .filter(|now| now.history == before.history)
        {
            Some(now) if now.states == before.states => {}
            Some(_) => {
                let problem = format_args!(
                    "a fold or upcaster gives fixture room {room:?} other states under snapshot version {version}"
                );
                findings.fault("meaning_changed", problem, &raise);
            }
            None => {
                let advice = format_args!("put it back and add new rooms beside it, or {raise}");
                findings.fault(
                    "fixture_changed",
                    format_args!("fixture room {room:?} was changed or removed"),
                    advice,
                );
            }
        }
    }
    for room in now
        .fixtures
        .keys()
        .filter(|room| !before.fixtures.contains_key(*room))
    {
        findings.add(
            "not_locked",
            format_args!("fixture room {room:?} is not locked"),
            Remedy::Lock,
        );
    }
}

fn check_events(cartridge: &Description, locked: &Locked, findings: &mut Findings) {
    for (kind, versions) in &locked.events {
        let readable = cartridge.events.get(kind).map_or(0, |event| event.version);
        if let Some(version) = versions.keys().find(|version| **version > readable) {
            let advice = "keep the variant and its upcasters, or register an upcaster that renames or drops it";
            findings.fault(
                "event_unreadable",
                format_args!("{kind} version {version} can no longer be read"),
                advice,
            );
        }
    }
    for (kind, event) in &cartridge.events {
        let version = event.version;
        match (
            locked
                .events
                .get(kind)
                .and_then(|versions| versions.get(&version)),
            &event.shape,
        ) {
            (Some(before), Some(shape)) if before != shape => {
                let advice = format_args!(
                    "register `upcasters.revise({kind:?}, {version}, …)` and run `schema lock`"
                );
                let problem = format_args!("the shape of {kind} changed under version {version}");
                findings.fault("event_changed", problem, advice).changes = changes(before, shape);
            }
            (Some(_), _) => {}
            (None, _) => {
                _ = findings.add(
                    "not_locked",
                    format_args!("{kind} version {version} is not locked"),
                    Remedy::Lock,
                )
            }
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
            let advice = format!(
                "keep the variant, or register `upcasters.rename({kind:?}, {version}, …)` \
                 in `Rules::command_upcasters`"
            );
            findings.fault("command_unreadable", problem, advice);
        }
    }
    for (kind, command) in &cartridge.commands {
        let version = command.version;
        let before = locked
            .commands
            .get(kind)
            .and_then(|versions| versions.get(&version));
        match (before, &command.shape) {
            (None, _) => {
                let problem = format!("the command {kind} version {version} is not locked");
                findings.add("not_locked", problem, Remedy::Lock);
            }
            (Some(before), Some(shape)) if before == shape => {}
            (Some(before), Some(shape)) if only_widens(before, shape) => {
                let problem = format!("the command {kind} takes more than is locked");
                findings.add("not_locked", problem, Remedy::Lock).changes = changes(before, shape);
            }
            (Some(before), Some(shape)) => {
                let problem = format!("the command {kind} changed under version {version}");
                let advice = format!(
                    "register `upcasters.revise({kind:?}, {version}, …)` \
                     in `Rules::command_upcasters`, and run `schema lock`"
                );
                findings.fault("command_changed", problem, advice).changes = changes(before, shape);
            }
            (Some(_), None) => {}
        }
    }
}

/// The commands of the base lock that the newer one has lost or narrowed.
fn lost_commands(base: &Locked, now: &Locked) -> Vec<String> {
    let mut lost = Vec::new();
    for (kind, versions) in &base.commands {
        for (version, before) in versions {
            let shape = now
                .commands
                .get(kind)
                .and_then(|versions| versions.get(version));
            if !shape.is_some_and(|shape| only_widens(before, shape)) {
                lost.push(format!("the command {kind} version {version}"));
            }
        }
    }
    lost
}

fn changes(before: &[String], now: &[String]) -> Vec<String> {
    let gone = before
        .iter()
        .filter(|line| !now.contains(line))
        .map(|line| format!("- {line}"));
    let come = now
        .iter()
        .filter(|line| !before.contains(line))
        .map(|line| format!("+ {line}"));
    let mut changes: Vec<_> = gone.chain(come).collect();
    if changes.is_empty() {
        let moved = before.iter().zip(now).filter(|(before, now)| before != now);
        changes = moved
            .map(|(before, now)| format!("`{now}` stands where `{before}` stood"))
            .collect();
    }
    if changes.len() > SHOWN {
        let more = changes.split_off(SHOWN).len();
        changes.push(format!("and {more} more"));
    }
    changes
}
