//! Whatever a script does wrong fails that command alone.

use roomlog::serde_json::json;
use test_support::wait_until;

use super::{Project, serve, view};

const FROZEN: &str = "keep what changes in the state";
const READ_ONLY: &str = "only an event can change the state";

/// Each is the body of a function with `state`, and what `room diagnose` must say.
const ANYWHERE: &[(&str, &str)] = &[
    ("for (;;) {}", "more than 20000000 steps"),
    ("for (;;) try { for (;;) {} } catch {}", "steps"),
    ("for (;;) JSON.stringify(state);", "steps"),
    ("for (;;) 'x'.repeat(1e6);", "steps"),
    ("/(a+)+$/.test('a'.repeat(60) + '!');", "steps"),
    ("(function deeper() { deeper(); })();", "stack size"),
    (
        "const all = []; for (;;) all.push(new Array(1e4).fill(0));",
        "64 MiB",
    ),
    ("try { 'x'.repeat(2e8); } catch {}", "64 MiB"),
    ("try { (function f() { f(); })(); } catch {}", "stack size"),
    (
        "const all = Array(1e4).fill(0); while (!all.includes(1));",
        "steps",
    ),
    (
        "const text = 'x'.repeat(1e5); while (text.indexOf('y') < 0);",
        "steps",
    ),
    ("throw new RangeError('oops');", "RangeError: oops"),
    ("throw 'oops';", "it threw \"oops\""),
    ("Date.now();", "use context.now"),
    ("new Date();", "use context.now"),
    ("Math.random();", "use context.roll"),
    ("setTimeout(() => {});", "use context.setTimer"),
    ("import('fs');", "cannot be asynchronous, or import"),
    (
        "Promise.resolve().then(() => {});",
        "cannot be asynchronous",
    ),
    ("globalThis.count = 1;", FROZEN),
    ("count = 1;", "keep what must last in the state"),
    ("Array.prototype.push = null;", FROZEN),
    ("rules.initial.n = 1;", FROZEN),
];

const IN_EVENTS: &[(&str, &str)] = &[
    ("state.n = NaN;", "JSON cannot hold NaN"),
    ("state.list.push(1 / 0);", "JSON cannot hold Infinity"),
    ("state.n = { f() {} };", "JSON cannot hold a function"),
    ("state.n = undefined;", "write null"),
    ("state.n = 1n;", "JSON cannot hold a BigInt"),
    ("state.n = [new Map()];", "an instance of Map"),
    ("state.n = '😀'[0];", "surrogate"),
    ("state.n = new Proxy([state], {});", "a Proxy"),
    (
        "const one = new Proxy([], {}); one.push(one); state.n = one;",
        "a Proxy",
    ),
    ("state.list.name = 1;", "no such key"),
    ("state.self = state;", "holds itself"),
    (
        "const loop = {}; state.n = loop; loop.loop = loop;",
        "holds itself",
    ),
    (
        "const late = []; state.n = late; late.push(NaN);",
        "JSON cannot hold NaN",
    ),
    (
        "for (let n = 0; n < 200; n++) state.list = [state.list];",
        "100 levels",
    ),
    (
        "for (let n = 0; n < 60; n++) state.list = [state.list, state.list];",
        "took more than",
    ),
    ("state.list.length = 4e9;", "64 MiB"),
    (
        "const text = 'x'.repeat(1e6); for (;;) state.list.push(text);",
        "64 MiB",
    ),
];

const IN_COMMANDS: &[(&str, &str)] = &[
    ("state.n = 5;", READ_ONLY),
    ("state.list.pop();", READ_ONLY),
    ("delete state.n;", READ_ONLY),
    (
        "return [{ type: 'Added', n: NaN }];",
        "JSON cannot hold NaN",
    ),
    (
        "return [{ type: 'roomlog.TimerFired' }];",
        "no event roomlog.TimerFired",
    ),
    ("return [7];", "an object with a `type`"),
    (
        "for (let key = 'k'; !(key in state); ) key += 'x';",
        "64 MiB",
    ),
    (
        "for (;;) try { context.emit({ type: 'Slow' }); } catch {}",
        "emitted took more than",
    ),
    ("context.roll(0);", "sides"),
    (
        "context.setTimer('t', 1, { type: 'Unheard' });",
        "no command Unheard",
    ),
    ("context.personal('ann', 'text');", "in its `personal`"),
    (
        "for (;;) context.emit({ type: 'Added' });",
        "took more than",
    ),
];

/// Each case has a line of its own, from line 2 on.
fn rules(events: &[(&str, &str)], commands: &[(&str, &str)]) -> String {
    let mut text = "const events = {}, commands = {};\n".to_owned();
    for (nth, (body, _)) in events.iter().enumerate() {
        let command =
            format!("commands.C{nth} = () => [{{ type: 'Added' }}, {{ type: 'E{nth}' }}]");
        text += &format!("events.E{nth} = (state) => {{ state.n += 100; {body} }}; {command};\n");
    }
    for (nth, (body, _)) in (events.len()..).zip(commands) {
        text += &format!("commands.C{nth} = (state, command, context) => {{ {body} }};\n");
    }
    text + "events.Added = (state) => { state.n += 1; };
        events.Slow = () => { for (let n = 0; n < 2e6; n++); refuse('No'); };
        commands.Add = () => [{ type: 'Added' }];
        const rules = { name: 'faulty', schemaVersion: 1, initial: { n: 0, list: [1] }, events, commands, visible: 'everyone' };
        export default rules;"
}

