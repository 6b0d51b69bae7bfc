//! The read models of the scripts that are being edited. They are stored under other names than
//! they are asked for by.

use std::collections::BTreeMap;
use std::sync::{RwLock, RwLockReadGuard, RwLockWriteGuard};

use roomlog_projections::Projections;

use crate::scripts::ScriptModel;

/// The read models of each script's last good edit, by its cartridge's name.
#[derive(Default)]
pub(super) struct WatchedModels(RwLock<BTreeMap<String, Edit>>);

struct Edit {
    projections: Projections,
    models: Vec<ScriptModel>,
}

impl WatchedModels {
    pub fn set(&self, cartridge: &str, projections: Projections, models: Vec<ScriptModel>) {
        let edit = Edit {
            projections,
            models,
        };
        self.write().insert(cartridge.into(), edit);
    }

    pub fn remove(&self, cartridge: &str) {
        self.write().remove(cartridge);
    }

    /// Finds one by the name that its script gives it.
    pub fn find(&self, name: &str) -> Option<(Projections, ScriptModel)> {
        self.read().values().find_map(|edit| {
            let model = edit.models.iter().find(|model| model.name == name)?;
            Some((edit.projections.clone(), model.clone()))
        })
    }

    /// Whether rows that are stored under this name are in use.
    pub fn has_stored(&self, name: &str) -> bool {
        let all = self.read();
        let mut models = all.values().flat_map(|edit| &edit.models);
        models.any(|model| model.definition.name() == name)
    }

    fn read(&self) -> RwLockReadGuard<'_, BTreeMap<String, Edit>> {
        self.0.read().expect("nothing panics with them locked")
    }

    fn write(&self) -> RwLockWriteGuard<'_, BTreeMap<String, Edit>> {
        self.0.write().expect("nothing panics with them locked")
    }
}
