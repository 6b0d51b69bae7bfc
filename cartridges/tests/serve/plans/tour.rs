//! Having the binary run each of its statements.

use std::cell::RefCell;
use std::path::Path;

use roomlog::DemoSize;
use roomlog::serde_json::{Value, json};

use super::Statistics;
use crate::documents::{clear, written};
use crate::support::*;

/// A binary, and the log of the commands that it has run.
pub struct Tour<'a> {
    roomlog: Binary,
    database: &'a str,
    files: &'a Path,
    log: RefCell<String>,
}

impl<'a> Tour<'a> {
    pub fn new(database: &'a str, files: &'a Path) -> Self {
        Self {
            roomlog: stock(database),
            database,
            files,
            log: RefCell::default(),
        }
    }

    /// Fills the database, and has it analysed.
    pub fn prepare(&self, statistics: Statistics) {
        self.roomlog.pipe("--partitions 2 import -", "");
        match statistics {
            Statistics::NeverAnalysed => return,
            Statistics::AnalysedEmpty => {}
            Statistics::AnalysedTiny => self.fill(1, 1),
            Statistics::AnalysedLarge => self.fill(1500, 5000),
        }
        run_sql(self.database, "{postgres: VACUUM} ANALYZE");
    }

    /// Short campaigns, and the room `long`, with their read models and snapshots.
    fn fill(&self, rooms: u32, events: u64) {
        let mut campaigns = Vec::new();
        roomlog_cartridges::tabletop::write_campaigns(
            DemoSize {
                rooms,
                events: 1,
                seed: 1,
            },
            &mut campaigns,
        )
        .unwrap();
        self.roomlog.import(&String::from_utf8(campaigns).unwrap());
        self.roomlog.import(&sets("long", 0..events));
        self.roomlog.get("projections run --until-idle");
        self.roomlog
            .get("snapshots schedule --release earlier --all");
        self.roomlog.get("snapshots work --until-idle");
    }

    /// Goes through everything, and returns what the binary logged, as lines of JSON.
    pub fn run(mut self) -> String {
        self.roomlog = self
            .roomlog
            .with("ROOMLOG_LOG", "trace")
            .with("ROOMLOG_LOG_FORMAT", "json");
        self.import();
        self.play();
        self.project();
        self.undo_and_deliver();
        self.release();
        self.audit();
        self.archive_and_erase();
        self.delete();
        self.damage_and_repair();
        self.log.into_inner()
    }

    fn import(&self) {
        let checkout = json!({ "room": "long", "checkout": "1@1", "command": "undo" });
        for history in [
            sets("long", 0..1),
            sets("long", 10_000..10_020),
            checkout.to_string(),
            sets("short", 0..3),
        ] {
            let ran = self.roomlog.pipe("import -", &history);
            assert_eq!(ran.status, Some(0), "{ran:?}");
            *self.log.borrow_mut() += &ran.stderr;
        }
        self.all(&["export --room long", "state long", "state long --at 1@1"]);
    }

    fn play(&self) {
        let log = self.files.join("serve.log");
        let host = Served::start(
            &self.roomlog.after(format!("exec 2>'{}'", log.display())),
            "--poll 50ms",
        );
        let gm = token(&self.roomlog, "gm", "gm", "");
        host.create("table", "tabletop", &gm);
        let showcase = include_str!("../../../src/tabletop/showcase.jsonl")
            .lines()
            .map(|line| line.parse().unwrap());
        let more = [
            json!({ "type": "Say", "text": "hello" }),
            json!({ "type": "Roll", "purpose": "luck", "dice": { "count": 1, "sides": 6 } }),
            json!({ "type": "AddCondition", "target": "ogre", "condition": "prone", "seconds": 3600 }),
        ];
        let mut at = Value::Null;
        for (key, command) in showcase.chain(more).enumerate() {
            at = host.command("table", &gm, &key.to_string(), &command).ok()["at"].clone();
        }
        for _ in 0..2 {
            host.command("long", &gm, "repeated", &set("a", 1)).ok();
        }
        host.live("table", &token(&self.roomlog, "player-1", "player", ""))
            .expect("view");
        written(&host, "table/notes", &gm, "A door.");
        clear(&host, "table/notes", &gm);
        written(&host, "table/notes", &gm, "A gate.");
        let auditor = token(&self.roomlog, "ann", "auditor", "");
        host.events("/v1/rooms/table/events", &auditor, Some(1))
            .next()
            .unwrap();
        for list in ["rooms", "rooms?only=hosted", "deletions"] {
            host.get(&format!("/v1/{list}"), &auditor).ok();
        }
        let rows = host.get("/v1/projections/activity?limit=1", &auditor).ok();
        host.get(
            &format!(
                "/v1/projections/activity?limit=1&after={}",
                rows["next"].as_str().unwrap_or("")
            ),
            &auditor,
        );
        self.all(&[&format!(
            "projections query activity --room table --at {} --wait 90s",
            at.as_str().unwrap()
        )]);
        self.all(&["snapshots schedule --release slow --all --rate 1"]);
        wait_until("a worker held the release", || {
            let status = self.roomlog.run("snapshots status --release slow --json");
            *self.log.borrow_mut() += &status.stderr;
            status.object(0)["workers"] == 1
        });
        self.all(&["snapshots cancel --release slow"]);
        host.process.signal("TERM");
        host.process.finish();
        *self.log.borrow_mut() += &std::fs::read_to_string(log).unwrap();
        self.all(&["room diagnose table"]);
    }

