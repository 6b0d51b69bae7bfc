//! A script's declaration, checked, which all of its rooms share.

use std::collections::{BTreeMap, BTreeSet};

use roomlog_core::fields::pointer_step;
use roomlog_core::{Refusal, RulesVersion, Structs};
use smol_str::SmolStr;

use crate::declaration::{Declaration, OrFunction};
use crate::messages::Types;
use crate::program::{Function, Program};
use crate::schema::Payload;
use crate::value::Value;

pub(crate) struct Rules {
    pub declared: Declaration,
    pub version: RulesVersion,
    pub events: Types,
    pub commands: Types,
    pub event_payloads: BTreeMap<SmolStr, Payload>,
    pub command_payloads: BTreeMap<SmolStr, Payload>,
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

        let event_schemas = declared.events.iter();
        let event_schemas = event_schemas.map(|(kind, OrFunction(rule))| (kind, &rule.schema));
        let command_schemas = declared.commands.iter();
        let command_schemas = command_schemas.map(|(kind, OrFunction(rule))| (kind, &rule.schema));

        let events = Types::new("event", declared.events.keys(), &declared.upcasters);
        let commands = Types::new(
            "command",
            declared.commands.keys(),
            &declared.command_upcasters,
        );
        let is_empty = |value: &Value| value.as_object().is_some_and(|object| object.len() == 0);
        let collections = initial.members().into_iter();
        let collections = collections.filter(|(_, value)| is_empty(value));

        let rules = Self {
            version: RulesVersion::of(&declared.version),
            events: events.map_err(|fault| program.unloadable("upcasters", fault))?,
            commands: commands.map_err(|fault| program.unloadable("commandUpcasters", fault))?,
            event_payloads: payloads(event_schemas, program)?,
            command_payloads: payloads(command_schemas, program)?,
            collections: collections.map(|(name, _)| name.clone()).collect(),
            declared,
        };
        rules.check_versions_can_be_told_apart(program)?;
        rules.check_personal_fields(program)?;
        Ok(rules)
    }

    /// A client need not name its command's version, which is then found by its fields.
    fn check_versions_can_be_told_apart(&self, program: &Program) -> Result<(), Refusal> {
        for kind in self.declared.command_upcasters.keys() {
            let payload = self.command_payloads.get(kind);
            if payload.is_some_and(|payload| !payload.lists_fields()) {
                let fault = format!(
                    "the command {kind} has an upcaster, so it needs a `schema` with `properties`"
                );
                return Err(program.unloadable("commandUpcasters", fault));
            }
        }
        Ok(())
    }

    /// A mistyped one would leave the text in the command's stored digest.
    fn check_personal_fields(&self, program: &Program) -> Result<(), Refusal> {
        for (kind, OrFunction(rule)) in &self.declared.commands {
            let payload = &self.command_payloads[kind];
            if let Some(field) = rule
                .personal
                .iter()
                .find(|field| payload.lacks_field(field))
            {
                let fault = format!("the schema of {kind} lacks its personal field {field}");
                return Err(program.unloadable(kind, fault));
            }
        }
        Ok(())
    }

    pub fn apply(&self, kind: &str) -> Function {
        self.declared.events[kind].0.apply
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
    let members = value.as_object().map(|object| object.members());
    for (name, member) in members.into_iter().flatten() {
        structs.add(pattern);
        add_structs(member, &format!("{pattern}{}", pointer_step(name)), structs);
    }
}

fn payloads<'a>(
    schemas: impl Iterator<Item = (&'a SmolStr, &'a Option<serde_json::Value>)>,
    program: &Program,
) -> Result<BTreeMap<SmolStr, Payload>, Refusal> {
    let mut payloads = BTreeMap::new();
    for (kind, schema) in schemas {
        let faulty =
            |fault| program.unloadable(kind, format_args!("the schema of {kind}: {fault}"));
        payloads.insert(kind.clone(), Payload::new(schema.clone()).map_err(faulty)?);
    }
    Ok(payloads)
}
