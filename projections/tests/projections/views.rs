use roomlog_event_store::db::{Dialect, sql};
use roomlog_event_store::{Entry, Refusal};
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
    let (old, new) = (Service::open::<Scaled<1>>(database).await, Service::open::<Scaled<2>>(database).await);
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
        let query = sql(format!("SELECT key FROM roomlog_view_samples WHERE {condition}"));
        assert_eq!(service.store.db().read::<(String,)>(query).await.unwrap(), [(key.to_owned(),)], "{condition}");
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
        rows.insert("note", Note { note: "a\0\0\\\0 \\u0000".into() })
    }
}

async fn a_row_holding_nul_does_not_break_its_view(database: &TestDatabase) {
    let service = Service::open::<Notes>(database).await;
    commit(&mut service.writer("r").await, &[added("x", 1)]).await;
    service.catch_up().await;
    let db = service.store.db();
    let nul = if db.dialect() == Dialect::Postgres { '\u{fffd}' } else { '\0' };
    let notes = db.read::<(String,)>(sql("SELECT note FROM roomlog_view_notes")).await.unwrap();
    assert_eq!(notes, [(format!("a{nul}{nul}\\{nul} \\u0000"),)]);
}
