//! What copies of a container have in common.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use roomlog_core::Paths;
use serde::Serialize;

use crate::json;

/// What a watched container can hold. Every type with `#[roomlog::state]` is one.
pub(crate) trait Watchable: Clone + Serialize + Send + Sync + 'static {}

impl<T: Clone + Serialize + Send + Sync + 'static> Watchable for T {}

/// A value that is copied only when one of those who share it changes it.
pub(crate) struct Shared<T>(Arc<T>);

impl<T> Shared<T> {
    pub fn new(value: T) -> Self {
        Self(Arc::new(value))
    }

    pub fn get(&self) -> &T {
        &self.0
    }

    /// Shared values are equal. Others may be equal too.
    pub fn is_shared_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl<T: Clone> Shared<T> {
    pub fn get_mut(&mut self) -> &mut T {
        Arc::make_mut(&mut self.0)
    }

    pub fn into_inner(self) -> T {
        Arc::unwrap_or_clone(self.0)
    }
}

impl<T: Serialize> Shared<T> {
    /// Whether their JSON is the same in these places. A value that has no JSON counts as different.
    pub fn is_same_in(&self, other: &Self, paths: &Paths) -> bool {
        if self.is_shared_with(other) || paths.is_empty() {
            return true;
        }
        match (json::write(self.get()), json::write(other.get())) {
            (Ok(one), Ok(other)) => paths.are_same_in(&one, &other),
            _ => false,
        }
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// A number that a container passes on to its copies. A decision may read from a copy of the state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ancestry(u64);

impl Default for Ancestry {
    fn default() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// Which container something was read from. A container does not know its own path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Source {
    /// Tells apart two containers of one state that are copies of each other.
    pub address: usize,
    pub ancestry: Ancestry,
}

impl Source {
    pub fn of<C>(container: &C, ancestry: Ancestry) -> Self {
        Self {
            address: std::ptr::from_ref(container).addr(),
            ancestry,
        }
    }
}

/// A container's contents, whatever their type. `other` is the same field of another state.
pub(crate) trait Contents: Any {
    fn is_collection(&self) -> bool;

    /// The entities, or for a single value the whole, that may differ.
    fn changes(&self, other: &dyn Contents) -> Paths;

    fn differs(&self, other: &dyn Contents, paths: &Paths) -> bool;

    /// These contents with the other's values in the places that were read, in the form that the
    /// container holds.
    fn with_values_of(&self, other: &dyn Contents, reads: Option<&Paths>) -> Box<dyn Any>;
}

impl dyn Contents {
    pub fn as_type<T: Any>(&self) -> Option<&T> {
        (self as &dyn Any).downcast_ref()
    }
}