    fn project(&self) {
        self.all(&[
            "projections run --until-idle",
            "projections status",
            "projections query activity --limit 5",
            "projections query activity --key gm --limit 5",
            "projections query activity --room long --from a --to z --descending",
            "projections query activity --index actor --equals gm --limit 5",
            "projections query activity --index actor --room long",
            "projections query activity --index actor --room long --equals gm",
            "projections query activity --index actor --key gm --limit 5",
            "projections query rooms --index events --from 2 --descending --limit 5",
            "projections rebuild activity --room long",
            "projections rebuild dice_stats",
            "projections activate dice_stats",
            "projections retry activity",
            "projections retry activity --room long",
            "projections query actors --limit 5",
            "projections query actors --index events --descending --limit 5",
            "projections query route_daily --index day,best_ms --within 2027-01-01",
            "projections rank actors --key gm --index events --descending",
            "projections rank actors --key gm --index rooms",
            "projections retry actors",
            "projections rebuild actors",
            "projections retire combat_log --version 1 --force",
            "upgrade",
            "compact",
            "state long --at 1@1",
        ]);
    }

    fn undo_and_deliver(&self) {
        self.roomlog.import(&sets("undone", 0..1000));
        let ran = self.roomlog.pipe("import -", &sets("undone", 1000..2100));
        *self.log.borrow_mut() += &ran.stderr;
        self.all(&["projections run --until-idle"]);
        self.roomlog
            .import(r#"{"room":"undone","checkout":"1@2099"}"#);

        // It gets nothing, since no record is of that type.
        let receiver = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let webhook = format!(
            "--webhook-url http://{} --webhook-secret {} --webhook-type roomlog.route.Went",
            receiver.local_addr().unwrap(),
            "A".repeat(32)
        );
        // Between polls, a worker looks at which cartridges' rooms have changed.
        let log = self.files.join("delivering.log");
        let logging = self.roomlog.after(format!("exec 2>'{}'", log.display()));
        let host = Served::start(&logging, &format!("--poll 10m --lease 1h {webhook}"));
        let [gm, auditor] = ["gm", "auditor"].map(|role| token(&self.roomlog, role, role, ""));
        for key in ["one", "two", "three"] {
            let at = host.command("undone", &gm, key, &set("a", 1)).ok()["at"].take();
            let wait = format!("room=undone&at={}&wait_ms=30000", at.as_str().unwrap());
            host.get(&format!("/v1/projections/actors?{wait}"), &auditor)
                .ok();
        }
        host.process.signal("TERM");
        host.process.finish();
        *self.log.borrow_mut() += &std::fs::read_to_string(log).unwrap();

        // These few are added to a large index of sealed commands.
        self.all(&["compact"]);
        self.all(&[&format!("projections run --until-idle --deliver {webhook}")]);
        let skipped = self.roomlog.run("projections skip webhook --room undone");
        skipped.could_not_run(&["has not parked"]);
        *self.log.borrow_mut() += &skipped.stderr;
        self.all(&["projections retire webhook --version 0 --force"]);
    }

    fn release(&self) {
        self.all(&[
            "snapshots plan --all",
            "snapshots schedule --release next --all --rate 1000000",
            "snapshots throttle --release next --unlimited",
            "snapshots pause --release next",
            "snapshots resume --release next",
            "snapshots work --until-idle",
            "snapshots status",
            "snapshots schedule --release next --all",
            "snapshots gate --all --sample 2",
            "snapshots verify --cartridge document",
            "state long",
        ]);
    }

    fn audit(&self) {
        let anchor = self.files.join("anchor");
        self.all(&[
            "audit events --limit 5",
            "audit events --actor gm --limit 5",
            "audit events --room undone --type Set --entity nobody",
            "audit events --room long --actor gm --all-branches",
            "audit events --room long --type Set --where key=a --since 2020-01-01 --entity a",
            "audit branches long",
            "audit explain long 1@1",
            "audit diff long 1@1 1@2",
            &format!("audit anchor --out {}", anchor.display()),
            &format!("audit verify --anchor {}", anchor.display()),
            "audit verify --room table",
        ]);
    }

    fn archive_and_erase(&self) {
        let archive = self.files.join("table.archive");
        let history = self.roomlog.run("export --room table").stdout;
        self.all(&[
            &format!(
                "archive create short --out {}",
                self.files.join("short.archive").display()
            ),
            &format!("archive create table --force --out {}", archive.display()),
            "projections run --until-idle",
            "projections status",
            "projections query activity --archived --limit 5",
            "projections query activity --archived --room short",
            "projections query activity --archived --index actor --limit 5",
            "export",
            &format!("archive restore {}", archive.display()),
            "privacy export --subject gm",
            "privacy erase --subject gm",
        ]);
        let copy = self
            .roomlog
            .pipe("import -", &as_new_room(&history, "copy"));
        assert_eq!(copy.status, Some(0), "{copy:?}");
        *self.log.borrow_mut() += &copy.stderr;
    }

    fn delete(&self) {
        let receipts = self.files.join("receipts");
        let flags = format!("--actor dpo --receipt {}", receipts.display());
        // Its row says that it is too long for one transaction.
        self.roomlog.import(&sets("doomed", 0..2));
        self.all(&["projections run --until-idle"]);
        run_sql(
            self.database,
            "UPDATE roomlog_rooms SET position = 20001 WHERE name = 'doomed'",
        );
        self.all(&[
            &format!("room delete doomed {flags}"),
            &format!("retention run --idle-for 9999d --delete {flags}"),
        ]);
    }

    /// What only runs when something has gone wrong.
    fn damage_and_repair(&self) {
        run_sql(self.database, "UPDATE roomlog_cursors SET mark = mark + 1");
        run_sql(
            self.database,
            "UPDATE roomlog_snapshots SET bytes = substr(bytes, 1, 9) WHERE seq > 20",
        );
        self.all(&[
            "projections run --until-idle",
            "snapshots verify --cartridge document --repair",
        ]);
        self.all(&["snapshots retire --cartridge document --version 1 --dry-run --force"]);
        self.all(&[
            "snapshots retire --cartridge document --version 1 --force",
            "snapshots cancel --release next",
        ]);
    }

    /// Runs commands. A check may say no.
    fn all(&self, commands: &[&str]) {
        for command in commands {
            let ran = self.roomlog.run(command);
            assert!(
                matches!(ran.status, Some(0 | 1)),
                "{command}: {}",
                ran.stderr.lines().last().unwrap_or("")
            );
            *self.log.borrow_mut() += &ran.stderr;
        }
    }
}

fn sets(room: &str, numbers: std::ops::Range<u64>) -> String {
    let line = |number: u64| {
        let command = format!(
            "{:032x}",
            u128::from(number).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835)
        );
        let data = json!({ "key": "a", "value": number });
        json!({ "room": room, "cartridge": "document", "type": "Set", "data": data, "command": command }).to_string()
            + "\n"
    };
    numbers.map(line).collect()
}

/// The same history, with the erased subject's texts, for a room of another name.
fn as_new_room(history: &str, room: &str) -> String {
    let line = |text: &str| {
        let mut line: Value = text.parse().unwrap();
        line["room"] = room.into();
        line.as_object_mut().unwrap().remove("hash");
        line.to_string() + "\n"
    };
    history.lines().map(line).collect()
}

fn run_sql(database: &str, statement: &'static str) {
    tokio::runtime::Runtime::new()
        .unwrap()
        .block_on(async { crate::support::run_sql(database, statement) });
}
