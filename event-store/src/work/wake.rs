//! Telling other processes on PostgreSQL that something was appended. Losing every such hint costs only latency.

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::AbortHandle;

use super::watch::FeedReader;
use crate::Store;
use crate::db::{Db, Dialect, sql};

/// At most one notification is sent in this time.
const COALESCE: Duration = Duration::from_millis(10);

const RECONNECT: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub(crate) struct Hints {
    /// Changes with an append of this process, or one that was heard of.
    pub any: watch::Sender<()>,
    /// Changes with an append of this process.
    own: watch::Sender<()>,
    listening: Arc<Mutex<Weak<Listening>>>,
    /// What turns hints into wakes of single rooms, while any is followed.
    pub(super) feed_reader: Arc<Mutex<Weak<FeedReader>>>,
}

/// While one of these is held, [`Store::appended`] also hears other processes. It holds a connection open.
#[derive(Debug)]
pub struct Listening(AbortHandle);

impl Drop for Listening {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Hints {
    pub fn start(db: &Db) -> Self {
        let (own, mut appended) = watch::channel(());
        if db.dialect() == Dialect::Postgres {
            let db = db.clone();
            // Never inside the append's own transaction, where it would serialise every commit on the server.
            tokio::spawn(async move {
                while appended.changed().await.is_ok() {
                    let _ = db.execute(sql("NOTIFY roomlog")).await;
                    tokio::time::sleep(COALESCE).await;
                }
            });
        }
        Self {
            any: watch::Sender::new(()),
            own,
            listening: Arc::default(),
            feed_reader: Arc::default(),
        }
    }

    pub fn appended(&self) {
        self.any.send_replace(());
        self.own.send_replace(());
    }
}

impl Store {
    /// Changes when something has been appended. It is only a hint: poll as well.
    pub fn appended(&self) -> watch::Receiver<()> {
        self.hints.any.subscribe()
    }

    /// Starts listening for other processes' appends, unless this store is already.
    pub fn listen(&self) -> Arc<Listening> {
        let mut shared = self
            .hints
            .listening
            .lock()
            .expect("nothing panics with the listener locked");
        shared.upgrade().unwrap_or_else(|| {
            let (db, heard) = (self.db().clone(), self.hints.any.clone());
            let listen = async move {
                while db.dialect() == Dialect::Postgres {
                    db.listen("roomlog", || heard.send_replace(())).await;
                    tokio::time::sleep(RECONNECT).await;
                }
            };
            let listening = Arc::new(Listening(tokio::spawn(listen).abort_handle()));
            *shared = Arc::downgrade(&listening);
            listening
        })
    }
}