fn each_fails_alone(events: &[(&str, &str)], commands: &[(&str, &str)]) {
    let project = Project::new();
    let roomlog = project.with_rules(&rules(events, commands));
    let (host, _, ann) = serve(&roomlog, "faulty", "--no-workers");

    let cases = [events, commands].concat();
    for (nth, (body, _)) in cases.iter().enumerate() {
        let command = json!({ "type": format!("C{nth}") });
        let problem = host.command("r", &ann, &format!("bad-{nth}"), &command);
        let problem = problem.problem(500, "Panicked").to_string();
        assert!(!problem.contains("game.js"), "{body}: {problem}");

        let add = json!({ "type": "Add" });
        host.command("r", &ann, &format!("good-{nth}"), &add).ok();
        assert_eq!(view(&host, &ann), json!({ "n": nth + 1, "list": [1] }));
    }

    let mut diagnosis = String::new();
    wait_until("every failure was stored", || {
        diagnosis = roomlog.run("room diagnose r").stdout;
        diagnosis.matches("script_failed").count() == cases.len()
    });
    assert!(!diagnosis.contains("reloading"), "{diagnosis}");
    for (line, (body, cause)) in (2..).zip(cases) {
        let place = format!("game.js:{line}: ");
        let entry = diagnosis.lines().find(|entry| entry.contains(&place));
        assert!(
            entry.is_some_and(|entry| entry.contains(cause)),
            "{body}: {entry:?}\n{diagnosis}"
        );
    }
}

#[test]
fn in_an_event() {
    each_fails_alone(ANYWHERE, &[]);
}

#[test]
fn in_a_command() {
    each_fails_alone(&[], ANYWHERE);
}

#[test]
fn with_what_json_or_the_engine_cannot_take() {
    each_fails_alone(IN_EVENTS, IN_COMMANDS);
}

#[test]
fn a_view_cannot_change_the_state_and_an_error_quotes_no_personal_text() {
    let project = Project::new();
    let roomlog = project.with_rules(
        "export default { name: 'faulty', schemaVersion: 1, initial: { n: 0 },
           events: { Set: (state) => ({ ...state, n: 1 }) },
           commands: {
             Set: () => [{ type: 'Set' }],
             Say: { personal: ['text'], decide(state, { text }) { throw new Error(text); } },
           },
           view(state) { state.n += 1; },
         };",
    );
    let (host, _, ann) = serve(&roomlog, "faulty", "--no-workers");
    host.get("/v1/rooms/r/view", &ann).problem(500, "Panicked");
    for command in [
        json!({ "type": "Say", "text": "my secret" }),
        json!({ "type": "Set" }),
    ] {
        host.command("r", &ann, "k", &command)
            .problem(500, "Panicked");
    }

    let mut diagnosis = String::new();
    wait_until("the failures were stored", || {
        diagnosis = roomlog.run("room diagnose r").stdout;
        diagnosis.contains("change its first argument in place")
    });
    for expected in [
        "game.js:7: in the function view",
        READ_ONLY,
        "game.js:5: in the command Say",
    ] {
        assert!(diagnosis.contains(expected), "{diagnosis}");
    }
    assert!(!diagnosis.contains("my secret"), "{diagnosis}");
}

/// With one thread in the runtime, a loop that kept it would let nothing else be answered.
#[test]
fn other_rooms_do_not_wait_for_a_loop_without_end() {
    let endless = [("for (;;) 'x'.repeat(100).indexOf('y');", "")];
    let project = Project::new();
    let roomlog = project.with_rules(&rules(&endless, &endless));
    let (host, gm, ann) = serve(
        &roomlog.with("TOKIO_WORKER_THREADS", 1),
        "faulty",
        "--no-workers",
    );
    host.create("quiet", "faulty", &gm);

    for kind in ["C0", "C1"] {
        let mut answered = 0;
        std::thread::scope(|scope| {
            let looping = scope.spawn(|| host.command("r", &ann, kind, &json!({ "type": kind })));
            while !looping.is_finished() {
                host.get("/v1/rooms/quiet/view", &gm).ok();
                answered += 1;
                std::thread::sleep(std::time::Duration::from_millis(20));
            }
            looping.join().unwrap().problem(500, "Panicked");
        });
        assert!(answered > 5, "{answered}");
    }
}

#[test]
fn an_accepted_event_replays_under_rules_that_would_now_refuse_it_for_its_cost() {
    let project = Project::new();
    let line = r#"{"room":"r","cartridge":"faulty","type":"E0","data":{}}"#;
    project.with_rules(&rules(&[("", "")], &[])).import(line);

    let costly = "for (let n = 0; n < 15e6; n++); 'x'.repeat(1e8);";
    let roomlog = project.with_rules(&rules(&[(costly, "")], &[]));
    assert_eq!(roomlog.get("state r")["state"]["n"], 100);
    let again = roomlog.pipe("import -", &line.replace("\"r\"", "\"new\""));
    again.could_not_run(&["line 1", "game.js:2: in the event E0: it took more than"]);
}
