//! The projection `totals`, which counts, so that an event that is lost or repeated shows.

use std::marker::PhantomData;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use roomlog::{Entry, Fold, Projection, Refusal, Rows};

/// Version `VERSION` of `totals`, for one build's `Ledger`.
#[derive(Debug)]
pub struct Totals<Ledger, const VERSION: u32>(PhantomData<Ledger>);

/// A room's one row.
#[roomlog::data]
pub struct Total {
    /// Events on the current lineage.
    pub events: u64,
    /// The version that made the row.
    pub version: u32,
}

impl<Ledger: Fold, const VERSION: u32> Projection for Totals<Ledger, VERSION> {
    const NAME: &'static str = "totals";
    const VERSION: u32 = VERSION;
    type Source = Ledger;
    type Row = Total;

    fn project(_: Ledger::Event, _: &Entry, rows: &mut Rows<Total>) -> Result<(), Refusal> {
        let total = rows.get_or_insert_with("all", || Total {
            events: 0,
            version: VERSION,
        })?;
        total.events += 1;
        stall_if_asked();
        Ok(())
    }
}

/// Hangs after `LEDGER_STALL_AFTER` events, so that a test kills unfinished work however slow its
/// own polling is.
fn stall_if_asked() {
    static LIMIT: LazyLock<Option<u64>> =
        LazyLock::new(|| std::env::var("LEDGER_STALL_AFTER").ok()?.parse().ok());
    static SEEN: AtomicU64 = AtomicU64::new(0);

    let Some(limit) = *LIMIT else {
        return;
    };
    let seen = SEEN.fetch_add(1, Ordering::Relaxed);
    if seen >= limit {
        loop {
            std::thread::park();
        }
    }
}
