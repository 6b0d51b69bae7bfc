//! Finding mistyped names when a script loads.

use roomlog_core::Refusal;
use smol_str::SmolStr;

use crate::declaration::Upcasters;
use crate::function::Function;
use crate::interpreter::{Argument, no_answer};
use crate::messages::one_or_many;
use crate::program::Program;

/// Of 1. Names that are less alike than this are not taken for each other.
const LEAST_LIKENESS: f64 = 0.6;

/// The known name that `written` is most likely a slip for, if any.
pub(crate) fn nearest<'a>(
    written: &str,
    known: impl IntoIterator<Item = &'a SmolStr>,
) -> Option<&'a SmolStr> {
    let written = written.to_lowercase();
    let likeness =
        |name: &SmolStr| strsim::normalized_damerau_levenshtein(&written, &name.to_lowercase());
    let best = known
        .into_iter()
        .max_by(|one, other| likeness(one).total_cmp(&likeness(other)));
    best.filter(|name| likeness(name) >= LEAST_LIKENESS)
}

/// An upcaster may be for a type that has been renamed or removed, so an unknown name proves
/// nothing. But its last function must then give another type, and a mistyped one's does not.
pub(crate) fn check_upcasters(
    noun: &str,
    upcasters: &Upcasters,
    live: &[&SmolStr],
    program: &Program,
) -> Result<(), Refusal> {
    for (kind, functions) in upcasters {
        if !live.contains(&kind)
            && let Some(meant) = nearest(kind, live.iter().copied())
            && let Some(last) = functions.last()
            && seems_to_keep_its_type(*last, kind, program)
        {
            let fault = format!(
                "there is an upcaster of {kind}, but no such {noun}: did you mean {meant}? \
                 If {kind} was renamed, return its new `type`"
            );
            return Err(program.unloadable_at(last.line, fault));
        }
    }
    Ok(())
}

/// Tries an upcaster on no fields. One that fails on that gets the benefit of the doubt.
fn seems_to_keep_its_type(upcaster: Function, kind: &str, program: &Program) -> bool {
    let site = upcaster.named("an upcaster of", kind);
    let call = site.with(vec![Argument::Json("{}")]);
    let Ok(outcome) = program.runner().call(site, call, &mut no_answer) else {
        return false;
    };
    let parts = one_or_many(&outcome.value);
    parts.iter().any(|part| part.get("type").is_none())
}
