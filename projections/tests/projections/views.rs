//! The SQL views.

use roomlog_core::{Entry, Refusal, Time};
use roomlog_event_store::db::{Dialect, IDLE_LIMIT, sql};
use roomlog_projections::{Projection, Rows};
use test_support::{TestDatabase, on_both_backends};

use crate::queries::Samples;
use crate::support::*;

on_both_backends!(
    views_follow_a_rebuild_a_takeover_and_a_retirement,
    a_view_has_a_typed_column_for_each_field,
    a_row_holding_nul_does_not_break_its_view,
);

async fn views_follow_a_rebuild_a_takeover_and_a_retirement(database: &TestDatabase) {
    let (old, new) = (
        Service::open::<Scaled<1>>(database).await,
        Service::open::<Scaled<2>>(database).await,
    );
    let (single, double) = (Ok(totals([("r/x", 5)])), Ok(totals([("r/x", 10)])));
    commit(&mut old.writer("r").await, &[added("x", 5)]).await;
    old.catch_up().await;
    old.projections.rebuild("totals").await.unwrap();
    assert_eq!(old.view("totals").await, single);
    old.catch_up().await;
    assert_eq!(old.view("totals").await, single);

    new.catch_up().await;
    assert_eq!(new.view("totals").await, double);
    assert_eq!(new.view("totals_v1").await, single);
    new.projections.retire("totals", 1, false).await.unwrap();
    assert!(new.view("totals_v1").await.is_err());
    assert_eq!(new.view("totals_v2").await, double);
    new.projections.retire("totals", 2, true).await.unwrap();
    assert!(new.view("totals").await.is_err() && new.view("totals_v2").await.is_err());
}

