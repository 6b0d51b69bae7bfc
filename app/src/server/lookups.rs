//! Questions that a player may ask of the read models, which they cannot query themselves.

use std::fmt;
use std::sync::Arc;

use axum::http::Uri;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use roomlog_core::{Caller, Error, Refusal};
use roomlog_projections::Projections;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::extract::{only_parameters_of, parameters};

type PendingJson = BoxFuture<'static, Result<String, Error>>;

/// A game's function, with its types of query and answer erased.
type Handler = dyn Fn(Projections, Caller, &Uri) -> Result<PendingJson, Refusal> + Send + Sync;

#[derive(Clone)]
pub(crate) struct Lookup {
    pub name: &'static str,
    /// Whether anyone who is signed in may ask it, from outside any room.
    pub is_public: bool,
    handler: Arc<Handler>,
}

impl Lookup {
    pub fn new<Q, A, F>(name: &'static str, answer: fn(Projections, Caller, Q) -> F) -> Self
    where
        Q: DeserializeOwned + JsonSchema + 'static,
        A: Serialize,
        F: Future<Output = Result<A, Error>> + Send + 'static,
    {
        let handler = move |read_models, caller, uri: &Uri| {
            only_parameters_of::<Q>(uri)?;
            let query = parameters(uri)?;

            let answering = answer(read_models, caller, query);
            let json = answering.map(|answered| {
                let answer = answered?;
                serde_json::to_string(&answer).map_err(Error::invalid)
            });
            Ok(json.boxed())
        };
        Self {
            name,
            is_public: false,
            handler: Arc::new(handler),
        }
    }

    /// Gives the answer as JSON.
    pub(super) async fn run(
        &self,
        read_models: Projections,
        caller: Caller,
        uri: &Uri,
    ) -> Result<String, Error> {
        let answering = (self.handler)(read_models, caller, uri)?;
        answering.await
    }
}

impl fmt::Debug for Lookup {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name)
    }
}
