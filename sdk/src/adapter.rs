//! A type with [`Rules`] as an [`Adapter`].

use std::collections::BTreeSet;
use std::marker::PhantomData;
use std::sync::{Arc, OnceLock};

use roomlog_core::cartridge::{
    Adapter, Artefact, Fixture, Game, LobbyCommands, Manifest, Schemas, SnapshotFormat,
};
use roomlog_core::disclosure::Loss;
use roomlog_core::{Cartridge, Engine, Event, NewEvent, Refusal, variant};
use roomlog_schemas::{Layout, Shape};
use schemars::generate::SchemaSettings;
use serde_json::Value;

use crate::game::{Folding, RustGame};
use crate::sensitive::{redacting, withholding_any_panic};
use crate::traits::{Fold, Rules};
use crate::upcast::{Chains, CommandUpcasters, Upcasters};
use crate::visible::ViewOf;

/// The cartridge that `C` defines. Fails if its events or commands are not plain enums, or if its
/// upcasters leave a gap.
pub fn cartridge<C: Rules>() -> Result<Cartridge, Refusal> {
    let faulty = |fault| Cartridge::faulty(C::NAME, fault);
    let events = event_chains::<C>().map_err(faulty)?;
    let commands = command_chains::<C>().map_err(faulty)?;

    let artefact = |&(name, version): &(&str, &str)| Artefact {
        name: name.into(),
        version: version.into(),
    };
    let layout = Layout::of::<SnapshotContents<C>>();
    let manifest = Manifest {
        name: C::NAME.into(),
        version: C::VERSION.into(),
        artefacts: C::ARTEFACTS.iter().map(artefact).collect(),
        events: events.versions().clone(),
        commands: commands.versions().clone(),
        lobby: LobbyCommands {
            create: C::CREATE_COMMANDS.iter().map(|&kind| kind.into()).collect(),
            join: C::JOIN_COMMANDS.iter().map(|&kind| kind.into()).collect(),
        },
        visibility: Refusal::catch_panic(|| Ok(C::View::visibility()))?,
        snapshot: SnapshotFormat::new(C::SCHEMA_VERSION, layout.lines().to_vec()),
        fixtures: C::FIXTURES
            .iter()
            .map(|&history| Fixture::Embedded(history.into()))
            .collect(),
        script: None,
    };
    Cartridge::new(RustAdapter::<C> {
        manifest,
        folding: Arc::new(Folding {
            upcasters: events,
            has_skipped_field: layout.has_skipped_field(),
        }),
        commands,
        command_fields: OnceLock::new(),
        rules: PhantomData,
    })
}

/// The upcasters of `C`'s events. Fails, in words, if they leave a gap.
pub fn event_chains<C: Fold>() -> Result<Chains, String> {
    let live =
        variant::names::<C::Event>().ok_or("its events must be an enum with no serde tag")?;
    let mut upcasters = Upcasters::default();
    C::upcasters(&mut upcasters);
    upcasters.into_chains(live)
}

fn command_chains<C: Rules>() -> Result<Chains, String> {
    let live =
        variant::names::<C::Command>().ok_or("its commands must be an enum with no serde tag")?;
    let mut upcasters = CommandUpcasters::default();
    C::command_upcasters(&mut upcasters);
    upcasters.into_chains(live)
}

/// What a snapshot holds. Only its shape is used.
#[derive(Shape)]
#[expect(dead_code, reason = "described, never built")]
struct SnapshotContents<C> {
    engine: Engine,
    state: C,
}

struct RustAdapter<C> {
    manifest: Manifest,
    folding: Arc<Folding>,
    commands: Chains,
    /// The name of every field of a command, at any depth. Only a refusal needs them.
    command_fields: OnceLock<BTreeSet<String>>,
    rules: PhantomData<C>,
}

impl<C: Rules> RustAdapter<C> {
    fn is_command_field(&self, name: &str) -> bool {
        let fields = self.command_fields.get_or_init(|| {
            let mut fields = BTreeSet::new();
            collect_fields(schemars::schema_for!(C::Command).as_value(), &mut fields);
            fields
        });
        fields.contains(name)
    }
}

fn collect_fields(schema: &Value, fields: &mut BTreeSet<String>) {
    if let Some(properties) = schema["properties"].as_object() {
        fields.extend(properties.keys().cloned());
    }
    match schema {
        Value::Object(members) => members
            .values()
            .for_each(|part| collect_fields(part, fields)),
        Value::Array(items) => items.iter().for_each(|part| collect_fields(part, fields)),
        _ => {}
    }
}

impl<C: Rules> Adapter for RustAdapter<C> {
    fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    fn schemas(&self) -> Schemas {
        // A view is only ever written, and a personal value looks different on its way out.
        let for_output = SchemaSettings::default().for_serialize().into_generator();
        Schemas {
            events: schemars::schema_for!(C::Event),
            commands: schemars::schema_for!(C::Command),
            views: C::View::schema(for_output),
        }
    }

    fn new_game(&self) -> Box<dyn Game> {
        Box::new(RustGame::new(C::default(), self.folding.clone()))
    }

    fn restore_game(&self, snapshot: &[u8]) -> Result<Box<dyn Game>, Refusal> {
        let state = C::unarchive(snapshot).map_err(Refusal::invalid)?;
        Ok(Box::new(RustGame::new(state, self.folding.clone())))
    }

    fn upcast_event(&self, event: Event) -> Result<Vec<NewEvent>, Refusal> {
        self.folding.upcasters.upcast_all(event)
    }

    fn upcast_command(&self, command: Event) -> Result<NewEvent, Refusal> {
        // An upcaster reads the old command as it likes, so nothing says whether that is personal.
        let mut upcast = withholding_any_panic(|| self.commands.upcast_all(command))?;
        Ok(upcast
            .pop()
            .expect("a command's upcaster gives one command"))
    }

    fn normalise_command(&self, kind: &str, fields: &str) -> Result<String, Refusal> {
        let redacted = redacting(|| {
            let is_field = |name: &str| self.is_command_field(name);
            let command: C::Command = variant::decode_naming_field(kind, fields, is_field)?;
            NewEvent::of(&command)
        })?;
        Ok(redacted.value.data)
    }

    fn describe_loss(&self, loss: Option<Loss>) -> String {
        C::describe_loss(loss).into()
    }
}
