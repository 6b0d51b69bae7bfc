//! How lines become commits, and what a second import does.

use roomlog_core::{Error, Time};

use crate::support::*;

sealed_too!(
    a_rooms_consecutive_lines_with_one_command_are_one_commit,
    absent_fields_are_derived_and_given_ones_kept,
    importing_again_adds_nothing_and_fences_nobody,
    a_line_with_no_command_is_known_by_its_rooms_lines_so_far,
    an_import_whose_input_broke_off_is_finished_by_running_it_again,
    commits_and_repeats_cross_chunks_and_rooms_that_were_set_aside,
    many_undos_each_land_on_the_right_state,
);

async fn a_rooms_consecutive_lines_with_one_command_are_one_commit(database: &TestDatabase) {
    let store = open(database).await;
    let lines = [
        ("x", "a", 1),
        ("x", "b", 2),
        ("x", "a", 3),
        ("y", "b", 4),
        ("x", "a", 5),
        ("y", "a", 6),
    ];
    let mut history = lines
        .map(|(command, room, data)| line_of(command, room, data))
        .concat();
    history += "{\"room\":\"b\",\"checkout\":\"1@1\",\"command\":\"z\"}\n";
    history += &line_of("z", "b", 7);
    assert_eq!(import(&store, history).await, imported(7, 1, 0));
    let sizes = async |room| {
        journal(&store, room)
            .await
            .iter()
            .map(|record| record.commit_size)
            .collect::<Vec<_>>()
    };
    assert_eq!(
        (sizes("a").await, sizes("b").await),
        (vec![3, 3, 3, 1], vec![1, 1, 2, 2])
    );
    assert_eq!(replayed(&store, "a").await.notes, noted([1, 3, 5, 6]));
    assert_eq!(replayed(&store, "b").await.notes, noted([2, 7]));
}

