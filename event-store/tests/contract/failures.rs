//! Writes that fail, are abandoned, or succeed without the writer hearing of it.

use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use roomlog_core::{Error, Receipt};
use roomlog_event_store::db::sql;
use roomlog_event_store::{Appended, Blob, Store, StoreOptions};

use crate::support::*;

on_both_backends!(
    a_command_whose_reply_was_lost_is_stored_once,
    a_record_that_the_database_rejects_fails_its_room_alone,
    a_writer_forgets_a_commit_that_failed,
    a_blob_that_was_given_up_does_not_land_later,
    abandoned_requests_leave_no_connection_in_a_transaction,
    a_transaction_with_a_failed_statement_does_not_commit,
);

async fn a_command_whose_reply_was_lost_is_stored_once(database: &TestDatabase) {
    if database.is_postgres() {
        let store = Store::open(&proxy::losing_the_reply_to("unheard", database).await)
            .await
            .unwrap();
        let outcome = writer(&store, "r")
            .await
            .commit("unheard", &ann(), &[note(1)])
            .await;
        assert!(
            matches!(outcome, Err(Error::OutcomeUnknown(_))),
            "{outcome:?}"
        );
    } else {
        let store = open(database).await;
        let mut room = writer(&store, "r").await;
        // With the one writing connection busy, the append cannot finish before its future is
        // dropped.
        let busy = store.db().begin(PATIENCE).await.unwrap();
        assert_eq!(
            tokio::task::unconstrained(room.commit("unheard", &ann(), &[note(1)])).now_or_never(),
            None
        );
        busy.rollback().await.unwrap();
    }
    let store = open(database).await;
    eventually("the commit lands", async || {
        store.head("r").await.unwrap().position == 1
    })
    .await;
    writer(&store, "r")
        .await
        .commit("other", &ann(), &[note(2)])
        .await
        .unwrap();
    store.close().await;

    let store = open(database).await;
    let resent = writer(&store, "r")
        .await
        .commit("unheard", &ann(), &[note(1)])
        .await;
    assert_eq!(resent, Ok(Receipt::of(&journal(&store, "r").await[0])));
    assert_eq!(replayed(&store, "r").await.notes, noted([1, 2]));
}

