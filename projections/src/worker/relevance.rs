//! Which builds the latest appends can concern. A turn costs about the same however little it finds,
//! so the builds of other cartridges take theirs only now and then.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::try_join_all;
use roomlog_core::Result;
use roomlog_event_store::{Cursor, Feed};
use tokio::time::Instant;

/// Past this many appends, finding out would cost more than it saves.
const MOST_APPENDS: u64 = 1024;

/// What a step that ran to its end leaves for the next.
#[derive(Debug)]
pub(super) struct LastStep {
    pub ends: Vec<Cursor>,
    /// When every build last had a step.
    pub all_stepped: Instant,
}

impl LastStep {
    /// The cartridges whose builds need the next step; none for all. Every build gets one each
    /// `interval`, and whenever the worker was woken by anything but an append.
    pub async fn cartridges_since(
        &self,
        feed: &Feed,
        ends: &[Cursor],
        interval: Duration,
    ) -> Result<Option<BTreeSet<String>>> {
        let mut appends = 0;
        let mut lookups = Vec::new();
        for (part, (from, to)) in (0..).zip(self.ends.iter().zip(ends)) {
            if from != to {
                appends += to.feed.abs_diff(from.feed);
                lookups.push(feed.cartridges(part, *from, *to));
            }
        }

        if self.all_stepped.elapsed() >= interval || !(1..=MOST_APPENDS).contains(&appends) {
            return Ok(None);
        }
        let by_partition = try_join_all(lookups).await?;
        Ok(Some(by_partition.into_iter().flatten().collect()))
    }
}
