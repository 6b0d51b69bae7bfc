//! A connection that goes silent, with no error for either end.

use std::time::Duration;

use roomlog::Store;
use roomlog_event_store::StoreOptions;
use test_support::{OwnPostgres, Proxy};

use crate::support::*;

#[test]
fn one_that_goes_silent_on_its_way_back_to_the_pool_gives_up_its_place() {
    let server = OwnPostgres::start_with("");
    let proxy = Proxy::start(Some(server.address()));
    stock(server.url()).get("projections run --until-idle");
    // On one thread, the pool cannot take the connection back before the test next waits.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    let options = StoreOptions {
        connections: 1,
        timeout: Duration::from_secs(2),
        ..Default::default()
    };
    let mut store = None;
    wait_until("it opened", || {
        store = runtime
            .block_on(Store::open_with(&server.url_through(&proxy), &options))
            .ok();
        store.is_some()
    });
    let answers = || {
        runtime
            .block_on(store.as_ref().unwrap().hosting().server_started())
            .is_ok()
    };
    wait_until("it answered", answers);
    proxy.lose_connections();
    wait_until("it answered on a new connection", answers);
}
