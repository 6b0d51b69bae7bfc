//! A script as an [`Adapter`].

use std::sync::Arc;

use roomlog_core::cartridge::{Adapter, Game, Manifest, Schemas};
use roomlog_core::disclosure::Loss;
use roomlog_core::{Event, NewEvent, Refusal, variant};

use crate::game::ScriptGame;
use crate::interpreter::Budget;
use crate::messages::Upcasting;
use crate::program::Program;
use crate::rules::Rules;
use crate::schema::one_of;
use crate::value::{Style, Value};
use crate::view::Mark;

/// A script's rules, and what runs them.
pub(crate) struct LoadedScript {
    pub program: Program,
    pub rules: Arc<Rules>,
}

impl LoadedScript {
    pub fn event_upcasting(&self, budget: Budget) -> Upcasting<'_> {
        Upcasting {
            program: &self.program,
            types: &self.rules.events,
            budget,
            is_sensitive: false,
        }
    }
}

pub(crate) struct ScriptAdapter {
    pub manifest: Manifest,
    pub script: Arc<LoadedScript>,
}

impl Adapter for ScriptAdapter {
    fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    fn schemas(&self) -> Schemas {
        let rules = &self.script.rules;
        let by_marks = || rules.declared.visible.as_ref().map(Mark::schema);
        let views = rules.declared.view_schema.clone().or_else(by_marks);
        Schemas {
            events: one_of(&rules.event_schemas),
            commands: one_of(&rules.command_schemas),
            views: views.unwrap_or_default(),
        }
    }

    fn new_game(&self) -> Box<dyn Game> {
        let initial = self.script.rules.declared.initial.clone();
        Box::new(ScriptGame::new(&self.script, initial))
    }

    fn restore_game(&self, snapshot: &[u8]) -> Result<Box<dyn Game>, Refusal> {
        let state = Value::from_snapshot(snapshot)?;
        Ok(Box::new(ScriptGame::new(&self.script, state)))
    }

    fn upcast_event(&self, event: Event) -> Result<Vec<NewEvent>, Refusal> {
        let upcasting = self.script.event_upcasting(Budget::REPLAY);
        self.script
            .program
            .run_stored(|runner| upcasting.run(runner, event))
    }

    fn upcast_command(&self, command: Event) -> Result<NewEvent, Refusal> {
        let LoadedScript { program, rules } = &*self.script;
        let upcasting = Upcasting {
            program,
            types: &rules.commands,
            budget: Budget::USUAL,
            // It is not known yet which command this will be.
            is_sensitive: rules.has_personal_fields(),
        };
        let upcast = program.run(|runner| upcasting.run(runner, command))?;
        let Ok([command]) = <[NewEvent; 1]>::try_from(upcast) else {
            return Err(Refusal::invalid(
                "a command's upcaster must give one command",
            ));
        };
        Ok(command)
    }

    fn normalise_command(&self, kind: &str, fields: &str) -> Result<String, Refusal> {
        let rules = &self.script.rules;
        let mut command = Value::parse(fields).map_err(|error| variant::misfit(kind, &error))?;
        rules.command_schemas[kind].check(kind, fields)?;

        if let Value::Object(fields) = &mut command {
            for name in &rules.command(kind).personal {
                if let Some(text) = Arc::make_mut(fields).get_mut(name) {
                    *text = Value::Null;
                }
            }
        }
        let sorted = Style {
            is_sorted: true,
            ..Style::default()
        };
        Ok(command.to_raw(sorted).get().into())
    }

    fn describe_loss(&self, _: Option<Loss>) -> String {
        unreachable!("a script has no fog of war")
    }

    fn cross_checked(&self) -> Option<Box<dyn Adapter>> {
        let script = LoadedScript {
            program: self.script.program.cross_checked(),
            rules: self.script.rules.clone(),
        };
        Some(Box::new(Self {
            manifest: self.manifest.clone(),
            script: Arc::new(script),
        }))
    }

    fn impurity(&self) -> Option<String> {
        self.script.program.cross_check()?.impurity()
    }

    fn fault_taken_for_no(&self) -> Option<String> {
        let check = self.script.program.cross_check()?;
        check.fault_taken_for_no.get().cloned()
    }
}
