//! Making a state with other contents in its containers. Cloning is the one way that every state
//! has to make another, so the contents are swapped on the way.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use roomlog_core::Paths;

use super::shared::Shared;

/// New contents, by the address of the container whose copy is to have them.
type Grafts = BTreeMap<usize, Box<dyn Any>>;

/// Copies the named field from the second value to the first.
pub(super) type FieldCopier = fn(&mut dyn Any, &dyn Any, &str);

thread_local! {
    static GRAFTS: RefCell<Grafts> = RefCell::default();
}

/// The copier of each type that has been read field by field. They are kept here because a container
/// is generic, and cannot ask whether its type is `Readable`.
static COPIERS: Mutex<BTreeMap<TypeId, FieldCopier>> = Mutex::new(BTreeMap::new());

pub(super) fn clone_with<C: Clone>(state: &C, grafts: Grafts) -> C {
    /// No graft may outlast a `Clone` that panics.
    struct Grafting;

    impl Drop for Grafting {
        fn drop(&mut self) {
            GRAFTS.take();
        }
    }

    GRAFTS.set(grafts);
    let _grafting = Grafting;
    state.clone()
}

/// The contents for a copy of the container at this address.
pub(super) fn contents_for_copy<T: Clone + 'static>(address: usize, own: &T) -> T {
    let graft = GRAFTS.with_borrow_mut(|grafts| grafts.remove(&address));
    match graft.and_then(|graft| graft.downcast().ok()) {
        Some(graft) => *graft,
        None => own.clone(),
    }
}

pub(super) fn register_copier<T: 'static>(copier: FieldCopier) {
    copiers().entry(TypeId::of::<T>()).or_insert(copier);
}

/// `ours`, with the values of `theirs` in the fields that were read.
pub(super) fn blend<T: Clone + 'static>(
    ours: &Shared<T>,
    theirs: &Shared<T>,
    reads: &Paths,
) -> Shared<T> {
    if reads.is_empty() {
        return ours.clone();
    }
    let copier = copiers().get(&TypeId::of::<T>()).copied();
    let copy_field = match copier {
        Some(copy_field) if !reads.is_whole() => copy_field,
        _ => return theirs.clone(),
    };

    let mut blend = ours.clone();
    for (field, _) in reads.iter() {
        copy_field(blend.get_mut(), theirs.get(), field);
    }
    blend
}

fn copiers() -> MutexGuard<'static, BTreeMap<TypeId, FieldCopier>> {
    COPIERS.lock().unwrap_or_else(PoisonError::into_inner)
}
