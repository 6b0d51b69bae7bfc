//! Waking the reads that wait for a worker of this process.

use std::sync::Arc;

use tokio::sync::watch;

/// One for each partition. Cheap to clone.
#[derive(Clone, Debug)]
pub(crate) struct CommitSignals(Arc<[watch::Sender<()>]>);

impl CommitSignals {
    pub fn new(partitions: u16) -> Self {
        Self((0..partitions).map(|_| watch::Sender::new(())).collect())
    }

    /// Says that rows of the partition have been committed.
    pub fn notify(&self, part: i64) {
        self.0[part as usize].send_replace(());
    }

    /// Says that results across rooms have been committed, which a read in any partition may await.
    pub fn notify_all(&self) {
        for partition in self.0.iter() {
            partition.send_replace(());
        }
    }

    pub fn subscribe(&self, part: i64) -> watch::Receiver<()> {
        self.0[part as usize].subscribe()
    }
}
