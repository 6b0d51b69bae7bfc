use std::sync::Arc;

use roomlog_core::Code;
use roomlog_core::text::excerpt;
use roomlog_core::{Error, Refusal, Result};
use roomlog_event_store::Store;

use tokio::sync::watch;

use crate::confined::PersonalRows;
use crate::{Definition, Status};

/// A store's read models, as this binary defines them. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Projections {
    pub(crate) store: Store,
    pub(crate) definitions: Arc<[Definition]>,
    /// For each partition: changes when a worker of this process has committed rows.
    pub(crate) committed: Arc<[watch::Sender<()>]>,
    pub(crate) confined_to: Option<Arc<str>>,
    /// Kept only [for a request](Self::for_request).
    pub(crate) personal_rows: Option<Arc<PersonalRows>>,
}

impl Projections {
    /// Fails if two definitions share a name.
    pub fn new(
        store: &Store,
        definitions: impl IntoIterator<Item = Definition>,
    ) -> Result<Self, Refusal> {
        let mut definitions: Vec<_> = definitions.into_iter().collect();
        definitions.sort_by_key(|definition| definition.name);
        if let Some(twins) = definitions
            .windows(2)
            .find(|pair| pair[0].name == pair[1].name)
        {
            return Err(Refusal::new(
                Code::InvalidProjection,
                format_args!("two projections are named {}", twins[0].name),
            ));
        }
        let committed = (0..store.partitions())
            .map(|_| watch::Sender::new(()))
            .collect();
        Ok(Self {
            store: store.clone(),
            definitions: definitions.into(),
            committed,
            confined_to: None,
            personal_rows: None,
        })
    }

    /// The same, with only this projection or subscription.
    pub fn only(&self, name: &str) -> Result<Self> {
        Ok(Self {
            definitions: [self.definition(name)?.clone()].into(),
            ..self.clone()
        })
    }

    /// What to run a worker each for: the projections together, and each subscription alone, since one may be slow.
    pub fn lanes(&self) -> Vec<Self> {
        let (subscriptions, projections): (Vec<_>, _) = self
            .definitions
            .iter()
            .cloned()
            .partition(|it| it.consumer().is_some());
        let lanes = [projections]
            .into_iter()
            .filter(|all| !all.is_empty())
            .chain(subscriptions.into_iter().map(|one| vec![one]));
        lanes
            .map(|definitions| Self {
                definitions: definitions.into(),
                ..self.clone()
            })
            .collect()
    }

    /// Whether a status is of a version that this binary has.
    pub fn has(&self, status: &Status) -> bool {
        self.definitions.iter().any(|definition| {
            definition.name == status.name && definition.version == status.version
        })
    }

    /// Like [`definition`](Self::definition), but never a subscription's, which nothing may start again.
    pub(crate) fn read_model(&self, name: &str) -> Result<&Definition> {
        let definition =
            Some(self.definition(name)?).filter(|definition| definition.consumer().is_none());
        definition.ok_or_else(|| {
            Error::invalid(format_args!("{name} is a subscription, and has no rows"))
        })
    }

    pub(crate) fn definition(&self, name: &str) -> Result<&Definition> {
        self.definitions
            .iter()
            .find(|definition| definition.name == name)
            .ok_or_else(|| {
                let known = self
                    .definitions
                    .iter()
                    .map(|definition| definition.name)
                    .collect::<Vec<_>>()
                    .join(", ");
                Error::NotFound(format!(
                    "there is no projection named {}: this binary has {known}",
                    excerpt(name)
                ))
            })
    }
}
