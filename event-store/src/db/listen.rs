//! Receiving PostgreSQL's notifications.

use sqlx::postgres::{PgConnectOptions, PgListener, PgPoolOptions};

use super::database::Db;
use super::pools::Pools;
use super::statement::sql;

impl Db {
    /// Calls `on_notification` for each notification on a channel, until its own connection is
    /// lost.
    pub(crate) async fn listen(&self, channel: &str, on_notification: impl Fn()) {
        let Pools::Postgres(pool) = &self.pools else {
            return;
        };
        // A listener sends nothing, so by itself it would never notice a server that vanished.
        tokio::select! {
            () = pool.server_lost() => {}
            () = self.listen_at(pool.connect_options(), channel, on_notification) => {}
        }
    }

    async fn listen_at(&self, server: PgConnectOptions, channel: &str, on_notification: impl Fn()) {
        let own_pool = PgPoolOptions::new()
            .max_connections(1)
            .connect_lazy_with(server);
        let Ok(mut listener) = PgListener::connect_with(&own_pool).await else {
            return;
        };
        // Left alone it reconnects at once, which would wake a database that has just been
        // suspended.
        listener.eager_reconnect(false);

        // Behind a transaction pooler nothing is ever heard, and the pooler logs each notification
        // that it drops. So the busy channel is joined only once one of our own has come through.
        if !self.probe(&mut listener, channel).await {
            return;
        }
        if listener.listen(channel).await.is_err() {
            return;
        }

        // For whatever happened before the channel was joined.
        on_notification();
        while let Ok(Some(_)) = listener.try_recv().await {
            on_notification();
        }
    }

    /// Sends a notification on a channel of its own, and returns whether it came through.
    async fn probe(&self, listener: &mut PgListener, prefix: &str) -> bool {
        let channel = format!("{prefix}_{:016x}", rand::random::<u64>());
        if listener.listen(&channel).await.is_err() {
            return false;
        }
        let notify = sql(format!("NOTIFY {channel}"));
        if self.read::<(i64,)>(notify).await.is_err() {
            return false;
        }
        matches!(listener.try_recv().await, Ok(Some(_)))
    }
}
