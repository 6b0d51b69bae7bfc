//! Whether the marks fit `initial`. One that does not would hide its field, and say nothing.

use roomlog_core::Refusal;
use smol_str::SmolStr;

use super::mark::{Audience, Mark, Shown};
use crate::program::Program;
use crate::spelling::nearest;
use crate::value::Value;

impl Mark {
    /// For the mark of the whole state. Only the state's own fields must be there from the start,
    /// since an object in one may gain members in play.
    pub fn check_against(&self, initial: &Value, program: &Program) -> Result<(), Refusal> {
        let Shown::Fields(marks) = &self.shown else {
            return Ok(());
        };
        for (name, mark) in marks {
            let fields = match &mark.shown {
                Shown::Computed(_, of) => of.as_slice(),
                _ => std::slice::from_ref(name),
            };
            if let Some(field) = fields.iter().find(|field| initial.get(field).is_none()) {
                return Err(program.unloadable(field, unknown_field(field, initial)));
            }
        }

        match self.array_with_owners("visible", initial) {
            Some(name) => {
                let fault = format!(
                    "{name} is an array, so its items have no key for \"owner\" to go by: \
                     make it an object with actors as its keys, or write a function as the audience"
                );
                Err(program.unloadable("visible", fault))
            }
            None => Ok(()),
        }
    }

    /// The name of an array, here or further in, whose items are marked for their owners.
    fn array_with_owners<'a>(&'a self, name: &'a str, value: &Value) -> Option<&'a str> {
        match &self.shown {
            Shown::Each(item) if value.as_array().is_some() && item.asks_for_owner() => Some(name),
            Shown::Fields(marks) => marks
                .iter()
                .find_map(|(name, mark)| mark.array_with_owners(name, value.get(name)?)),
            _ => None,
        }
    }

    /// A collection further in is left out, since its items may have keys of their own.
    fn asks_for_owner(&self) -> bool {
        if self.to.iter().any(|one| matches!(one, Audience::Owner)) {
            return true;
        }
        match &self.shown {
            Shown::Fields(marks) => marks.values().any(Self::asks_for_owner),
            _ => false,
        }
    }
}

fn unknown_field(field: &SmolStr, initial: &Value) -> String {
    let members = initial.as_object().map(|state| state.members());
    let known = members.into_iter().flatten().map(|(name, _)| name);
    let advice = match nearest(field, known) {
        Some(meant) => format!("did you mean {meant}?"),
        None => "add it there, as null if it has no value at first".into(),
    };
    format!("`visible` names the field {field}, which `initial` lacks: {advice}")
}
