use std::sync::Arc;

use roomlog_event_store::text::excerpt;
use roomlog_event_store::{Error, Refusal, Result, Store};

use crate::Definition;

/// A store's read models, as this binary defines them. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Projections {
    pub(crate) store: Store,
    pub(crate) definitions: Arc<[Definition]>,
}

impl Projections {
    /// Fails if two definitions share a name.
    pub fn new(store: &Store, definitions: impl IntoIterator<Item = Definition>) -> Result<Self, Refusal> {
        let mut definitions: Vec<_> = definitions.into_iter().collect();
        definitions.sort_by_key(|definition| definition.name);
        if let Some(twins) = definitions.windows(2).find(|pair| pair[0].name == pair[1].name) {
            return Err(Refusal::new("InvalidProjection", format_args!("two projections are named {}", twins[0].name)));
        }
        Ok(Self { store: store.clone(), definitions: definitions.into() })
    }

    pub(crate) fn definition(&self, name: &str) -> Result<&Definition> {
        self.definitions.iter().find(|definition| definition.name == name).ok_or_else(|| {
            let known = self.definitions.iter().map(|definition| definition.name).collect::<Vec<_>>().join(", ");
            Error::NotFound(format!("there is no projection named {}: this binary has {known}", excerpt(name)))
        })
    }
}
