use std::collections::BTreeMap;

use super::*;

#[test]
fn a_decision_sees_its_own_events_and_nothing_of_one_that_was_refused() {
    let mut room = TestRoom::<Club>::default();
    let events = room.when(&ann(), Command::AddUpTo { count: 3 }).accepted();
    assert!(matches!(
        events[..],
        [_, _, Event::Added { .. }, Event::Whispered]
    ));
    assert_eq!(*room.state().count.get(), 3);
}

#[test]
fn what_it_reads_after_its_own_events_is_a_premise() {
    let mut room = TestRoom::<Club>::default();
    let away = room.go_offline(&ann());
    room.when(&gm(), Command::Add).accepted();
    let [adding] = room.send_intents(&away, [Command::AddUpTo { count: 3 }]);
    adding.refused("IntentStale");
}

#[test]
fn every_order_and_every_choice_comes_about_equally_often() {
    let mut room = TestRoom::<Club>::with_seed(1);
    let mut orders = BTreeMap::<_, u32>::new();
    let mut choices = BTreeMap::<_, u32>::new();
    for _ in 0..600 {
        if let Event::Shuffled { order, chosen } =
            room.when(&ann(), Command::Shuffle).accepted().remove(0)
        {
            *orders.entry(order).or_default() += 1;
            *choices.entry(chosen).or_default() += 1;
        }
    }
    assert_eq!((orders.len(), choices.len()), (6, 3));
    assert!(
        orders.values().all(|times| (65..135).contains(times)),
        "{orders:?}"
    );
    assert!(
        choices.values().all(|times| (155..245).contains(times)),
        "{choices:?}"
    );
}
