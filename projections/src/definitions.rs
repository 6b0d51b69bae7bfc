//! The projections and subscriptions that a binary has.

use std::sync::Arc;

use roomlog_core::text::excerpt;
use roomlog_core::{Code, Error, Refusal, Result};

use crate::definition::Definition;

/// Sorted by name. Cheap to clone.
#[derive(Clone, Debug)]
pub(crate) struct Definitions(Arc<[Definition]>);

impl Definitions {
    pub fn new(definitions: impl IntoIterator<Item = Definition>) -> Result<Self, Refusal> {
        let mut definitions: Vec<_> = definitions.into_iter().collect();
        for source in Self::sources_of(&definitions) {
            let is_it =
                |other: &Definition| other.name == source.name && other.version == source.version;
            if !definitions.iter().any(is_it) {
                definitions.push(source);
            }
        }
        definitions.sort_by_key(|definition| definition.name);

        for pair in definitions.windows(2) {
            if pair[0].name == pair[1].name {
                return Err(Refusal::new(
                    Code::InvalidProjection,
                    format_args!("two projections are named {}", pair[0].name),
                ));
            }
        }
        Ok(Self(definitions.into()))
    }

    /// Archiving keeps the rows of these, so each is kept up even if it was not added.
    fn sources_of(definitions: &[Definition]) -> Vec<Definition> {
        let across = definitions.iter().filter_map(|one| one.across.as_ref());
        across.map(|across| across.source.clone()).collect()
    }

    pub fn iter(&self) -> std::slice::Iter<'_, Definition> {
        self.0.iter()
    }

    pub fn has(&self, name: &str, version: u32) -> bool {
        self.iter()
            .any(|definition| definition.name == name && definition.version == version)
    }

    pub fn get(&self, name: &str) -> Result<&Definition> {
        if let Some(definition) = self.iter().find(|definition| definition.name == name) {
            return Ok(definition);
        }

        let known: Vec<_> = self.iter().map(|definition| definition.name).collect();
        Err(Error::NotFound(format!(
            "there is no projection named {}: this binary has {}",
            excerpt(name),
            known.join(", ")
        )))
    }

    /// Like [`get`](Self::get), but never a subscription, which nothing may start again.
    pub fn read_model(&self, name: &str) -> Result<&Definition> {
        let definition = self.get(name)?;
        if definition.is_subscription() {
            return Err(Error::invalid(format_args!(
                "{name} is a subscription, and has no rows"
            )));
        }
        Ok(definition)
    }

    /// The one with this name, and those across rooms that are made of it.
    pub fn only(&self, name: &str) -> Result<Self> {
        self.get(name)?;
        Ok(self.filter(|one| one.name == name || one.source().name == name))
    }

    /// Like [`only`](Self::only), but never a subscription.
    pub fn with_dependants(&self, name: &str) -> Result<Self> {
        self.read_model(name)?;
        self.only(name)
    }

    pub fn filter(&self, is_wanted: impl Fn(&Definition) -> bool) -> Self {
        Self(self.iter().filter(|one| is_wanted(one)).cloned().collect())
    }

    /// The projections together, if there are any, and then each subscription alone.
    pub fn lanes(&self) -> Vec<Self> {
        let (subscriptions, projections): (Vec<_>, Vec<_>) =
            self.iter().cloned().partition(Definition::is_subscription);

        let mut lanes = Vec::new();
        if !projections.is_empty() {
            lanes.push(Self(projections.into()));
        }
        for subscription in subscriptions {
            lanes.push(Self([subscription].into()));
        }
        lanes
    }
}
