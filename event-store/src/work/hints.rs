//! Telling other processes on PostgreSQL that something was appended. Losing every such hint costs
//! only latency.

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::AbortHandle;

use crate::db::{Db, Dialect, sql};

/// At most one notification is sent in this time.
const NOTIFY_INTERVAL: Duration = Duration::from_millis(10);

const RECONNECT_PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub(super) struct Hints {
    /// Changes with an append of this process, or one that was heard of.
    pub any: watch::Sender<()>,
    /// Changes with an append of this process.
    pub own: watch::Sender<()>,
    listening: Arc<Mutex<Weak<Listening>>>,
}

/// While one of these is held, [`Feed::appended`](super::Feed::appended) also hears other
/// processes. It holds a connection open.
#[derive(Debug)]
pub struct Listening(AbortHandle);

impl Drop for Listening {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Hints {
    pub fn start(db: &Db) -> Self {
        let (own, appended) = watch::channel(());
        if db.dialect() == Dialect::Postgres {
            tokio::spawn(notify_others(db.clone(), appended));
        }
        Self {
            any: watch::Sender::new(()),
            own,
            listening: Arc::default(),
        }
    }

    pub fn appended(&self) {
        self.any.send_replace(());
        self.own.send_replace(());
    }

    /// Starts listening for other processes' appends, unless this store is already.
    pub fn listen(&self, db: &Db) -> Arc<Listening> {
        let mut shared = self
            .listening
            .lock()
            .expect("nothing panics with the listener locked");
        if let Some(listening) = shared.upgrade() {
            return listening;
        }

        let task = tokio::spawn(hear_others(db.clone(), self.any.clone()));
        let listening = Arc::new(Listening(task.abort_handle()));
        *shared = Arc::downgrade(&listening);
        listening
    }
}

/// The notification is never sent inside the append's own transaction, where it would serialise
/// every commit on the server.
async fn notify_others(db: Db, mut appended: watch::Receiver<()>) {
    while appended.changed().await.is_ok() {
        let _ = db.execute(sql("NOTIFY roomlog")).await;
        tokio::time::sleep(NOTIFY_INTERVAL).await;
    }
}

async fn hear_others(db: Db, heard: watch::Sender<()>) {
    if db.dialect() != Dialect::Postgres {
        return;
    }
    loop {
        db.listen("roomlog", || heard.send_replace(())).await;
        tokio::time::sleep(RECONNECT_PAUSE).await;
    }
}
