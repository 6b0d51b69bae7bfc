//! `serve --watch`.

use roomlog::serde_json::{Value, json};
use test_support::{TestDatabase, on_both_backends, token, wait_until};

use super::{DICE, Project, edit, only, rolled, serve, view};

on_both_backends!(rooms_and_clients_follow_each_good_edit_and_nothing_folded_is_shared);

async fn rooms_and_clients_follow_each_good_edit_and_nothing_folded_is_shared(
    database: &TestDatabase,
) {
    let model = "readModels: { sums: { row: { sum: 'integer' }, events: {
        Rolled(rows, { player, pips }) { (rows[player] ??= { sum: 0 }).sum += pips; } } } }, events: {";
    let first = edit(DICE, "events: {", model);
    let times = |factor: u32| first.replace(" pips; }", &format!(" {factor} * pips; }}"));

    let project = Project::new();
    let released = only(
        project.on(database.location()),
        &project.write("released.js", &first),
    );
    released.import(&rolled("r", "ann", 3));
    released.get("projections run --until-idle");
    released.get("snapshots schedule --release one --all");
    released.get("snapshots work --until-idle");

    let log = project.path("log");
    let edited = only(
        project.on(database.location()),
        &project.write("game.js", times(10)),
    );
    let (host, _, ann) = serve(
        &edited.after(format!("exec 2>{log}")),
        "dice",
        "--watch --snapshot-every 1",
    );
    let auditor = token(&released, "auditor", "auditor", "");
    let sum = || host.get("/v1/projections/sums?room=r", &auditor).ok()["rows"][0]["sum"].clone();
    let mut client = host.live("r", &ann);
    let mut follow = |mine: u32| {
        while client.view != json!({ "mine": mine }) {
            assert_ne!(client.read()["type"], "closed");
        }
        wait_until("the read model has followed", || sum() == mine);
    };
    follow(30);

    project.write("game.js", times(100));
    follow(300);

    for (broken, cause) in [
        (
            times(7).replace("export", "exprot"),
            "game.js:1: SyntaxError",
        ),
        (
            edit(&times(7), "state.scores[player] =", "state.lost[player] ="),
            "in the event Rolled",
        ),
        (
            edit(&times(7), "mine: state.", "mine: state.lost."),
            "in the function view",
        ),
        (
            edit(&times(7), "\"dice\"", "\"other\""),
            "to change that name",
        ),
    ] {
        project.write("game.js", broken);
        wait_until(cause, || {
            std::fs::read_to_string(&log).unwrap().contains(cause)
        });
        assert_eq!(view(&host, &ann)["mine"], 300);
    }
    host.command("r", &ann, "k", &json!({ "type": "Roll", "pips": 2 }))
        .ok();
    follow(500);

    project.write("game.js", times(1000));
    follow(5000);
    host.process.signal("TERM");
    assert_eq!(host.process.finish().status, Some(0));

    let loaded = released.get("state r");
    assert_eq!(loaded["state"]["scores"]["ann"], 5);
    assert_eq!(loaded["hydration"]["snapshot"], "1@1");
    released.get("projections run --until-idle");
    assert_eq!(released.list("projections query sums")[0]["sum"], 5);

    let builds = Value::from(released.list("projections status")).to_string();
    assert!(!builds.contains("watched_"), "{builds}");
}
