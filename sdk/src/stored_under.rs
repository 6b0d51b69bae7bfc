//! Telling `apply` which version of the rules its event was stored under.

use std::cell::Cell;

use roomlog_core::RulesVersion;

thread_local! {
    /// None unless the engine is folding.
    static STORED_UNDER: Cell<Option<RulesVersion>> = const { Cell::new(None) };
}

/// Runs `fold` with [`current`] giving this version. `fold` must catch its own panics, or the
/// version would outlast it.
pub(crate) fn folding_under<T>(version: RulesVersion, fold: impl FnOnce() -> T) -> T {
    let outer = STORED_UNDER.replace(Some(version));
    let folded = fold();
    STORED_UNDER.set(outer);
    folded
}

pub(crate) fn current() -> Option<RulesVersion> {
    STORED_UNDER.get()
}
