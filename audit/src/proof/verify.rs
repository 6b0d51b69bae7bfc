//! Verifying a database, archive files, or both.

use roomlog_core::Result;
use roomlog_event_store::{Progress, Store};

use super::options::{Purpose, VerifyOptions};
use super::report::Verification;
use super::verifier::Verifier;

/// Checks journals, and all that readers trust about them. It only reads, and others may write
/// meanwhile.
///
/// Damage is reported in the result; an error means that the check could not be made.
pub async fn verify(
    store: &Store,
    options: &VerifyOptions,
    progress: Progress<'_>,
) -> Result<Verification> {
    let mut verifier = Verifier::start(options)?;
    verifier.check_files(Some(store), progress).await?;
    verifier
        .check_store(store, Purpose::VerifyDatabase, progress)
        .await?;

    let recorded = store.erasures().all().await?;
    verifier.finish(Some(recorded))
}

/// Checks [`archives`](VerifyOptions::archives) with no database. The anchor's other rooms are left
/// unchecked.
pub async fn verify_archives(
    options: &VerifyOptions,
    progress: Progress<'_>,
) -> Result<Verification> {
    let mut verifier = Verifier::start(options)?;
    verifier.check_files(None, progress).await?;
    verifier.finish(None)
}