async fn a_view_has_a_typed_column_for_each_field(database: &TestDatabase) {
    let service = Service::open::<Samples>(database).await;
    let events: Vec<_> = (0..7).map(|rank| added(&rank.to_string(), rank)).collect();
    commit(&mut service.writer("r").await, &events).await;
    service.catch_up().await;
    for (condition, key) in [
        (r#""integer" > 10"#, "5"),
        ("number < -1", "0"),
        (r#""text" = 'é'"#, "3"),
        (r#""time" = '2021-05-19T07:18:21.5Z'"#, "4"),
        ("even AND number IS NULL", "6"),
        ("CAST(list AS TEXT) = '[2]'", "2"),
    ] {
        let query = sql(format!(
            "SELECT key FROM roomlog_view_samples WHERE {condition}"
        ));
        assert_eq!(
            service.store.db().read::<(String,)>(query).await.unwrap(),
            [(key.to_owned(),)],
            "{condition}"
        );
    }
}

#[derive(Clone, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
struct Note {
    note: String,
}

struct Notes;

impl Projection for Notes {
    const NAME: &str = "notes";
    const INDEXES: &[&str] = &["note"];
    type Source = Tally;
    type Row = Note;

    fn project(_: Event, _: &Entry, rows: &mut Rows<Note>) -> Result<(), Refusal> {
        rows.insert(
            "note",
            Note {
                note: "a\0\0\\\0 \\u0000".into(),
            },
        )
    }
}

async fn a_row_holding_nul_does_not_break_its_view(database: &TestDatabase) {
    let service = Service::open::<Notes>(database).await;
    commit(&mut service.writer("r").await, &[added("x", 1)]).await;
    service.catch_up().await;
    let db = service.store.db();
    let nul = if db.dialect() == Dialect::Postgres {
        '\u{fffd}'
    } else {
        '\0'
    };
    let notes = db
        .read::<(String,)>(sql("SELECT note FROM roomlog_view_notes"))
        .await
        .unwrap();
    assert_eq!(notes, [(format!("a{nul}{nul}\\{nul} \\u0000"),)]);
}

#[tokio::test]
async fn a_view_is_right_whatever_the_database_is_set_to_and_an_older_one_is_replaced() {
    let database = TestDatabase::postgres().await;
    let first = Service::open::<Notes>(&database).await;
    let name = database
        .location()
        .rsplit('/')
        .next()
        .unwrap()
        .split('?')
        .next()
        .unwrap();
    for statement in [
        format!("ALTER DATABASE {name} SET standard_conforming_strings = off"),
        "CREATE VIEW roomlog_view_notes_v1 AS SELECT name AS room, name AS key, owner AS note FROM roomlog_rooms"
            .into(),
    ] {
        first.store.db().execute(sql(statement)).await.unwrap();
    }
    a_row_holding_nul_does_not_break_its_view(&database).await;
}

#[derive(Clone, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
struct Moment {
    time: Time,
}

/// Each key is a time.
struct Moments;

impl Projection for Moments {
    const NAME: &str = "moments";
    const INDEXES: &[&str] = &["time"];
    type Source = Tally;
    type Row = Moment;

    fn project(event: Event, _: &Entry, rows: &mut Rows<Moment>) -> Result<(), Refusal> {
        let Event::Added(key, _) = event else {
            return Ok(());
        };
        rows.insert(&key, Moment { time: key.parse()? })
    }
}

#[tokio::test]
async fn every_time_can_be_read_from_a_view_in_any_session() {
    let database = TestDatabase::postgres().await;
    let service = Service::open::<Moments>(&database).await;
    let times = [
        "-009999-01-01T00:00:00Z",
        "-000044-03-15T12:00:00Z",
        "0000-02-29T00:00:00.5Z",
        "0001-02-03T00:00:00Z",
        "9999-12-31T23:59:59.999999Z",
    ];
    commit(
        &mut service.writer("r").await,
        &times.map(|time| added(time, 1)),
    )
    .await;
    service.catch_up().await;

    let mut session = service.store.db().begin(IDLE_LIMIT).await.unwrap();
    for setting in [
        "TimeZone = 'Asia/Tokyo'",
        "DateStyle = 'German, DMY'",
        "standard_conforming_strings = off",
    ] {
        session
            .execute(sql(format!("SET LOCAL {setting}")))
            .await
            .unwrap();
    }
    let query = sql("SELECT key, CASE WHEN isfinite(time) THEN CAST(extract(epoch FROM time) * 1000000 AS BIGINT) END
         FROM roomlog_view_moments ORDER BY time");
    let read = session.fetch::<(String, Option<i64>)>(query).await.unwrap();
    let mut expected = times.map(|time| {
        (
            time.to_owned(),
            Some(time.parse::<Time>().unwrap().micros()),
        )
    });
    // That is before PostgreSQL's first day.
    expected[0].1 = None;
    assert_eq!(read, expected);
}

#[tokio::test]
async fn a_reporting_roles_grant_outlasts_a_new_version() {
    let database = TestDatabase::postgres().await;
    let old = Service::open::<Scaled<1>>(&database).await;
    old.catch_up().await;
    let whole = format!("Reports {}", fresh_id());
    let partial = format!("reports_{}", fresh_id());
    for (role, columns) in [(&whole, ""), (&partial, "(total)")] {
        old.execute(format!(r#"CREATE ROLE "{role}""#)).await;
        old.execute(format!(
            r#"GRANT SELECT {columns} ON roomlog_view_totals TO "{role}""#
        ))
        .await;
    }

    let new = Service::open::<Scaled<2>>(&database).await;
    commit(&mut new.writer("r").await, &[added("x", 5)]).await;
    new.catch_up().await;
    for (role, column, may) in [
        (&whole, "key", 1),
        (&partial, "total", 1),
        (&partial, "key", 0),
    ] {
        let allowed = format!(
            "roomlog_view_totals WHERE total = 10
             AND has_column_privilege('{role}', 'roomlog_view_totals', '{column}', 'SELECT')"
        );
        assert_eq!(new.count(allowed).await, may, "{role}: {column}");
    }
}
