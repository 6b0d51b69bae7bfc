//! What an operator types. Nothing here connects to anything, or runs a command.

use roomlog::fuzzing::{is_command_line, webhook_secret};
use roomlog::server::PageOrigin;
use roomlog_event_store::db::identify;
use roomlog_event_store::fuzzing::search_path;

use crate::Target;
use crate::checks::{accepted, text_round_trip};
use crate::input::{seeds, text};

pub const TARGETS: &[Target] = &[
    Target {
        name: "database_location",
        seeds: || seeds(LOCATIONS),
        run: |input| accepted(identify(&text(input))).is_some(),
    },
    Target {
        name: "search_path",
        seeds: || seeds([r#""$user", Public,"a,""b""#]),
        run: schemas,
    },
    Target {
        name: "page_origin",
        seeds: || {
            seeds([
                "https://Play.example.com:443/",
                "http://[::1]:8080",
                "http://:.",
                "http://1[:8:]0:80",
                "http://a:65536",
            ])
        },
        run: text_round_trip::<PageOrigin>,
    },
    Target {
        name: "webhook_secret",
        seeds: || seeds([format!("whsec_{}", "AAAA".repeat(8))]),
        run: |input| accepted(webhook_secret(&text(input))).is_some(),
    },
    Target {
        name: "command_line",
        seeds: || seeds(COMMAND_LINES),
        run: |input| is_command_line(text(input).split(' ')),
    },
];

const LOCATIONS: [&str; 4] = [
    "data/roomlog.db",
    "postgres://ann:p%40ss@a.example.com:5432,[::1]:5433/game?sslmode=require&connect_timeout=3",
    "postgresql://ann:pass@/game?host=%2Fsockets&options=-c+search_path%3Da&options[work_mem]=1MB",
    "postgres://ann:pass@a.example.com?hostaddr=::1&target_session_attrs=any&ssl-ca=system",
];

/// They have the flags whose values are read by code of ours.
const COMMAND_LINES: [&str; 6] = [
    "serve --advertise https://a.example.com --lease 15s --poll 1s --seal-rate 100",
    "serve --jwks keys --issuer a --audience b --role-claim groups --map-role masters=gm",
    "retention run --idle-for 6months --archive-to archives",
    "snapshots compare --all --with old --accept /seats/*/score",
    "snapshots gate --all --min-ready 99",
    "state crypt --at 1@2",
];

fn schemas(input: &[u8]) -> bool {
    let names = search_path(&text(input));
    let quote = |name: &String| format!("\"{}\"", name.replace('"', "\"\""));
    let quoted: Vec<_> = names.iter().map(quote).collect();
    assert_eq!(search_path(&quoted.join(", ")), names);
    true
}
