//! Hearing PostgreSQL's notifications.

use sqlx::postgres::{PgConnectOptions, PgListener, PgPoolOptions};

use super::{Db, Pools, sql};

impl Db {
    /// Calls `heard` for each notification on a channel, until its own connection is lost.
    pub(crate) async fn listen(&self, channel: &str, heard: impl Fn()) {
        let Pools::Postgres(pool) = &self.pools else {
            return;
        };
        // A listener sends nothing, so by itself it would never notice a server that vanished.
        tokio::select! {
            () = pool.server_lost() => {}
            () = self.listen_at(pool.connect_options(), channel, heard) => {}
        }
    }

    async fn listen_at(&self, server: PgConnectOptions, channel: &str, heard: impl Fn()) {
        let own = PgPoolOptions::new()
            .max_connections(1)
            .connect_lazy_with(server);
        let Ok(mut listener) = PgListener::connect_with(&own).await else {
            return;
        };
        // Left alone it reconnects at once, which would wake a database that has just been suspended.
        listener.eager_reconnect(false);
        // Behind a transaction pooler nothing is ever heard, and the pooler logs each notification that it drops. So
        // the busy channel is joined only once one of our own has come through.
        let probe = format!("{channel}_{:016x}", rand::random::<u64>());
        if listener.listen(&probe).await.is_ok()
            && self
                .read::<(i64,)>(sql(format!("NOTIFY {probe}")))
                .await
                .is_ok()
            && matches!(listener.try_recv().await, Ok(Some(_)))
            && listener.listen(channel).await.is_ok()
        {
            heard();
            while let Ok(Some(_)) = listener.try_recv().await {
                heard();
            }
        }
    }
}
