//! Shared documents: the messages of y-websocket, and the updates of Yjs.

use std::collections::HashMap;

use roomlog::fuzzing::{DOCUMENT_STACK_BYTES, Document, rewrite_document_message};
use yrs::encoding::read::{Cursor, Read};
use yrs::encoding::write::Write;
use yrs::types::Attrs;
use yrs::updates::decoder::Decode;
use yrs::{
    Any, Array, ClientID, Doc, IdSet, Map, MapPrelim, StateVector, Text, TextPrelim, Transact,
    TransactionMut, Update, WriteTxn, XmlElementPrelim, XmlFragment, XmlTextPrelim,
};

use crate::Target;
use crate::checks::{accepted, settles};
use crate::input::seeds;

pub const TARGETS: &[Target] = &[
    Target {
        name: "yjs_message",
        seeds: || seeds(MESSAGES),
        run: |input| settles(input, |message| accepted(rewrite_document_message(message))),
    },
    Target {
        name: "yjs_state_vector",
        seeds: || seeds([&[0][..], &[2, 1, 3, 2, 1]]),
        run: |input| on_own_thread(|| state_vector(input)),
    },
    Target {
        name: "yjs_updates",
        seeds: rows,
        run: |input| on_own_thread(|| updates(input)),
    },
    Target {
        name: "yjs_stored_row",
        seeds: rows,
        run: |input| on_own_thread(|| stored_row(input)),
    },
];

const MESSAGES: [&[u8]; 6] = [
    b"\x00\x00\x01\x00",
    b"\x00\x01\x02\x00\x00",
    b"\x00\x02\x02\x00\x00",
    b"\x01\x12\x02\x01\x01\x07{\"a\":1}\x02\x01\x04null",
    b"\x03",
    b"\x66\x07",
];

fn on_own_thread(work: impl FnOnce() -> bool + Send) -> bool {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(DOCUMENT_STACK_BYTES);
        thread.spawn_scoped(scope, work).unwrap().join().unwrap()
    })
}

type Edit = fn(&mut TransactionMut);

const TEXT_EDITS: &[Edit] = &[
    |edit| edit.get_or_insert_text("t").insert(edit, 0, "ab🎲cd"),
    |edit| edit.get_or_insert_text("t").insert(edit, 1, "é"),
    |edit| {
        let bold = Attrs::from([("b".into(), true.into())]);
        edit.get_or_insert_text("t").format(edit, 0, 1, bold);
    },
    |edit| {
        let text = edit.get_or_insert_text("t");
        text.insert_embed(edit, 0, Any::from(1.5));
        text.remove_range(edit, 1, 1);
    },
];

const MAP_EDITS: &[Edit] = &[
    |edit| {
        let inner = MapPrelim::from([("a", TextPrelim::new("x"))]);
        edit.get_or_insert_map("m").insert(edit, "k", inner);
    },
    |edit| {
        let value = HashMap::from([("a".to_owned(), Any::from(vec![Any::Null, Any::from(7)]))]);
        edit.get_or_insert_map("m")
            .insert(edit, "k", Any::from(value));
    },
    |edit| {
        edit.get_or_insert_map("m").remove(edit, "k");
    },
];

const LIST_EDITS: &[Edit] = &[
    |edit| {
        edit.get_or_insert_array("a")
            .insert_range(edit, 0, [1, 2, 3])
    },
    |edit| {
        let list = edit.get_or_insert_array("a");
        list.insert(edit, 1, vec![0_u8, 255]);
        let options = yrs::Options::with_guid_and_client_id("g".into(), ClientID::new(9));
        list.insert(edit, 0, Doc::with_options(options));
    },
    |edit| edit.get_or_insert_array("a").remove_range(edit, 0, 2),
];

const XML_EDITS: &[Edit] = &[
    |edit| {
        let fragment = edit.get_or_insert_xml_fragment("x");
        let paragraph = fragment.insert(edit, 0, XmlElementPrelim::empty("p"));
        paragraph.insert(edit, 0, XmlTextPrelim::new("hi"));
    },
    |edit| {
        edit.get_or_insert_xml_fragment("x")
            .remove_range(edit, 0, 1)
    },
];

