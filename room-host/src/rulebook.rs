//! [`Rules`] with their types erased, so that the room's machine is compiled once.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use roomlog_event_store::{
    Cartridge, Commit, Origin, PersonalText, Refusal, RequestDigest, RoomState, Texts, Time,
    commitments, redacting, variant, withholding_panics,
};
use schemars::Schema;
use serde::Serialize;
use serde_json::value::RawValue;
use smol_str::SmolStr;

use crate::disclosure::{Loss, Sight};
use crate::rules::Given;
use crate::{Context, Rules, Viewer, wire};

/// Events that are decided and not yet folded.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    events: Vec<(SmolStr, String)>,
    texts: Vec<PersonalText>,
    /// Set for an effect batch.
    pub(crate) delay: Option<Duration>,
}

impl Batch {
    /// These events, to be applied at once.
    pub fn of(events: &[impl Serialize]) -> Result<Self, Refusal> {
        Ok(Self {
            events: events
                .iter()
                .map(variant::encode)
                .collect::<Result<_, _>>()?,
            ..Self::default()
        })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.events.is_empty()
    }

    pub(crate) fn digest(&self, actor: &str) -> RequestDigest {
        RequestDigest::of(
            actor,
            &self
                .events
                .iter()
                .map(|(kind, data)| format!("{kind}{data}"))
                .collect::<String>(),
        )
    }

    /// Folds the events into `state` and adds them to `commit`.
    pub(crate) fn stage(
        &self,
        commit: &mut Commit,
        state: &mut RoomState,
        origin: &Origin,
    ) -> Result<(), Refusal> {
        self.events.iter().try_for_each(|(kind, data)| {
            let version = state.cartridge().current_version(kind).unwrap_or(1);
            commit.raw_event(state, origin, kind, version, data.clone())?;
            let mut texts = commitments(data).filter_map(|commitment| {
                self.texts.iter().find(|text| text.commitment == commitment)
            });
            texts.try_for_each(|text| commit.attach(text.clone()))
        })
    }
}

/// One cartridge's rules, checked and ready to host.
#[derive(Clone, Debug)]
pub struct Rulebook {
    cartridge: Cartridge,
    commands: Arc<Schema>,
    views: fn() -> Schema,
    canonical: fn(&str) -> Result<Box<RawValue>, Refusal>,
    decide: fn(&RoomState, &str, Given) -> Result<Batch, Refusal>,
    sight: fn(&RoomState) -> Option<Sight>,
    pub(crate) describe_loss: fn(Option<Loss>) -> &'static str,
    opens_at: fn(&RoomState) -> Option<Time>,
    view: fn(&RoomState, &Viewer) -> serde_json::Result<Box<RawValue>>,
    migrate: fn(&RoomState, u32) -> Result<Batch, Refusal>,
}

impl Rulebook {
    /// Fails if a command has no form on the wire.
    pub fn of<C: Rules>() -> Result<Self, Refusal> {
        let faulty = |fault: String| {
            Refusal::new(
                "InvalidCartridge",
                format_args!("cartridge {}: {fault}", C::NAME),
            )
        };
        variant::names::<C::Command>()
            .ok_or_else(|| faulty("its commands must be an enum with no serde tag".into()))?;
        let commands = wire::schema(schemars::schema_for!(C::Command))
            .map_err(|fault| faulty(format!("the command {fault}")))?;
        Ok(Self {
            cartridge: Cartridge::of::<C>()?,
            commands: Arc::new(commands),
            views: || {
                schemars::SchemaGenerator::new(
                    schemars::generate::SchemaSettings::default().for_serialize(),
                )
                .into_root_schema_for::<C::View>()
            },
            canonical: |json| wire::encode(&wire::decode::<C::Command>(json)?),
            decide: decide::<C>,
            sight: |state| state.game::<C>().sight(),
            describe_loss: C::describe_loss,
            opens_at: |state| state.game::<C>().opens_at(),
            view: |state, viewer| serde_json::value::to_raw_value(&state.game::<C>().view(viewer)),
            migrate: |state, from_major| Batch::of(&state.game::<C>().migrate(from_major)),
        })
    }

