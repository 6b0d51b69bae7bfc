//! Faulty definitions, and the test kit.

use roomlog_core::{Entry, Refusal};
use roomlog_projections::{Definition, Projection, Projections, Rows, testing};
use test_support::{TestDatabase, on_both_backends};

use crate::parking::Buggy;
use crate::queries::Sample;
use crate::support::*;

on_both_backends!(
    the_test_kit_makes_the_rows_that_a_worker_would,
    two_definitions_cannot_share_a_name
);

async fn the_test_kit_makes_the_rows_that_a_worker_would(database: &TestDatabase) {
    let service = Service::open::<Totals>(database).await;
    let (mut writer, mut journal) = (service.writer("r").await, Vec::new());
    let kept = commit(&mut writer, &[added("x", 1)]).await;
    let bad = commit(&mut writer, &[added("x", 13)]).await;
    writer.checkout("undo", &origin(), kept).await.unwrap();
    commit(&mut writer, &[added("x", 2)]).await;
    for position in 1..=4 {
        journal.push(
            service
                .store
                .journal()
                .record(&writer.head().room, position)
                .await
                .unwrap(),
        );
    }
    service.catch_up().await;
    assert_eq!(
        testing::rows::<Totals>(&journal).unwrap()["x"].total,
        service.totals("totals").await["r/x"]
    );
    let ever = testing::rows::<EverAdded>(&journal).unwrap();
    assert_eq!((ever["x"].total, ever["checkouts"].total), (16, 1));
    assert_eq!(testing::rows::<Buggy>(&journal).unwrap()["x"].total, 3);
    let failure = testing::rows::<Buggy>(&journal[..2]).err().unwrap().message;
    assert!(failure.starts_with(&format!("{bad}: unlucky")), "{failure}");
}

async fn two_definitions_cannot_share_a_name(database: &TestDatabase) {
    let twins = [Definition::of::<Scaled<1>>(), Definition::of::<Scaled<2>>()].map(Result::unwrap);
    let store = Service::open::<Totals>(database).await.store;
    assert_eq!(
        Projections::new(&store, twins).unwrap_err().code,
        "InvalidProjection"
    );
}

macro_rules! assert_refused {
    ($name:expr, $row:ty, $indexes:expr, $because:expr) => {{
        struct Faulty;
        impl Projection for Faulty {
            const NAME: &str = $name;
            const INDEXES: &[&str] = &$indexes;
            type Source = Tally;
            type Row = $row;

            fn project(_: Event, _: &Entry, _: &mut Rows<$row>) -> Result<(), Refusal> {
                Ok(())
            }
        }
        let refusal = Definition::of::<Faulty>().unwrap_err();
        assert!(
            refusal.code == "InvalidProjection" && refusal.message.contains($because),
            "{refusal:?}"
        );
    }};
}

#[derive(Clone, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
struct Reserved {
    #[serde(rename = "Room")]
    room: String,
}

#[test]
fn a_faulty_definition_is_refused_with_its_reason() {
    assert_refused!("", Total, [], "a name has");
    assert_refused!("Totals", Total, [], "a name has");
    assert_refused!("totals_v2", Total, [], "a name has");
    assert_refused!(
        "a_name_that_is_too_long_for_a_view_name",
        Total,
        [],
        "a name has"
    );
    assert_refused!("fine", u64, [], "named fields");
    assert_refused!("fine", Reserved, [], "a field named");
    assert_refused!("fine", Total, ["absent"], "the index");
    assert_refused!("fine", Sample, ["list"], "the index");
    assert_refused!(
        "fine",
        Sample,
        ["integer", "number", "text", "time", "even"],
        "at most 4"
    );
}