async fn a_record_that_the_database_rejects_fails_its_room_alone(database: &TestDatabase) {
    let store = partitioned(database, 1).await;
    reject_poison(&store).await;
    let mut appends = Vec::new();
    for room in 0..20 {
        let last = if room % 7 == 3 {
            note(r#""poison""#)
        } else {
            note(2)
        };
        appends.push(append(
            &take(&store, &room.to_string()).await,
            "c1",
            &[note(1), last],
        ));
    }
    // While the partition is locked the appends queue up, and so they go out as a group.
    let mut lock = store.db().begin(PATIENCE).await.unwrap();
    lock.execute(sql("UPDATE roomlog_partitions SET feed = feed"))
        .await
        .unwrap();
    let mut outcomes = pin!(join_all(
        appends
            .into_iter()
            .map(|append| store.appender().append(append))
    ));
    assert_eq!(
        tokio::task::unconstrained(&mut outcomes).now_or_never(),
        None
    );
    lock.rollback().await.unwrap();

    for (room, outcome) in outcomes.await.into_iter().enumerate() {
        let stored = journal(&store, &room.to_string()).await.len();
        match outcome {
            Err(Error::Unavailable(cause)) if room % 7 == 3 && stored == 0 => {
                assert_says(cause, "no_poison")
            }
            Ok(Appended::Stored) if room % 7 != 3 => assert_eq!(stored, 2),
            other => panic!("room {room} has {stored} records after {other:?}"),
        }
    }
    assert_eq!(store.feed().ends().await.unwrap()[0].feed, 17);
}

async fn a_writer_forgets_a_commit_that_failed(database: &TestDatabase) {
    let store = open(database).await;
    reject_poison(&store).await;
    let mut room = writer(&store, "r").await;
    let failed = room
        .commit("c1", &ann(), &[put("pawn", 1), note(r#""poison""#)])
        .await;
    assert!(matches!(failed, Err(Error::Unavailable(_))), "{failed:?}");
    assert_says(
        refusal(room.commit("c2", &ann(), &[remove("pawn")]).await),
        "no such piece",
    );
    assert_eq!(
        room.commit("c1", &ann(), &[note(1)]).await.unwrap().at,
        at("1@1")
    );
    assert_eq!(&replayed(&store, "r").await, room.state());
}

async fn abandoned_requests_leave_no_connection_in_a_transaction(database: &TestDatabase) {
    let store = open_with(
        database,
        StoreOptions {
            connections: 1,
            ..Default::default()
        },
    )
    .await;
    let (head, other) = (take(&store, "r").await, open(database).await);
    for attempt in 0..1000 {
        // Most are appends. Each of the others may cost a new connection, which is slow in a debug
        // build.
        let kind = attempt % 40;
        if kind < 2 {
            store
                .db()
                .begin(PATIENCE)
                .await
                .unwrap()
                .rollback()
                .await
                .unwrap();
        }
        let request = async {
            match kind {
                0 => drop(store.head("r").await),
                1 => {
                    let mut transaction = store.db().begin(Duration::MAX).await.unwrap();
                    transaction
                        .execute(sql("UPDATE roomlog_partitions SET feed = -1"))
                        .await
                        .unwrap();
                }
                _ => drop(
                    store
                        .appender()
                        .append(append(&head, &format!("c{attempt}"), &[note(1)]))
                        .await,
                ),
            }
        };
        drop_at_wait(attempt % 7 + 1, request).await;
        if kind == 1 {
            // Inside a leaked transaction, this write would stay unseen.
            assert_eq!(
                take(&store, "probe").await,
                other.head("probe").await.unwrap()
            );
        }
    }
    // This queues behind the abandoned appends.
    assert!(matches!(
        store
            .appender()
            .append(append(&head, "late", &[note(1)]))
            .await,
        Err(Error::Conflict { .. })
    ));
    writer(&other, "r")
        .await
        .commit("last", &ann(), &[note(2)])
        .await
        .unwrap();
    assert_eq!(replayed(&store, "r").await.notes, noted([1, 2]));
    assert_eq!(count(&store, "roomlog_partitions WHERE feed < 0").await, 0);
    if database.is_postgres() {
        let open = "pg_stat_activity WHERE datname = current_database() AND state LIKE 'idle in transaction%'";
        eventually("no transaction is open", async || {
            count(&other, open).await == 0
        })
        .await;
    }
}

/// Runs a request until it has to wait for the `waits`th time.
async fn drop_at_wait(mut waits: u32, request: impl Future<Output = ()>) {
    let mut request = pin!(request);
    std::future::poll_fn(|context| {
        waits -= 1;
        if request.as_mut().poll(context).is_ready() || waits == 0 {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    })
    .await;
}

async fn a_transaction_with_a_failed_statement_does_not_commit(database: &TestDatabase) {
    let store = open(database).await;
    let mut transaction = store.db().begin(PATIENCE).await.unwrap();
    transaction
        .execute(sql("UPDATE roomlog_partitions SET feed = 7"))
        .await
        .unwrap();
    transaction
        .execute(sql("INSERT INTO roomlog_partitions VALUES (0, 0)"))
        .await
        .unwrap_err();
    // SQLite would go on, and PostgreSQL would answer the commit with a rollback and no error.
    assert!(matches!(
        transaction
            .execute(sql("UPDATE roomlog_partitions SET feed = 8"))
            .await,
        Err(Error::Unavailable(_))
    ));
    assert!(matches!(
        transaction.commit().await,
        Err(Error::Unavailable(_))
    ));
    assert_eq!(count(&store, "roomlog_partitions WHERE feed <> 0").await, 0);
}

/// It could land on top of a newer one, and take back what players have explored.
async fn a_blob_that_was_given_up_does_not_land_later(database: &TestDatabase) {
    let store = open(database).await;
    let head = writer(&store, "r").await.head().clone();
    let blobs = store.blobs();
    let explored = |bytes: &[u8]| {
        vec![Blob {
            kind: "explored".into(),
            key: "party".into(),
            bytes: bytes.into(),
        }]
    };
    blobs.put(&head, &explored(b"stored")).await.unwrap();

    let mut in_the_way = store.db().begin(PATIENCE).await.unwrap();
    let lock = sql("UPDATE roomlog_blobs SET bytes = bytes");
    in_the_way.execute(lock).await.unwrap();
    let given_up = explored(b"given up");
    let putting = tokio::time::timeout(Duration::from_millis(300), blobs.put(&head, &given_up));
    assert!(putting.await.is_err());
    in_the_way.rollback().await.unwrap();

    tokio::time::sleep(Duration::from_millis(300)).await;
    let stored = blobs.of_rooms(&[head.room.key], Some("explored")).await;
    assert_eq!(stored.unwrap(), [explored(b"stored")]);
}
