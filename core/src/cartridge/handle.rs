//! A cartridge as the engine holds it: an adapter whose manifest has been checked.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::{Arc, OnceLock};

use schemars::Schema;

use super::command::{Command, timer_command};
use super::command_reader::CommandReader;
use super::event::NewEvent;
use super::interface::Adapter;
use super::manifest::{Manifest, Schemas, SnapshotFormat, Visibility};
use super::rules_version::RulesVersion;
use crate::admission::Entrance;
use crate::code::Code;
use crate::disclosure::Loss;
use crate::engine::EngineEvent;
use crate::journal::{ENGINE_PREFIX, Event, check_name};
use crate::refusal::Refusal;
use crate::wire;

/// A cartridge that has been checked, whatever it is written in. Cheap to clone.
#[derive(Clone)]
pub struct Cartridge(Arc<Checked>);

struct Checked {
    adapter: Box<dyn Adapter>,
    /// A copy, so that looking a type up does not cross the interface.
    manifest: Manifest,
    major: u32,
    /// The fields that each command has at its current version.
    command_fields: BTreeMap<String, BTreeSet<String>>,
    /// A later edit of a watched script.
    successor: OnceLock<Cartridge>,
}

impl Cartridge {
    /// Fails if the manifest has a name or a version that cannot be stored, or if a command has no
    /// form on the wire.
    pub fn new(adapter: impl Adapter) -> Result<Self, Refusal> {
        Self::of_boxed(Box::new(adapter))
    }

    fn of_boxed(adapter: Box<dyn Adapter>) -> Result<Self, Refusal> {
        let manifest = adapter.manifest().clone();
        check_name("cartridge name", &manifest.name)?;
        let faulty = |fault: &str| Self::faulty(&manifest.name, fault);

        let numbers: Vec<_> = manifest.version.split('.').map(str::parse::<u32>).collect();
        let [Ok(major), Ok(_), Ok(_)] = numbers[..] else {
            return Err(faulty("its version must be three numbers, such as 1.0.0"));
        };
        for (kind, _) in manifest.events.iter() {
            check_name("event type", kind)?;
            if kind.starts_with(ENGINE_PREFIX) || kind.contains(['"', '\\']) {
                return Err(faulty(&format!("{kind:?} cannot be an event type")));
            }
        }

        for kind in manifest.lobby.create.iter().chain(&manifest.lobby.join) {
            if manifest.commands.current(kind).is_none() {
                return Err(faulty(&format!(
                    "its lobby names {kind:?}, which is no command"
                )));
            }
        }

        let commands = command_schema(&*adapter)?;
        Ok(Self(Arc::new(Checked {
            adapter,
            manifest,
            major,
            command_fields: wire::field_names(&commands),
            successor: OnceLock::new(),
        })))
    }

    /// The refusal of a cartridge that cannot be registered.
    pub fn faulty(name: &str, fault: impl fmt::Display) -> Refusal {
        Refusal::new(
            Code::InvalidCartridge,
            format_args!("cartridge {name}: {fault}"),
        )
    }

    /// What it says of itself.
    pub fn manifest(&self) -> &Manifest {
        &self.0.manifest
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.0.manifest.name
    }

    /// The version of its rules.
    pub fn version(&self) -> &str {
        &self.0.manifest.version
    }

    /// That version, in numbers.
    pub fn rules_version(&self) -> RulesVersion {
        RulesVersion::of(self.version())
    }

    /// The first number of that version.
    pub fn major(&self) -> u32 {
        self.0.major
    }

    /// Whether its rules are interpreted. Any call of theirs may then take long, and none can leave
    /// a room half changed.
    pub fn is_script(&self) -> bool {
        self.manifest().script.is_some()
    }

    /// Whether it is a script that is edited while it runs.
    pub fn is_watched(&self) -> bool {
        self.manifest()
            .script
            .is_some_and(|script| script.is_watched)
    }

    /// Replaces a watched script with a later edit, in every registry that holds it.
    pub fn replace_with(&self, edited: Self) {
        self.latest().0.successor.get_or_init(|| edited);
    }

    /// Whether there is a later edit.
    pub fn is_replaced(&self) -> bool {
        self.0.successor.get().is_some()
    }

    /// Its last edit; itself if there is none.
    pub fn latest(&self) -> &Self {
        let mut latest = self;
        while let Some(successor) = latest.0.successor.get() {
            latest = successor;
        }
        latest
    }

    /// The same rules, which note any [impurity](Self::impurity) as they run. They are much slower.
    pub fn cross_checked(&self) -> Self {
        match self.adapter().cross_checked() {
            Some(adapter) => Self::of_boxed(adapter).expect("it has the same manifest"),
            None => self.clone(),
        }
    }

    /// The first result that has depended on an earlier call, in words.
    pub fn impurity(&self) -> Option<String> {
        self.adapter().impurity()
    }

    /// The first fault that only kept someone out, if the rules are
    /// [cross-checked](Self::cross_checked).
    pub fn fault_taken_for_no(&self) -> Option<String> {
        self.adapter().fault_taken_for_no()
    }

    /// Whether it declares that everyone sees all of its state. If not, a player must not learn
    /// how many events a room has.
    pub fn is_public(&self) -> bool {
        let visibility = &self.manifest().visibility;
        matches!(
            visibility,
            Visibility::Declared {
                is_public: true,
                ..
            }
        )
    }

