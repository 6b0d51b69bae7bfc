//! A server of the test's own, reached directly or through PgBouncer, over a link that can fail.

use roomlog_event_store::{Store, StoreOptions};
use test_support::{OwnPostgres, Pooler, Proxy};

pub struct Route {
    /// In front of the server, or of the pooler.
    pub link: Proxy,
    pub url: String,
    _pooler: Option<Pooler>,
    pub server: OwnPostgres,
}

impl Route {
    pub fn direct() -> Self {
        let server = OwnPostgres::start_with("");
        let link = Proxy::start(Some(server.address()));
        Self {
            url: server.url_through(&link) + "?",
            link,
            _pooler: None,
            server,
        }
    }

    pub fn pooled() -> Self {
        let server = OwnPostgres::start_with("");
        let pooler = Pooler::start(&server, 50);
        let link = Proxy::start(Some(pooler.address()));
        let url = pooler
            .url()
            .replace(&pooler.address().to_string(), &link.address().to_string());
        Self {
            url,
            link,
            _pooler: Some(pooler),
            server,
        }
    }

    pub async fn open(&self, options: StoreOptions) -> Store {
        Store::open_with(&self.url, &options).await.unwrap()
    }

    /// A store that goes straight to the server, to see and to disturb what the other does.
    pub async fn bystander(&self) -> Store {
        Store::open(self.server.url()).await.unwrap()
    }
}

/// Turns each `async fn name(route: &Route)` into the tests `name::direct` and `name::pooled`.
macro_rules! on_both_routes {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            use crate::support::route::{Route, block_on};

            #[test]
            fn direct() {
                block_on(super::$name(&Route::direct()));
            }

            #[test]
            fn pooled() {
                block_on(super::$name(&Route::pooled()));
            }
        }
    )+};
}

pub(crate) use on_both_routes;

/// A proxy has a runtime of its own, so it must be made and dropped outside the test's.
pub fn block_on(test: impl Future<Output = ()>) {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .enable_all()
        .build()
        .unwrap();
    runtime.block_on(async {
        tokio::time::timeout(2 * super::PATIENCE, test)
            .await
            .expect("the test ends")
    });
}