    /// The cartridge.
    pub fn cartridge(&self) -> &Cartridge {
        &self.cartridge
    }

    /// The JSON Schema of its commands, as they are written on the wire.
    pub fn command_schema(&self) -> &Schema {
        &self.commands
    }

    /// The JSON Schema of its views.
    pub fn view_schema(&self) -> Schema {
        (self.views)()
    }

    /// The digest of a command, whatever the order and spacing of its fields.
    pub(crate) fn request(
        &self,
        actor: &str,
        command: &RawValue,
    ) -> Result<RequestDigest, Refusal> {
        Ok(RequestDigest::of(
            actor,
            redacting(|| (self.canonical)(command.get()))?.0.get(),
        ))
    }

    pub(crate) fn decide(
        &self,
        state: &RoomState,
        command: &str,
        given: Given,
    ) -> Result<Batch, Refusal> {
        withholding_panics(|| (self.decide)(state, command, given))
    }

    pub(crate) fn sight(&self, state: &RoomState) -> Result<Option<Sight>, Refusal> {
        Refusal::catch_panic(|| Ok((self.sight)(state)))
    }

    /// Refuses a command that comes before the room's start.
    pub(crate) fn check_open(&self, state: &RoomState, now: Time) -> Result<(), Refusal> {
        match Refusal::catch_panic(|| Ok((self.opens_at)(state)))? {
            Some(start) if now < start => Err(Refusal::new(
                "NotStarted",
                format_args!("play starts at {start}"),
            )),
            _ => Ok(()),
        }
    }

    pub(crate) fn view(
        &self,
        state: &RoomState,
        texts: &Texts,
        viewer: &Viewer,
    ) -> Result<Arc<RawValue>, Refusal> {
        let not_json =
            |error| Refusal::new("Panicked", format_args!("the view is not JSON: {error}"));
        Refusal::catch_panic(|| {
            (self.view)(state, viewer)
                .map(|view| texts.resolve_raw(view).into())
                .map_err(not_json)
        })
    }

    /// The events that bring up to date a state whose last event these rules' version `written_by` wrote.
    pub(crate) fn migration(
        &self,
        state: &RoomState,
        written_by: Option<&str>,
    ) -> Result<Batch, Refusal> {
        let major = |version: &str| version.split('.').next()?.parse::<u32>().ok();
        match written_by
            .and_then(major)
            .filter(|from| Some(*from) < major(self.cartridge.version()))
        {
            Some(from_major) => Refusal::catch_panic(|| (self.migrate)(state, from_major)),
            None => Ok(Batch::default()),
        }
    }
}

fn decide<C: Rules>(state: &RoomState, command: &str, given: Given) -> Result<Batch, Refusal> {
    let mut context = Context {
        given,
        timers: Vec::new(),
        texts: Vec::new(),
        delay: None,
        cartridge: PhantomData,
    };
    let events = state
        .game::<C>()
        .decide(wire::decode(command)?, &mut context)?;
    let events = [
        Batch::of(&events)?.events,
        Batch::of(&context.timers)?.events,
    ]
    .concat();
    Ok(Batch {
        events,
        texts: context.texts,
        delay: context.delay,
    })
}

/// The rules that a binary can host, by cartridge name.
#[derive(Clone, Debug, Default)]
pub struct Rulebooks(BTreeMap<&'static str, Rulebook>);

impl Rulebooks {
    /// Adds a cartridge's.
    pub fn with<C: Rules>(mut self) -> Result<Self, Refusal> {
        self.0.insert(C::NAME, Rulebook::of::<C>()?);
        Ok(self)
    }

    /// The rules of the cartridge with this name.
    pub fn get(&self, cartridge: &str) -> Result<&Rulebook, Refusal> {
        self.0.get(cartridge).ok_or_else(|| {
            let (wanted, known) = (
                roomlog_event_store::text::excerpt(cartridge),
                self.0.keys().copied().collect::<Vec<_>>(),
            );
            Refusal::new(
                "UnknownCartridge",
                format_args!(
                    "unknown cartridge {wanted}: this host has {}",
                    known.join(", ")
                ),
            )
        })
    }
}