async fn absent_fields_are_derived_and_given_ones_kept(database: &TestDatabase) {
    let (store, started) = (open(database).await, Time::now());
    let history = r#"
        {"room":"r","cartridge":"board","type":"Put","data":{ "value":1, "name":"a" }}
        {"room":"r","type":"Note","data":null,"actor":"ann","time":"2021-05-19T07:18:21Z","command":"c1"}
        {"room":"r","type":"Note","data":1,"time":"1969-01-01","cause":"c1","entities":["x"],"cartridge_version":"0.9.0"}
        {"room":"r","checkout":"1@1","actor":"gm","reason":"a misclick"}"#;
    assert_eq!(import(&store, history).await, imported(3, 1, 0));
    let [put, null, old, undo] = &journal(&store, "r").await[..] else {
        panic!("four records")
    };
    assert_eq!(
        (&*put.data, put.version, &*put.actor),
        (r#"{ "value":1, "name":"a" }"#, 1, "import")
    );
    assert!(put.time >= started && put.entities == ["a"] && put.cartridge_version == "1.0.0");
    assert_eq!(
        (&*null.data, &*null.actor, null.time, &*null.command),
        ("null", "ann", ann().time, "c1")
    );
    assert_eq!(
        (old.time.to_string(), old.cause.as_deref()),
        ("1969-01-01T00:00:00Z".into(), Some("c1"))
    );
    assert!(old.entities == ["x"] && old.cartridge_version == "0.9.0");
    assert_eq!(
        (undo.at, undo.checkout().unwrap().reason.as_deref()),
        (at("2@1"), Some("a misclick"))
    );
}

async fn importing_again_adds_nothing_and_fences_nobody(database: &TestDatabase) {
    let store = open(database).await;
    let history = [
        line("r", 1, ""),
        line_of("x", "r", 2),
        line_of("x", "r", 3),
        checkout_line("r", "1@1"),
    ]
    .concat();
    assert_eq!(import(&store, &history).await, imported(3, 1, 0));
    let mut room = writer(&store, "r").await;
    assert_eq!(import(&store, &history).await, imported(0, 0, 4));
    assert_eq!(
        import(&store, export(&store).await).await,
        imported(0, 0, 4)
    );
    room.commit("live", &ann(), &[note(4)]).await.unwrap();

    assert_eq!(
        import(&store, history + &line("r", 5, "")).await,
        imported(1, 0, 4)
    );
    assert!(matches!(
        room.commit("late", &ann(), &[note(6)]).await,
        Err(Error::Fenced(_))
    ));
    assert_eq!(replayed(&store, "r").await.notes, noted([1, 4, 5]));
}

async fn a_line_with_no_command_is_known_by_its_rooms_lines_so_far(database: &TestDatabase) {
    let store = open(database).await;
    let (one, two) = (line("r", 1, ""), line("r", 2, ""));
    assert_eq!(import(&store, one.repeat(2)).await, imported(2, 0, 0));
    assert_eq!(
        import(&store, format!("{one}{}{one}{one}", line("s", 1, ""))).await,
        imported(2, 0, 2)
    );
    assert_eq!(import(&store, two + &one).await, imported(2, 0, 0));
    assert_eq!(replayed(&store, "r").await.notes, noted([1, 1, 1, 2, 1]));
}

struct Broken;

impl std::io::Read for Broken {
    fn read(&mut self, _: &mut [u8]) -> std::io::Result<usize> {
        Err(std::io::Error::other("the disk is gone"))
    }
}

async fn an_import_whose_input_broke_off_is_finished_by_running_it_again(database: &TestDatabase) {
    let store = open(database).await;
    let lines: Vec<_> = (0..30)
        .map(|number| line_of(&format!("c{}", number / 3), "r", number))
        .collect();
    let input = std::io::Read::chain(std::io::Cursor::new(lines[..14].concat()), Broken);
    assert_says(
        refusal(roomlog_event_store::import(&store, &cartridges(), input).await),
        "line 15: the disk is gone",
    );
    assert_eq!(replayed(&store, "r").await.notes, noted(0..12));
    assert_eq!(import(&store, lines.concat()).await, imported(18, 0, 12));
    assert_eq!(replayed(&store, "r").await.notes, noted(0..30));
}

/// The importer reads 4,096 lines at a time, and frees the state of a room that a whole chunk does
/// not mention.
async fn commits_and_repeats_cross_chunks_and_rooms_that_were_set_aside(database: &TestDatabase) {
    let store = open(database).await;
    let event = |room: &str, command: &str, kind: &str| {
        let data = r#"{"name":"pawn","value":1}"#;
        format!(
            r#"{{"room":"{room}","cartridge":"board","command":"{command}","type":"{kind}","data":{data}}}"#
        ) + "\n"
    };
    let busy = |numbers: std::ops::Range<u64>| {
        numbers.map(|number| line_of(&format!("c{}", number / 7), "busy", number))
    };
    let mut lines = vec![
        event("closed", "x", "Put"),
        line("closed", 1, ""),
        event("open", "x", "Put"),
    ];
    lines.extend([event("forked", "x", "Put"), event("forked", "y", "Remove")]);
    lines.push("{\"room\":\"forked\",\"checkout\":\"1@1\",\"command\":\"z\"}\n".into());
    lines.extend(busy(0..4102));
    // Repeats of commits from the chunk that is still being stored, and later from one that is
    // stored.
    lines.extend(busy(0..7).chain(busy(4102..8204)).chain(busy(7..14)));
    // Each removal is refused unless the room's state was rebuilt with its open commit.
    lines.extend([
        event("closed", "y", "Remove"),
        event("open", "x", "Remove"),
        event("forked", "z", "Remove"),
    ]);

    assert_eq!(
        import(&store, lines.concat()).await,
        imported(8204 + 8, 1, 14)
    );
    assert_eq!(replayed(&store, "busy").await.notes, noted(0..8204));
    let busy = journal(&store, "busy").await;
    assert!(busy.iter().all(|record| record.commit_size == 7));
    for (room, last_commit) in [("closed", 1), ("open", 2), ("forked", 2)] {
        assert_eq!(
            journal(&store, room).await.last().unwrap().commit_size,
            last_commit
        );
        assert!(replayed(&store, room).await.pieces.is_empty());
    }
    assert_eq!(
        import(&store, lines.concat()).await,
        imported(0, 0, lines.len() as u64)
    );
}

/// Each event copies the piece that the one before it made, so a checkout to a wrong state has the
/// next refused.
async fn many_undos_each_land_on_the_right_state(database: &TestDatabase) {
    let store = open(database).await;
    let (mut history, mut lineages) = (String::new(), vec![vec![]]);
    let mut made = 0..;
    let mut grow = |history: &mut String, lineage: &mut Vec<u64>, events| {
        for name in made.by_ref().take(events) {
            let (kind, rest) = match lineage.last() {
                Some(source) => ("CopyOf", format!(r#""source":"{source}""#)),
                None => ("Put", r#""value":1"#.into()),
            };
            *history += &format!(
                r#"{{"room":"r","cartridge":"board","type":"{kind}","data":{{"name":"{name}",{rest}}}}}"#
            );
            *history += "\n";
            lineage.push(name);
        }
    };
    grow(&mut history, &mut lineages[0], 600);
    for undo in 1..=60 {
        // Mostly a step back on the current branch; at times far back, or onto an abandoned one.
        let branch = if undo % 13 == 0 {
            undo / 2
        } else {
            lineages.len()
        };
        let seq = lineages[branch - 1].len() - if undo % 25 == 0 { 700 } else { undo % 3 };
        history += &checkout_line("r", format!("{branch}@{seq}"));
        lineages.push(lineages[branch - 1][..seq].to_vec());
        grow(
            &mut history,
            &mut lineages[undo],
            if undo % 2 == 0 { 270 } else { 0 },
        );
    }
    assert_eq!(
        import(&store, history).await,
        imported(600 + 30 * 270, 60, 0)
    );
    let mut expected: Vec<_> = lineages[60].iter().map(u64::to_string).collect();
    expected.sort_unstable();
    assert!(
        replayed(&store, "r")
            .await
            .pieces
            .iter()
            .map(|(name, _)| name)
            .eq(expected)
    );
}
