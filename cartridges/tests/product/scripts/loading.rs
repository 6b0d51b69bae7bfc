//! A script that does not load stops the binary, with its line.

use super::{DICE, Project, edit, rolled};

#[test]
fn each_fault_names_its_line_and_its_cause() {
    let project = Project::new();
    let added = |member: &str| {
        edit(
            DICE,
            "  events: {\n",
            &format!("  {member},\n  events: {{\n"),
        )
    };
    let before = |line: &str| format!("\n{line}\n{DICE}");
    let marked = |marks: &str| {
        edit(
            DICE,
            "view: (state, viewer) =>",
            &format!("visible: {marks}, //"),
        )
    };

    #[rustfmt::skip]
    let cases = [
        (edit(DICE, "+ pips;", "+ ;"), 5, "SyntaxError"),
        (before("import { Chess } from \"chess.js\";"), 2, "bundle what it imports"),
        (before("const seed = Math.random();"), 2, "context.roll"),
        (before("globalThis.count = 0;"), 2, "keep what changes in the state"),
        (before("Math.abs(1); for (;;) {}"), 2, "steps"),
        (before("throw 7;"), 2, "it threw 7"),
        ("export const game = {};".into(), 1, "export default"),
        (edit(DICE, " schemaVersion: 1,", ""), 1, "missing field `schemaVersion`"),
        (edit(DICE, "\"1.0.0\"", "\"1\""), 1, "three numbers"),
        (edit(DICE, "{ scores: {} }", "() => ({})"), 3, "`initial` is or has one"),
        (edit(DICE, "{ scores: {} }", "[]"), 3, "must be an object"),
        (edit(DICE, "{ scores: {} }", "{ best: NaN }"), 1, "JSON cannot hold NaN"),
        (added("admitt() {}"), 4, "unknown field `admitt`"),
        (added("admit: true"), 4, "expected a function"),
        (added("visible: \"everyone\""), 4, "not both"),
        (added("lobby: { join: [\"Sit\"] }"), 1, "which is no command"),
        (added("commandUpcasters: { Roll: [(old) => old] }"), 4, "needs a `schema`"),
        (added("readModels: { Best: { row: {}, events: {} } }"), 4, "lower-case"),
        (added("readModels: { best: { row: {}, events: { Won() {} } } }"), 4, "no event Won"),
        (edit(DICE, "Roll: ", "Stop: { decide() {}, schema: { type: 7 } },\nRoll: "), 8, "the schema of Stop"),
        (edit(DICE, "Roll: ", "Stop: { decide() {}, schema: { properties: { n: { minimun: 1 } } } },\nRoll: "), 8, "minimun"),
        (edit(DICE, "Roll: ", "Say: { decide() {}, personal: ['txet'], schema: { properties: { text: {} } } },\nRoll: "), 8, "txet"),
        (marked("{ scores: { to: undefined, each: \"everyone\" } }"), 10, "'to' is undefined"),
        (marked("{ scores: { to: null, each: \"everyone\" } }"), 10, "`to` is null"),
        (marked("{ scores: { as: (all) => all, else: () => 0 } }"), 10, "not in `to`"),
        (marked("{ scores: \"all\" }"), 10, "is no audience"),
        (marked("{ scores: \"owner\" }"), 10, "each"),
        (marked("{ scores: { too: \"gm\" } }"), 10, "unknown field `too`"),
        (marked("{ scroes: \"everyone\" }"), 10, "did you mean scores?"),
        (marked("{ winner: \"everyone\" }"), 10, "add it there"),
        (marked("{ best: { compute: () => 1, of: [\"score\"] } }"), 10, "did you mean scores?"),
        (edit(&marked("{ scores: { each: \"owner\" } }"), "scores: {} }", "scores: [] }"), 10, "scores is an array"),
        (added("upcasters: { Roled: [(old) => old] }"), 4, "did you mean Rolled?"),
        (added("commandUpcasters: { Rol: [(old) => old] }"), 4, "did you mean Roll?"),
    ];
    for (rules, line, cause) in cases {
        let ran = project.with_rules(&rules).run("schema export");
        ran.could_not_run(&[&format!("game.js:{line}: "), cause]);
    }
    assert!(!std::path::Path::new(&project.path("roomlog.db")).exists());
}

#[test]
fn a_file_that_cannot_be_rules_is_named() {
    let project = Project::new();
    let export = |path: &str| {
        project
            .roomlog()
            .run(&format!("--rules {path} schema export"))
    };
    export(&project.path("none.js")).could_not_run(&["none.js cannot be read"]);
    export(&project.write("game.ts", DICE)).could_not_run(&["esbuild"]);
    export(&project.write("latin.js", b"// caf\xe9")).could_not_run(&["not UTF-8"]);

    let stock_name = project.write("route.js", edit(DICE, "\"dice\"", "\"route\""));
    export(&stock_name).could_not_run(&["route.js", "two cartridges are named route"]);
}

#[test]
fn a_script_is_the_same_however_it_was_saved() {
    let windows = format!("\u{feff}{}", DICE.replace('\n', "\r\n"));
    let utf_16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();

    let artefacts = [DICE.as_bytes(), windows.as_bytes(), &utf_16].map(|bytes| {
        let project = Project::new();
        let roomlog = project
            .roomlog()
            .with("ROOMLOG_RULES", project.write("game.js", bytes));
        roomlog.import(&rolled("r", "ann", 3));
        let create = format!("archive create r --out {}", project.path("r.gz"));
        roomlog.get(&create)["artefacts"]["script"].clone()
    });
    let hash = roomlog::serde_json::json!([crate::support::digest(DICE)]);
    assert_eq!(artefacts, [hash.clone(), hash.clone(), hash]);
}

#[test]
fn several_scripts_stand_beside_the_stock_cartridges() {
    let project = Project::new();
    let one = project.write("one.js", DICE);
    let other = project.write("other.js", edit(DICE, "\"dice\"", "\"other\""));
    let names = |arguments: String| {
        let export = project.roomlog().get(&arguments);
        let cartridges = export["cartridges"].as_object().unwrap().keys();
        Vec::from_iter(cartridges.cloned()).join(" ")
    };
    assert_eq!(
        names(format!("schema export --rules {one} --rules {other}")),
        "dice document other route tabletop"
    );
    assert_eq!(
        names(format!("--rules {one},{other} schema --only-rules export")),
        "dice other"
    );

    let apart = format!("--rules {one} schema export --rules={other}");
    project
        .roomlog()
        .run(&apart)
        .could_not_run(&["--rules", "one side"]);
}

#[test]
fn an_import_refuses_an_integer_that_would_be_rounded() {
    let project = Project::new();
    let import = |pips: &str| {
        let line = rolled("r", "ann", 7).replace('7', pips);
        project.with_rules(DICE).pipe("--json import -", &line)
    };
    for rounded in [
        "9007199254740993",
        "-18446744073709551617",
        "[[9007199254740993]]",
    ] {
        import(rounded).could_not_run(&["line 1", "would round"]);
    }
    assert_eq!(import("18446744073709551616").object(0)["events"], 1);
}
