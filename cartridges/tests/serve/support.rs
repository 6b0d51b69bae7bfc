use roomlog::serde_json::{Value, json};
pub use test_support::{
    Binary, Served, SkippingClock, TestDatabase, fields, on_both_backends, token, wait_until,
};

pub const SECRET: &str = "a secret for the tests, and long enough";

pub fn stock(database: &str) -> Binary {
    Binary::new(env!("CARGO_BIN_EXE_roomlog"), database).with("ROOMLOG_SECRET", SECRET)
}

/// A host with the `document` room `r`, and a GM's token.
pub fn hosting(database: &str, arguments: &str) -> (Served, String) {
    hosted_by(&stock(database), arguments)
}

/// The same, on a clock that the test moves.
pub fn hosting_with_clock(database: &str, arguments: &str) -> (Served, String, SkippingClock) {
    let clock = SkippingClock::default();
    let (host, gm) = hosted_by(&clock.given_to(&stock(database)), arguments);
    (host, gm, clock)
}

/// The same, for measuring how its memory grows. With an arena for each thread, the allocator keeps
/// more or less of what was freed, by which threads happened to do the work.
pub fn hosting_with_one_arena(database: &str, arguments: &str) -> (Served, String) {
    hosted_by(&stock(database).with("MALLOC_ARENA_MAX", 1), arguments)
}

fn hosted_by(roomlog: &Binary, arguments: &str) -> (Served, String) {
    let host = Served::start(roomlog, arguments);
    let gm = token(roomlog, "gm", "gm", "");
    host.create("r", "document", &gm);
    (host, gm)
}

pub fn set(key: &str, value: impl Into<Value>) -> Value {
    json!({ "type": "Set", "key": key, "value": value.into() })
}

pub fn run_sql(database: &str, statement: &'static str) {
    tokio::task::block_in_place(|| {
        tokio::runtime::Handle::current().block_on(async {
            roomlog::Store::open(database)
                .await
                .unwrap()
                .db()
                .execute(roomlog_event_store::db::sql(statement))
                .await
                .unwrap();
        });
    });
}
