//! A script's default export, as it is written.

use std::path::PathBuf;

use indexmap::IndexMap;
use roomlog_core::Refusal;
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};
use serde_json::Value as Json;
use serde_path_to_error::Segment;
use smol_str::SmolStr;

use crate::function::Function;
use crate::program::Program;
use crate::read_model::DeclaredModel;
use crate::value::Value;
use crate::view::Mark;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[serde(expecting = "`export default` and an object")]
pub(crate) struct Declaration {
    pub name: SmolStr,
    #[serde(default = "first_version")]
    pub version: SmolStr,
    pub schema_version: u32,
    pub initial: Value,
    pub events: IndexMap<SmolStr, OrFunction<EventRule>>,
    #[serde(default)]
    pub commands: IndexMap<SmolStr, OrFunction<CommandRule>>,
    #[serde(default)]
    pub upcasters: Upcasters,
    #[serde(default)]
    pub command_upcasters: Upcasters,
    pub view: Option<Function>,
    pub visible: Option<Mark>,
    pub view_schema: Option<schemars::Schema>,
    #[serde(default)]
    pub lobby: Lobby,
    pub admit: Option<Function>,
    pub on_presence: Option<Function>,
    pub carry_over: Option<Function>,
    pub review: Option<Function>,
    pub document: Option<Function>,
    pub opens_at: Option<Function>,
    pub migrate: Option<Function>,
    #[serde(default)]
    pub read_models: IndexMap<SmolStr, DeclaredModel>,
    #[serde(default)]
    pub fixtures: Vec<PathBuf>,
}

/// For each type, the functions that read its versions from 1 on.
pub(crate) type Upcasters = IndexMap<SmolStr, Vec<Function>>;

fn first_version() -> SmolStr {
    "1.0.0".into()
}

#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a function, or an object with `apply`"
)]
pub(crate) struct EventRule {
    pub apply: Function,
    pub schema: Option<Json>,
}

#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a function, or an object with `decide`"
)]
pub(crate) struct CommandRule {
    pub decide: Function,
    pub schema: Option<Json>,
    /// Its fields that hold personal text.
    #[serde(default)]
    pub personal: Vec<SmolStr>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an object")]
pub(crate) struct Lobby {
    pub create: Vec<SmolStr>,
    pub join: Vec<SmolStr>,
    pub listing: Option<Function>,
}

impl From<Function> for EventRule {
    fn from(apply: Function) -> Self {
        Self {
            apply,
            schema: None,
        }
    }
}

impl From<Function> for CommandRule {
    fn from(decide: Function) -> Self {
        Self {
            decide,
            schema: None,
            personal: Vec::new(),
        }
    }
}

/// An object, or just the function in it.
pub(crate) struct OrFunction<T>(pub T);

impl<'de, T: From<Function> + DeserializeOwned> Deserialize<'de> for OrFunction<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let written = Json::deserialize(deserializer)?;
        match Function::deserialize(&written) {
            Ok(function) => Ok(Self(function.into())),
            Err(_) => T::deserialize(written).map(Self).map_err(D::Error::custom),
        }
    }
}

/// Reads a module's default export. A misfit names its place, and the line where that seems to be.
pub(crate) fn read<T: DeserializeOwned>(program: &Program, export: &Value) -> Result<T, Refusal> {
    let json = export.to_json();
    let mut deserializer = serde_json::Deserializer::from_str(&json);
    serde_path_to_error::deserialize(&mut deserializer).map_err(|misfit| {
        let mut keys = misfit.path().iter().filter_map(|segment| match segment {
            Segment::Map { key } => Some(key.as_str()),
            _ => None,
        });
        let cause = misfit.inner().to_string();
        let (cause, _place) = cause.rsplit_once(" at line ").unwrap_or((&cause, ""));

        match keys.next_back() {
            Some(key) => program.unloadable(key, format_args!("{}: {cause}", misfit.path())),
            None => program.unloadable("", cause),
        }
    })
}
