//! A release's rate, shared by all of its workers through one row.

use std::time::Duration;

use roomlog_core::Result;
use roomlog_event_store::db::{Db, sql};

/// Events claimed at once when there is no rate: how often a worker notices a pause or a new rate.
const UNLIMITED_CLAIM: i64 = 65_536;

/// A claim is for this fraction of a second, which is the most that the workers can be ahead of the
/// rate.
const CLAIMS_A_SECOND: i64 = 10;

/// The right to fold some events, from some moment on.
#[derive(Clone, Copy, Debug)]
pub(super) struct Claim {
    pub events: u64,
    pub wait: Duration,
}

/// Claims the next free stretch of the release's time. None once the release is no longer running.
pub(super) async fn claim(db: &Db, release: &str) -> Result<Option<Claim>> {
    // `(rate + $2 - 1) / $2` is the events of a claim, and the longer expression the microseconds
    // that they take at the rate. Both round up, and both are null with no rate.
    let query = sql("UPDATE roomlog_releases
         SET paid_until = {postgres: greatest}{sqlite: max}(paid_until, {now})
            + coalesce(((rate + $2 - 1) / $2 * 1000000 + rate - 1) / rate, 0)
         WHERE name = $1 AND state = 'running'
         RETURNING coalesce((rate + $2 - 1) / $2, $3),
            paid_until - coalesce(((rate + $2 - 1) / $2 * 1000000 + rate - 1) / rate, 0)");
    let query = query
        .bind(release)
        .bind(CLAIMS_A_SECOND)
        .bind(UNLIMITED_CLAIM);
    let mut claimed: Vec<(i64, i64)> = db.write(query).await?;
    let Some((events, start)) = claimed.pop() else {
        return Ok(None);
    };

    // Apart, since Citus allows no clock in RETURNING.
    let now = db.ask_time().await?.micros();
    let wait_micros = (start - now).max(0);

    Ok(Some(Claim {
        events: events as u64,
        wait: Duration::from_micros(wait_micros as u64),
    }))
}
