//! The checks can fail.

use roomlog::serde_json::{Value, json};

use super::aftermath::{settle, stored_problems};
use super::cluster::Cluster;
use super::database::Backend;
use super::history::{Change, History, Outcome};
use super::journal::Journal;
use super::players::play;
use crate::support::run_sql;

#[test]
fn the_checks_notice_a_doctored_history_journal_or_read_model() {
    let mut cluster = Cluster::start(Backend::Sqlite);
    let history = play(cluster.entrance(), 1, |players| players.await_commands(200));
    settle(&mut cluster);
    let export = cluster.roomlog().list("export");
    let journal = Journal::replay(&export);
    assert_eq!(history.problems(&journal), [""; 0]);

    let write = history.writes.len() - 1;
    let record = export
        .iter()
        .position(|record| record["command"] == history.writes[write].id)
        .unwrap();
    let notices = |problem: &str, doctor: &dyn Fn(&mut History, &mut Vec<Value>)| {
        let (mut history, mut export) = (history.clone(), export.clone());
        doctor(&mut history, &mut export);
        assert_among(problem, &history.problems(&Journal::replay(&export)));
    };
    notices("acknowledged and lost", &|_, export| {
        drop(export.remove(record))
    });
    notices("stored twice", &|_, export| {
        export.push(export[record].clone())
    });
    notices("never sent", &|_, export| {
        export[record]["command"] = json!("a stranger's")
    });
    notices("refused and stored", &|history, _| {
        history.writes[write].outcome = Outcome::Refused
    });
    notices("stored at another", &|history, _| {
        history.writes[write].outcome = Outcome::Acknowledged("1@0".into())
    });
    notices("stored with other", &|history, _| {
        history.writes[write].change = Change::Command(json!({}))
    });
    notices("a view differs", &|history, _| {
        history.views[0].state["entries"]["k0"] = json!("unseen")
    });

    let is_firing = |record: &Value| record["type"] == "roomlog.TimerFired";
    let fired = export.iter().rposition(is_firing).unwrap();
    notices("a timer fired early", &|_, export| {
        export[fired]["time"] = json!("2000-01-01T00:00:00Z")
    });
    notices("a timer fired twice", &|_, export| {
        export.insert(fired + 2, export[fired].clone())
    });
    notices("a timer never fired", &|_, export| export.truncate(fired));

    tokio::runtime::Runtime::new().unwrap().block_on(async {
        run_sql(
            cluster.database.location(),
            "UPDATE roomlog_rooms SET time = 0",
        );
        run_sql(
            cluster.database.location(),
            r#"UPDATE roomlog_rows SET data = replace(data, '"events":', '"events":9')"#,
        );
    });
    let mut altered = export.clone();
    altered[record]["data"]["value"] = json!("another");
    let problems = stored_problems(&cluster.roomlog(), &Journal::replay(&altered));
    for problem in ["audit verify failed", "a state differs", "activity differs"] {
        assert_among(problem, &problems);
    }
}

#[track_caller]
fn assert_among(problem: &str, problems: &[String]) {
    assert!(
        problems.iter().any(|found| found.starts_with(problem)),
        "{problem:?} in {problems:#?}"
    );
}
