//! Questions that a player may ask of the read models, which they cannot query themselves.

use std::fmt;
use std::sync::Arc;

use axum::http::Uri;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use roomlog_core::{Caller, Error, Refusal};
use roomlog_projections::{Projections, Query, RankQuery};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::extract::{only_parameters_of, parameters};
use crate::json_object::FlatRow;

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

    /// A script's public read model: a page of it, or with `rank`, that key's place in an index.
    pub fn of_read_model(name: &'static str) -> Self {
        let handler = move |read_models: Projections, _, uri: &Uri| {
            only_parameters_of::<PublicQuery>(uri)?;
            let query = parameters(uri)?;
            Ok(async move { public_answer(&read_models, name, query).await }.boxed())
        };
        Self {
            name,
            is_public: true,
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

/// Anyone may ask, so a page is short.
const MOST_PUBLIC_ROWS: usize = 100;

#[derive(Deserialize, JsonSchema)]
struct PublicQuery {
    key: Option<String>,
    index: Option<String>,
    within: Option<String>,
    descending: Option<bool>,
    limit: Option<usize>,
    after: Option<String>,
    rank: Option<String>,
}

async fn public_answer(
    read_models: &Projections,
    name: &str,
    asked: PublicQuery,
) -> Result<String, Error> {
    if let Some(key) = asked.rank {
        let Some(index) = asked.index else {
            return Err(Error::invalid("`rank` needs an `index`"));
        };
        let query = RankQuery {
            key,
            index,
            within: asked.within,
            descending: asked.descending,
        };
        let rank = read_models.rank(name, &query).await?;
        return Ok(json!({ "rank": rank }).to_string());
    }

    let limit = asked.limit.unwrap_or(MOST_PUBLIC_ROWS);
    if limit > MOST_PUBLIC_ROWS {
        return Err(Error::invalid(format_args!(
            "`limit` is at most {MOST_PUBLIC_ROWS}"
        )));
    }
    let query = Query {
        key: asked.key,
        index: asked.index,
        within: asked.within,
        descending: asked.descending,
        limit: Some(limit),
        after: asked.after,
        ..Query::default()
    };
    let found = read_models.query(name, &query).await?;
    let rows: Result<Vec<_>, _> = found.rows.into_iter().map(FlatRow::try_from).collect();
    let rows = rows.map_err(Error::invalid)?;
    Ok(json!({ "rows": rows, "next": found.next }).to_string())
}
