//! What a declaration is refused for, and testing one with no database.

use roomlog::{Refusal, TestRoom};
use roomlog_projections::{Definition, OrderedFold, Row, Rows, Total, testing};

use crate::league::*;
use crate::support::*;

#[roomlog::data]
struct Average {
    player: String,
    day: String,
    mean: f64,
}

const DECLARATIONS: [&[(&str, Total)]; 4] = [
    &[
        ("day", Total::Key),
        ("player", Total::Key),
        ("mean", Total::Max),
    ],
    &[
        ("day", Total::Key),
        ("player", Total::Key),
        ("mean", Total::Sum),
    ],
    &[("day", Total::Key), ("mean", Total::Max)],
    &[("day", Total::Key), ("day", Total::Key)],
];

/// The room's name stands for the day.
struct Averages<const NTH: usize>;

impl<const NTH: usize> roomlog_projections::Totals for Averages<NTH> {
    const NAME: &str = "averages";
    const FIELDS: &[(&str, Total)] = DECLARATIONS[NTH];
    type Of = Scores;
    type Row = Average;

    fn parts(row: Row<Score>) -> Vec<Average> {
        vec![Average {
            player: row.key,
            day: row.room,
            mean: row.data.points as f64,
        }]
    }
}

#[test]
fn each_field_must_be_totalled_in_a_way_that_needs_no_order() {
    for (definition, says) in [
        (Definition::totals::<Averages<1>>(), "must be an integer"),
        (
            Definition::totals::<Averages<2>>(),
            r#"how "player" is totalled"#,
        ),
        (Definition::totals::<Averages<3>>(), "twice"),
    ] {
        let refusal = definition.unwrap_err();
        assert!(refusal.message.contains(says), "{refusal}");
    }
}

#[test]
fn two_totals_never_have_one_key() {
    let one = TestRoom::<Tally>::given([added("b/c", 1)]);
    let other = TestRoom::<Tally>::given([added("c", 2)]);
    let rooms = [("a", one.records()), ("a/b", other.records())];
    let totals = testing::totals::<Averages<0>>(&rooms).unwrap();
    assert_eq!(Vec::from_iter(totals.keys()), ["a%2Fb/c", "a/b/c"]);
}

#[test]
fn the_kit_gives_what_the_naive_model_does() {
    let one = TestRoom::<Tally>::given([added("a", 1), added("b", 4)]);
    let other = TestRoom::<Tally>::given([added("a", 2)]);
    let rooms = [("one", one.records()), ("other", other.records())];

    let mut scores = AllScores::new();
    for (room, journal) in rooms {
        for (player, score) in testing::rows::<Scores>(journal).unwrap() {
            scores.insert((room.into(), player), score);
        }
    }
    assert_eq!(
        testing::totals::<Careers>(&rooms).unwrap(),
        expected_careers(&scores)
    );
    assert_eq!(
        testing::folded::<Chain>(&rooms).unwrap(),
        expected_chain(&scores)
    );
}

struct Inverses;

impl OrderedFold for Inverses {
    const NAME: &str = "inverses";
    const ORDER: &str = "last";
    type Of = Scores;
    type Row = Average;

    fn fold(row: Row<Score>, results: &mut Rows<Average>) -> Result<(), Refusal> {
        let inverse = Average {
            player: row.key,
            day: row.room,
            mean: 1.0 / row.data.points as f64,
        };
        results.insert("latest", inverse)
    }
}

#[test]
fn a_result_that_json_cannot_hold_stops_the_fold() {
    let room = TestRoom::<Tally>::given([added("a", 0)]);
    let refusal = testing::folded::<Inverses>(&[("r", room.records())]).unwrap_err();
    assert!(refusal.message.contains("NaN or infinite"), "{refusal}");
}
