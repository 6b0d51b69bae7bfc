//! The files of an audit: archives, anchors, keys and receipts.

use std::io::{Read, Write};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use roomlog_audit::fuzzing::{Anchor, read_archive};
use roomlog_audit::proof::{PublicKey, SigningKey};
use roomlog_audit::receipts;
use roomlog_core::Hash;
use roomlog_event_store::exported_record;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::Target;
use crate::checks::{accepted, text_round_trip};
use crate::input::{file, seeds, text};
use crate::samples::{EXPORT, room};

pub const TARGETS: &[Target] = &[
    Target {
        name: "archive",
        seeds: || seeds([ARCHIVE]),
        run: archive,
    },
    // These two make the checksums right, as anyone could.
    Target {
        name: "archive_text",
        seeds: archive_texts,
        run: |input| archive(&gzip(&sealed_archive(&text(input)))),
    },
    Target {
        name: "anchor_text",
        seeds: || seeds([ANCHOR_LINES.replace("HASH", &"0a".repeat(32))]),
        run: |input| anchor(sealed_anchor(&text(input)).as_bytes()),
    },
    Target {
        name: "anchor",
        seeds: || seeds([ANCHOR]),
        run: anchor,
    },
    Target {
        name: "public_key",
        seeds: || seeds(["0a".repeat(32)]),
        run: text_round_trip::<PublicKey>,
    },
    Target {
        name: "signing_key",
        seeds: || seeds([format!("roomlog-signing-key {}\n", "0a".repeat(32))]),
        run: |input| accepted(SigningKey::read(file(input).path())).is_some(),
    },
    Target {
        name: "receipts",
        seeds: || seeds([RECEIPTS.replace("HASH", &"0a".repeat(32))]),
        run: receipts,
    },
];

const ARCHIVE: &[u8] = include_bytes!("../../../cartridges/tests/formats/0.1.0/crypt.archive");
const ANCHOR: &[u8] = include_bytes!("../../../cartridges/tests/formats/0.1.0/anchor");

const EXTRA_LINES: &str = r#"{"blob":{"kind":"roomlog.explored","key":"ann","bytes":"00ff"}}
{"document":{"name":"notes","time":"2021-05-19","writers":["ann"],"bytes":"020000"}}
{"diagnostic":{"time":"2021-05-19","host":"a host","event":"Active","reason":"hydration"}}"#;

const ANCHOR_LINES: &str = r#"{"format":"roomlog-anchor","format_version":2,"created":"2021-05-19","previous":"HASH"}
{"erasure":{"subject":"ann","time":"2021-05-19","actor":"bob","texts":1,"finished":true}}
{"room":"a","position":2,"hash":"HASH","archived":true,"cartridge":"document","texts":{"position":2,"erasures":1,"count":1,"digest":"HASH"}}
{"earlier":{"room":"a","position":1,"hash":"HASH"}}
{"erased":{"room":"a","subject":"ann","count":1,"digest":"HASH"}}
{"room":"b","position":1,"hash":"HASH","archived":false,"deleted":{"actor":"bob","time":"2021-05-19"}}"#;

const RECEIPTS: &str = r#"{"room":"a","cartridge":"document","position":2,"hash":"HASH","actor":"bob","time":"2021-05-19T07:18:21Z","id":"1"}
{"room":"b","cartri"#;

fn archive(input: &[u8]) -> bool {
    accepted(read_archive(file(input).path())).is_some()
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::none());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn digest(text: &str) -> Hash {
    Hash(Sha256::digest(text).into())
}

/// The lines of archives, all but the last.
fn archive_texts() -> Vec<Vec<u8>> {
    let mut whole = String::new();
    GzDecoder::new(ARCHIVE).read_to_string(&mut whole).unwrap();
    let (manifest, _) = whole.split_once('\n').unwrap();

    let of_room = |name: &str| {
        let start = format!(r#"{{"room":"{name}""#);
        let records = EXPORT.lines().filter(|line| line.starts_with(&start));
        let records: Vec<_> = records.collect();
        format!("{manifest}\n{}\n{EXTRA_LINES}", records.join("\n"))
    };
    seeds(["crypt", "notes", "race"].map(of_room))
}

/// Chains the records' hashes, has the manifest name the last record, and adds the digest.
fn sealed_archive(text: &str) -> String {
    let (manifest, rest) = text.split_once('\n').unwrap_or((text, ""));
    let Ok(mut manifest @ Value::Object(_)) = manifest.parse() else {
        return text.into();
    };

    let mut lines = String::new();
    let mut hash = Hash::default();
    for line in rest.lines() {
        let Ok(read) = exported_record(line) else {
            lines += &format!("{line}\n");
            continue;
        };
        let record = read.record;
        hash = record.expected_hash(&room(&read.room, &read.cartridge), hash);
        lines += &line.replace(&record.hash.to_string(), &hash.to_string());
        lines.push('\n');

        manifest["room"] = json!(read.room);
        manifest["cartridge"] = json!(read.cartridge);
        manifest["position"] = json!(record.position);
        manifest["at"] = json!(record.at);
        manifest["hash"] = json!(hash);
    }

    let lines = format!("{manifest}\n{lines}");
    let end = json!({ "end": digest(&lines) });
    format!("{lines}{end}\n")
}

fn sealed_anchor(text: &str) -> String {
    let lines = format!("{text}\n");
    let rooms = lines.matches(r#""archived""#).count();
    let trailer = json!({ "rooms": rooms, "digest": digest(&lines) });
    format!("{lines}{trailer}\n")
}

fn anchor(input: &[u8]) -> bool {
    let Some(anchor) = accepted(Anchor::read(file(input).path())) else {
        return false;
    };
    let folder = tempfile::tempdir().unwrap();
    let first = folder.path().join("first");
    let second = folder.path().join("second");

    // A line that was just short enough may be too long with every field written out.
    if let Some(digest) = accepted(anchor.write(&first)) {
        let again = Anchor::read(&first).unwrap();
        assert_eq!(again.write(&second).unwrap(), digest);
    }
    true
}

fn receipts(input: &[u8]) -> bool {
    let Some(read) = accepted(receipts::parse(&text(input))) else {
        return false;
    };
    let line = |receipt| serde_json::to_string(receipt).unwrap() + "\n";
    let written: String = read.iter().map(line).collect();
    assert_eq!(receipts::parse(&written).unwrap(), read);
    !read.is_empty()
}