/// Updates, each after its length, as in a row of a document's log. Two clients take turns.
fn row(edits: &[Edit]) -> Vec<u8> {
    let clients = [Doc::with_client_id(1), Doc::with_client_id(2)];
    let mut row = Vec::new();
    for (turn, edit) in edits.iter().enumerate() {
        let mut transaction = clients[turn % 2].transact_mut();
        edit(&mut transaction);
        let update = transaction.encode_update_v1();
        row.write_buf(&update);

        let mut other = clients[(turn + 1) % 2].transact_mut();
        let update = yrs::Update::decode_v1(&update).unwrap();
        other.apply_update(update).unwrap();
    }
    row
}

/// Updates that yrs mishandles, or that no client of Yjs would make.
const TRAPS: [&[&[u8]]; 6] = [
    // An insertion between a text's letter and a map's entry.
    &[b"\x01\x03\x01\x00\x04\x01\x01t\x01a\x28\x01\x01m\x01k\x01\x78\xc4\x01\x00\x01\x01\x02bc\x00"],
    // Two clients' insertions that follow each other in a circle.
    &[b"\x02\x02\x02\x00\x84\x01\x00\x01a\x04\x01\x01t\x01b\x01\x01\x00\xc4\x02\x01\x03\x00\x01c\x00"],
    // An insertion again, but longer and in another parent.
    &[
        b"\x01\x01\x01\x00\x04\x01\x01t\x02ab\x00",
        b"\x01\x01\x01\x00\x04\x01\x01n\x04abcd\x00",
    ],
    // An insertion after a gap in its client's clocks, and another client's that follows it.
    &[
        b"\x01\x01\x01\x05\x04\x01\x01t\x01a\x00",
        b"\x01\x01\x02\x00\x84\x01\x05\x01b\x00",
    ],
    // The same gap, inside one update.
    &[b"\x01\x03\x01\x00\x04\x01\x01t\x01a\x0a\x04\x04\x01\x01n\x01b\x00"],
    // An integer of more than 64 bits.
    &[b"\x01\x01\x01\x00\x08\x01\x01a\x01\x7d\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x01\x00"],
];

fn rows() -> Vec<Vec<u8>> {
    let mut rows = Vec::from([TEXT_EDITS, MAP_EDITS, LIST_EDITS, XML_EDITS].map(row));
    // With several types in one document, a changed id can lead from one into another.
    rows.push(row(&[MAP_EDITS, XML_EDITS, LIST_EDITS, TEXT_EDITS].concat()));
    for updates in TRAPS {
        let mut row = Vec::new();
        for update in updates {
            row.write_buf(update);
        }
        rows.push(row);
    }
    rows
}

fn clocks(document: &Document) -> StateVector {
    StateVector::decode_v1(&document.state_vector()).unwrap()
}

/// Its insertions and its deletions.
fn edits(document: &Document) -> (StateVector, IdSet) {
    let whole = document.diff(&[0]).expect("a new client gets it");
    let deletions = Update::decode_v1(&whole).unwrap().delete_set().clone();
    (clocks(document), deletions)
}

/// The rows must give another host the same edits.
#[track_caller]
fn assert_loads(rows: &[Vec<u8>], document: &Document) {
    let loaded = Document::load(rows).expect("what was stored loads");
    assert_eq!(edits(&loaded), edits(document));
}

/// What a host may do with any document that it holds.
fn assert_usable(mut document: Document) {
    document.diff(&[0]).expect("a new client gets it");
    assert_loads(&[document.whole_row()], &document);

    document.clear().expect("it can be cleared");
    assert_loads(&[document.whole_row()], &document);
}

fn state_vector(input: &[u8]) -> bool {
    let document = Document::load(&[row(TEXT_EDITS)]).unwrap();
    let Some(diff) = accepted(document.diff(input)) else {
        return false;
    };
    assert_eq!(document.lacks_any_of(&diff), Ok(false));
    true
}

/// Several in turn, since most faults need something to be there already.
fn updates(input: &[u8]) -> bool {
    let mut document = Document::load(&[]).unwrap();
    let mut rows = Vec::new();
    let mut cursor = Cursor::new(input);
    while let Ok(update) = cursor.read_buf() {
        accepted(document.lacks_any_of(update));
        let before = edits(&document);
        match accepted(document.edit(update)) {
            Some(row) => rows.push(row),
            None => assert_eq!(edits(&document), before),
        }
    }

    assert_loads(&rows, &document);
    assert_usable(document);
    !rows.is_empty()
}

/// A row may have come from an archive, and so from anyone.
fn stored_row(input: &[u8]) -> bool {
    let Some(document) = accepted(Document::load(&[input.into()])) else {
        return false;
    };
    assert_usable(document);
    true
}
