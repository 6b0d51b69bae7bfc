//! History files, and the records in a database's rows.

use std::io::Cursor;

use roomlog_core::{At, Head, Span, Tree};
use roomlog_event_store::fuzzing::{checkouts, page_of_rows};
use roomlog_event_store::{Detail, exported_record, fold_history, has_personal_text, history_line};

use crate::Target;
use crate::checks::{accepted, accepted_by_rules};
use crate::input::{block_on, lines, seeds, text};
use crate::samples::{EXPORT, STOCK, room};

pub const TARGETS: &[Target] = &[
    Target {
        name: "history_line",
        seeds: || seeds(EXPORT.lines()),
        run: line,
    },
    Target {
        name: "history_file",
        seeds: files,
        run: file,
    },
    Target {
        name: "row_text",
        seeds: row_texts,
        run: row_text,
    },
    Target {
        name: "checkouts",
        seeds: || seeds(["9\n3@5\n4 {\"to\":\"1@2\"}\n7 {\"to\":\"2@3\",\"reason\":\"a\"}\n"]),
        run: tree,
    },
];

const TIMERS: &str = r#"{"room":"a","type":"roomlog.TimerSet","data":{"name":"fuse","due":"2999-01-01","command":{"type":"Remove","key":"a"}}}
{"room":"a","type":"roomlog.TimerFired","data":{"name":"fuse"},"cause":"timer:1@1"}
{"room":"a","checkout":"1@1","reason":"misclick"}"#;

fn line(input: &[u8]) -> bool {
    let line = text(input);
    has_personal_text(&line);
    let Some(read) = accepted(exported_record(&line)) else {
        return false;
    };
    let written = history_line(&room(&read.room, &read.cartridge), &read.record).unwrap();
    assert_eq!(exported_record(&written), Ok(read));
    true
}

/// The first byte picks the cartridge.
fn files() -> Vec<Vec<u8>> {
    let mut files = Vec::new();
    for (number, stock) in (0..).zip(STOCK.iter()) {
        for history in stock.fixtures {
            files.push([&[number], history.as_bytes()].concat());
        }
    }

    files.push([&[0], TIMERS.as_bytes()].concat());
    let marked = format!("\u{feff}{TIMERS}");
    let wide = marked.encode_utf16().flat_map(u16::to_le_bytes);
    files.push([0].into_iter().chain(wide).collect());
    files
}

fn file(input: &[u8]) -> bool {
    let Some((&number, history)) = input.split_first() else {
        return false;
    };
    let cartridge = &STOCK[usize::from(number) % STOCK.len()].cartridge;
    let folding = fold_history(cartridge, Cursor::new(history.to_vec()), |_, _, _| Ok(()));
    accepted_by_rules(block_on(folding)).is_some()
}

/// Two records at each level of detail.
fn row_texts() -> Vec<Vec<u8>> {
    let entry = |position| format!("{position}|1|{position}|1621408701000000|ann|Set|1");
    let digests = format!("{}|{}", "0a".repeat(16), "0b".repeat(32));
    let whole = |position| format!("c1||0|1|1.0.0|1|[\"a\"]|{digests}|{}", entry(position));
    let texts = [
        "2 4 2 1.0.0|1.1.0\nSet\nRemove|2\n{}\n{}".into(),
        format!("2 4 2 \n{}\n{}\n{{}}\n{{}}", entry(1), entry(2)),
        format!("2 4 2 \n{}\n{}\n{{}}\n{{}}", whole(1), whole(2)),
    ];
    seeds(texts.map(|text: String| text.replace('|', "\x1f")))
}

fn row_text(input: &[u8]) -> bool {
    let line_breaks = input.iter().filter(|byte| **byte == b'\n').count();
    let span = Span {
        room: room("notes", "document"),
        first: 1,
        last: (line_breaks as u64 / 2).max(1),
    };
    let Some(page) = page_of_rows(&span, Detail::Audited, input) else {
        return false;
    };

    page.versions();
    let events = accepted(page.events());
    let entries = page.entries().filter_map(accepted).count();
    let records = page.records().filter_map(accepted).count();
    events.is_some() || entries > 0 || records > 0
}

/// The first two lines are the head's position and address.
fn tree(input: &[u8]) -> bool {
    let [position, at, stored] = lines(input);
    let checkouts = checkouts(stored.as_bytes());
    // The database's positions are signed.
    let Ok(position @ 0..) = position.parse::<i64>() else {
        return false;
    };
    let head = Head {
        position: position.cast_unsigned(),
        at: at.parse().unwrap_or(At::START),
        ..Head::empty(room("notes", "document"))
    };
    let Some(tree) = accepted(Tree::new(&head, checkouts)) else {
        return false;
    };

    let events: u64 = tree.lineage(head.at, 0).iter().map(Span::count).sum();
    assert_eq!(events, head.at.seq);
    true
}
