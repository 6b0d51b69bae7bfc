//! Whom the mark `owner` stands for.

use std::collections::BTreeSet;

use roomlog_core::disclosure::Viewer;
use smol_str::SmolStr;

use super::output::Output;
use crate::watched::Watched;

/// A bare `owner` is the actor whose id is the entity's name, or the item's key.
#[doc(hidden)]
pub fn owns_key(viewer: &Viewer, out: &Output) -> bool {
    // Further in, the same type may also be used where there is a key.
    assert!(
        viewer.key().is_some() || !out.is_in_field_of_state(),
        "`owner` has no name or key to go by in a field of the state: \
         write `each, owner` on a collection with keys, or `owner = FIELD`"
    );
    viewer.key().is_some_and(|key| key == viewer.actor)
}

/// A field that `owner = FIELD` can name.
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "`owner` needs a field that holds actors' ids, and `{Self}` does not",
    note = "it takes a `String`, or an `Option`, `Vec` or `BTreeSet` of them"
)]
pub trait Owners {
    fn include(&self, actor: &str) -> bool;
}

impl Owners for String {
    fn include(&self, actor: &str) -> bool {
        self == actor
    }
}

impl Owners for SmolStr {
    fn include(&self, actor: &str) -> bool {
        self == actor
    }
}

impl<T: Owners> Owners for Watched<T> {
    fn include(&self, actor: &str) -> bool {
        self.get().include(actor)
    }
}

macro_rules! any_item {
    ($($collection:ty),*) => {$(
        impl<T: Owners> Owners for $collection {
            fn include(&self, actor: &str) -> bool {
                self.iter().any(|owner| owner.include(actor))
            }
        }
    )*};
}

any_item!(Option<T>, Vec<T>, BTreeSet<T>);
