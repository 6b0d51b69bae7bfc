//! `projections rank`: one row's place in an index.

use roomlog_projections::RankQuery;
use serde_json::json;

use crate::cli::context::{Context, OpenMode};
use crate::cli::examples::example;
use crate::cli::exit::Verdict;

#[derive(Debug, clap::Args)]
#[command(after_help = example("projections rank actors --key ann --index events --descending"))]
pub(in crate::cli) struct Rank {
    /// The read model's name
    name: String,
    /// The row's key
    #[arg(long)]
    key: String,
    /// Rank by this declared index
    #[arg(long, value_name = "FIELD")]
    index: String,
    /// For an index of two fields: the value of the first
    #[arg(long, value_name = "VALUE", allow_negative_numbers = true)]
    within: Option<String>,
    /// The highest has rank 1
    #[arg(long)]
    descending: bool,
}

impl Rank {
    pub async fn run(self, context: &Context) -> anyhow::Result<Verdict> {
        let query = RankQuery {
            key: self.key,
            index: self.index,
            within: self.within,
            descending: Some(self.descending),
        };
        let projections = context.projections(OpenMode::Read).await?;
        let rank = projections.rank(&self.name, &query).await?;

        let text = match rank {
            Some(rank) => rank.to_string(),
            None => "That index has no such row.".into(),
        };
        context.out.result(&json!({ "rank": rank }), text)?;
        Ok(rank.is_some().into())
    }
}
