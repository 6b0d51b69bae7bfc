//! A script's declaration, checked, which all of its rooms share.

use std::collections::{BTreeMap, BTreeSet};

use roomlog_core::fields::pointer_step;
use roomlog_core::{Refusal, RulesVersion, Structs};
use smol_str::SmolStr;

use crate::declaration::{CommandRule, Declaration, EventRule, OrFunction};
use crate::messages::MessageTypes;
use crate::program::Program;
use crate::schema::PayloadSchema;
use crate::spelling::check_upcasters;
use crate::value::{Object, Value};

pub(crate) struct Rules {
    pub declared: Declaration,
    pub version: RulesVersion,
    pub events: MessageTypes,
    pub commands: MessageTypes,
    pub event_schemas: BTreeMap<SmolStr, PayloadSchema>,
    pub command_schemas: BTreeMap<SmolStr, PayloadSchema>,
    /// The state's fields that start as empty objects. Their members are the room's entities.
    pub collections: BTreeSet<SmolStr>,
}

impl Rules {
    pub fn new(declared: Declaration, program: &Program) -> Result<Self, Refusal> {
        let Some(initial) = declared.initial.as_object() else {
            return Err(program.unloadable("initial", "`initial` must be an object"));
        };
        if declared.initial.to_json().contains("\"$function\":") {
            let fault = "JSON cannot hold a function, and `initial` is or has one";
            return Err(program.unloadable("initial", fault));
        }
        if declared.view.is_some() && declared.visible.is_some() {
            return Err(program.unloadable("visible", "give `view` or `visible`, not both"));
        }

        let events = MessageTypes::new("event", declared.events.keys(), &declared.upcasters)
            .map_err(|fault| program.unloadable("upcasters", fault))?;
        let command_upcasters = &declared.command_upcasters;
        let commands = MessageTypes::new("command", declared.commands.keys(), command_upcasters)
            .map_err(|fault| program.unloadable("commandUpcasters", fault))?;

        let mut event_schemas = BTreeMap::new();
        for (kind, OrFunction(rule)) in &declared.events {
            event_schemas.insert(kind.clone(), schema_of(kind, &rule.schema, program)?);
        }
        let mut command_schemas = BTreeMap::new();
        for (kind, OrFunction(rule)) in &declared.commands {
            command_schemas.insert(kind.clone(), schema_of(kind, &rule.schema, program)?);
        }

        let rules = Self {
            version: RulesVersion::of(&declared.version),
            events,
            commands,
            event_schemas,
            command_schemas,
            collections: collections_in(initial),
            declared,
        };
        rules.check_names(program)?;
        rules.check_versions_can_be_told_apart(program)?;
        rules.check_personal_fields(program)?;
        Ok(rules)
    }

    /// A mark or an upcaster under a mistyped name would never be used.
    fn check_names(&self, program: &Program) -> Result<(), Refusal> {
        let declared = &self.declared;
        if let Some(mark) = &declared.visible {
            mark.check_against(&declared.initial, program)?;
        }

        let events: Vec<_> = declared.events.keys().collect();
        check_upcasters("event", &declared.upcasters, &events, program)?;
        let commands: Vec<_> = declared.commands.keys().collect();
        check_upcasters("command", &declared.command_upcasters, &commands, program)
    }

    /// A client need not name its command's version, which is then found by its fields.
    fn check_versions_can_be_told_apart(&self, program: &Program) -> Result<(), Refusal> {
        for kind in self.declared.command_upcasters.keys() {
            let payload = self.command_schemas.get(kind);
            if payload.is_some_and(|payload| !payload.lists_fields()) {
                let fault = format!(
                    "the command {kind} has an upcaster, so it needs a `schema` with `properties`"
                );
                return Err(program.unloadable("commandUpcasters", fault));
            }
        }
        Ok(())
    }

    /// A mistyped name in `personal` would leave the text in the command's stored digest.
    fn check_personal_fields(&self, program: &Program) -> Result<(), Refusal> {
        for (kind, OrFunction(rule)) in &self.declared.commands {
            let payload = &self.command_schemas[kind];
            let mut personal = rule.personal.iter();
            if let Some(field) = personal.find(|field| payload.lacks_field(field)) {
                let fault = format!("the schema of {kind} lacks its personal field {field}");
                return Err(program.unloadable(kind, fault));
            }
        }
        Ok(())
    }

    /// The script must have this event.
    pub fn event(&self, kind: &str) -> &EventRule {
        &self.declared.events[kind].0
    }

    /// The script must have this command.
    pub fn command(&self, kind: &str) -> &CommandRule {
        &self.declared.commands[kind].0
    }

    /// Whether any command has a field that holds personal text.
    pub fn has_personal_fields(&self) -> bool {
        let mut commands = self.declared.commands.values();
        commands.any(|OrFunction(rule)| !rule.personal.is_empty())
    }

    /// The objects that are known to have fixed fields: those that start with some, and those whose
    /// fields are marked.
    pub fn structs(&self) -> Structs {
        let mut structs = Structs::default();
        structs.add("");
        add_structs(&self.declared.initial, "", &mut structs);
        if let Some(mark) = &self.declared.visible {
            mark.add_structs("", &mut structs);
        }
        structs
    }
}

fn add_structs(value: &Value, pattern: &str, structs: &mut Structs) {
    let Some(object) = value.as_object() else {
        return;
    };
    for (name, member) in object.members() {
        structs.add(pattern);
        add_structs(member, &format!("{pattern}{}", pointer_step(name)), structs);
    }
}

fn collections_in(initial: &Object) -> BTreeSet<SmolStr> {
    let mut collections = BTreeSet::new();
    for (name, value) in initial.members() {
        if value.as_object().is_some_and(|object| object.len() == 0) {
            collections.insert(name.clone());
        }
    }
    collections
}

fn schema_of(
    kind: &str,
    schema: &Option<serde_json::Value>,
    program: &Program,
) -> Result<PayloadSchema, Refusal> {
    let faulty = |fault| program.unloadable(kind, format_args!("the schema of {kind}: {fault}"));
    PayloadSchema::new(schema.clone()).map_err(faulty)
}
