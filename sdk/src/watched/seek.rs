//! Finding entities by name alone, wherever in a state they are.

use std::cell::Cell;

use roomlog_core::Refusal;
use roomlog_core::cartridge::EntityValues;
use serde::Serialize;
use smol_str::SmolStr;

use crate::json;

thread_local! {
    // They are picked up while the state is serialised.
    static SOUGHT: Cell<Option<EntityValues>> = const { Cell::new(None) };
}

/// Writes down those of the sought entities that `find` has, if a [`seek`] is under way.
pub(super) fn offer<'a, T: Serialize + 'a>(find: impl Fn(&str) -> Option<&'a T>) {
    let Some(mut sought) = SOUGHT.take() else {
        return;
    };
    for (name, value) in &mut sought {
        if value.is_none()
            && let Some(entity) = find(name)
        {
            *value = json::write(entity).ok();
        }
    }
    SOUGHT.set(Some(sought));
}

/// Runs `serialise`, and returns those of the named entities that it passed before any failure.
pub(crate) fn seek(
    names: &[SmolStr],
    serialise: impl FnOnce() -> Result<(), Refusal>,
) -> EntityValues {
    let none_found = || names.iter().map(|name| (name.clone(), None)).collect();
    SOUGHT.set(Some(none_found()));
    let _ = Refusal::catch_panic(serialise);
    SOUGHT.take().unwrap_or_else(none_found)
}