    /// Whether the engine makes its views, and so can make them a part at a time.
    pub fn declares_visibility(&self) -> bool {
        matches!(self.manifest().visibility, Visibility::Declared { .. })
    }

    /// Whether players can create or join its rooms by themselves.
    pub fn has_lobby(&self) -> bool {
        let lobby = &self.manifest().lobby;
        !lobby.create.is_empty() || !lobby.join.is_empty()
    }

    /// Refuses a command that may not come in this way.
    pub fn check_entrance(&self, entrance: Entrance, command: &Command) -> Result<(), Refusal> {
        let lobby = &self.manifest().lobby;
        let (allowed, verb) = match entrance {
            Entrance::Create => (&lobby.create, "create"),
            Entrance::Listed | Entrance::Invited => (&lobby.join, "join"),
        };
        if allowed.contains(&command.kind) {
            return Ok(());
        }

        let name = self.name();
        let message = if allowed.is_empty() {
            format!("{name} lets no player {verb} a room")
        } else {
            format!("to {verb} a room of {name}, send {}", allowed.join(" or "))
        };
        Err(Refusal::new(Code::Forbidden, message))
    }

    /// Refuses a room that rules of a later major version have written to.
    pub fn check_reads_major(&self, major: Option<u32>) -> Result<(), Refusal> {
        match major {
            Some(major) if major > self.major() => {
                let message = format!(
                    "the room has been played under major version {major} of {}, \
                     and this binary has {}: use a binary with the later rules",
                    self.name(),
                    self.version()
                );
                Err(Refusal::new(Code::NewerRules, message))
            }
            _ => Ok(()),
        }
    }

    /// The version and shape of its snapshots.
    pub fn snapshot_format(&self) -> &SnapshotFormat {
        &self.0.manifest.snapshot
    }

    /// Its JSON Schemas.
    pub fn schemas(&self) -> Schemas {
        self.0.adapter.schemas()
    }

    /// The JSON Schema of its commands, as they are written on the wire.
    pub fn command_schema(&self) -> Result<Schema, Refusal> {
        command_schema(self.adapter())
    }

    pub(crate) fn adapter(&self) -> &dyn Adapter {
        &*self.0.adapter
    }

    /// A new event as it is to be stored. One of an unknown type is refused when it is folded.
    pub(crate) fn with_version<'a>(&self, event: &'a NewEvent) -> Event<'a> {
        Event {
            kind: &event.kind,
            version: self.manifest().events.current(&event.kind).unwrap_or(1),
            data: &event.data,
        }
    }

    /// Whether a stored event of this type and version can be read.
    pub fn reads(&self, kind: &str, version: u32) -> bool {
        EngineEvent::is_known(kind, version) || self.manifest().events.step(kind, version).is_ok()
    }

    /// Whether a stored event might be of the `wanted` type once upcast.
    pub fn may_become(&self, kind: &str, version: u32, wanted: &str) -> bool {
        if EngineEvent::is_known(kind, version) {
            return kind == wanted;
        }
        self.manifest().events.may_become(kind, version, wanted)
    }

    /// Passes the type and payload of each current-version event that a stored one stands for. One
    /// that is current already does not cross the interface.
    pub fn upcast(
        &self,
        event: Event,
        mut each: impl FnMut(&str, &str) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        let versions = &self.manifest().events;
        let is_current = EngineEvent::is_known(event.kind, event.version)
            || versions.step(event.kind, event.version)?.is_none();
        if is_current {
            return each(event.kind, event.data);
        }
        for part in Refusal::catch_panic(|| self.adapter().upcast_event(event))? {
            each(&part.kind, &part.data)?;
        }
        Ok(())
    }

    /// Reads a command from a client. Unless it names its version, it is of the newest that it
    /// fits without losing a field that an older one reads.
    pub fn read_command(&self, json: &str) -> Result<Command, Refusal> {
        self.command_reader().read_from_client(json)
    }

    /// Reads the command that a timer holds.
    pub fn read_timer_command(&self, json: &str) -> Result<Command, Refusal> {
        self.command_reader().read_from_timer(json)
    }

    /// Reads a command that these very rules have made.
    pub(crate) fn read_own_command(&self, command: &NewEvent) -> Result<Command, Refusal> {
        let json = timer_command(&self.manifest().commands, command)?;
        self.read_timer_command(json.get())
    }

    fn command_reader(&self) -> CommandReader<'_> {
        CommandReader {
            adapter: self.adapter(),
            versions: &self.manifest().commands,
            current_fields: &self.0.command_fields,
        }
    }

    /// What to tell a player whose sight is reduced, or with none, restored.
    pub fn describe_loss(&self, loss: Option<Loss>) -> Result<String, Refusal> {
        Refusal::catch_panic(|| Ok(self.adapter().describe_loss(loss)))
    }
}

fn command_schema(adapter: &dyn Adapter) -> Result<Schema, Refusal> {
    let name = &adapter.manifest().name;
    wire::schema(adapter.schemas().commands)
        .map_err(|fault| Cartridge::faulty(name, format_args!("the command {fault}")))
}

impl fmt::Debug for Cartridge {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.name(), self.version())
    }
}
