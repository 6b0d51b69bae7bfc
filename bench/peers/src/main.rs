//! Runs one [`Job`] on a peer, and prints events a second.

mod cqrs;
#[cfg(feature = "umadb")]
mod uma;

use anyhow::{Result, bail};
use workload::{Job, Store};

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let job: Job = match arguments.as_slice() {
        [job] => serde_json::from_str(job)?,
        #[cfg(feature = "umadb")]
        [folder, address] => return uma::serve(folder, address),
        _ => bail!("run bench/run, which starts this"),
    };

    let rate = match job {
        Job::Append(Store::CqrsEs, appends) => cqrs::append(&appends).await?,
        #[cfg(feature = "umadb")]
        Job::Append(Store::UmaDb, appends) => uma::append(&appends).await?,
        Job::Append(store, _) => bail!("this build has no {store:?}"),
        Job::Fill { location, history } => cqrs::fill(&location, history).await?,
        Job::Replay { location, events } => cqrs::replay(&location, events).await?,
    };
    println!("{rate}");
    Ok(())
}
