//! The read models of the scripts that are being edited. They are stored under other names than
//! they are asked for by.

use std::collections::BTreeMap;
use std::sync::{RwLock, RwLockReadGuard};

use roomlog_projections::Projections;

use crate::scripts::ScriptModel;

/// By cartridge, those of its last good edit.
#[derive(Default)]
pub(super) struct WatchedModels(RwLock<Models>);

type Models = BTreeMap<String, (Projections, Vec<ScriptModel>)>;

impl WatchedModels {
    pub fn set(&self, cartridge: &str, projections: Projections, models: Vec<ScriptModel>) {
        let mut all = self.0.write().expect("nothing panics with them locked");
        all.insert(cartridge.into(), (projections, models));
    }

    pub fn find(&self, name: &str) -> Option<(Projections, ScriptModel)> {
        self.read().values().find_map(|(projections, models)| {
            let model = models.iter().find(|model| model.name == name)?;
            Some((projections.clone(), model.clone()))
        })
    }

    /// Whether rows that are stored under this name are in use.
    pub fn has_stored(&self, name: &str) -> bool {
        let all = self.read();
        let mut models = all.values().flat_map(|(_, models)| models);
        models.any(|model| model.definition.name() == name)
    }

    fn read(&self) -> RwLockReadGuard<'_, Models> {
        self.0.read().expect("nothing panics with them locked")
    }
}
