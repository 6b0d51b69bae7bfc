//! One shown change in Colyseus and in boardgame.io. A peer's server and its clients are each a
//! Node.js process.

use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result};
use serde::Serialize;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};
use tokio::time::timeout;

use super::room::{CHANGES, Cost, PACE, warm_up};
use super::units::{LARGE, OWNED, SHARED, SIZES, SMALL, Units};
use crate::bench::Bench;
use crate::report::Report;
use crate::socket::PATIENCE;
use crate::usage;

/// Quick changes in another room first, for V8 to optimise the server.
const REHEARSAL: u64 = 2000;

/// Each client keeps a whole copy of the state.
const CLIENTS_HEAP: &str = "--max-old-space-size=8192";

pub async fn colyseus(bench: &Bench, report: &mut Report) -> Result<()> {
    let Some(folder) = bench.node_peer("colyseus") else {
        return Ok(());
    };
    for size in SIZES {
        for game in [SHARED, OWNED] {
            let job = job(bench, Units::new(bench, game, size), CHANGES);
            let cost = cost(&folder, job).await?;
            cost.report(report, &size.work(), &format!("Colyseus, {}", game.subject));
        }
    }
    Ok(())
}

/// It sends whole states by default, and patches if asked to.
pub async fn boardgame(bench: &Bench, report: &mut Report) -> Result<()> {
    let Some(folder) = bench.node_peer("boardgame") else {
        return Ok(());
    };
    // Each change of the large match takes it a second or so.
    for (size, changes) in [(SMALL, 100), (LARGE, 5)] {
        for game in [SHARED, OWNED] {
            for (sends_patches, way) in [(false, "whole states"), (true, "patches")] {
                let job = Job {
                    sends_patches,
                    ..job(bench, Units::new(bench, game, size), changes)
                };
                let subject = format!("boardgame.io, {}, {way}", game.subject);
                let cost = cost(&folder, job).await?;
                cost.report(report, &size.work(), &subject);
            }
        }
    }
    Ok(())
}

/// What a peer's scripts are told.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Job {
    /// The server's, once it has one.
    port: u16,
    has_owners: bool,
    sends_patches: bool,
    entities: u64,
    viewers: usize,
    rehearsal: u64,
    warm_up: u64,
    changes: u64,
    pace_ms: u128,
}

fn job(bench: &Bench, units: Units, changes: u64) -> Job {
    let changes = bench.size(changes);
    Job {
        port: 0,
        has_owners: units.game.has_secrets,
        sends_patches: true,
        entities: units.size.entities,
        viewers: units.size.viewers,
        rehearsal: bench.size(REHEARSAL),
        warm_up: warm_up(changes),
        changes,
        pace_ms: PACE.as_millis(),
    }
}

async fn cost(folder: &Path, mut job: Job) -> Result<Cost> {
    let mut server = Node::start(folder, &["server.js", &serde_json::to_string(&job)?])?;
    job.port = server.line().await?.parse()?;

    let changes = job.changes;
    let job = serde_json::to_string(&job)?;
    let mut clients = Node::start(folder, &[CLIENTS_HEAP, "clients.js", &job])?;
    // They say when they are ready.
    clients.line().await?;

    let play = async {
        let input = clients.process.stdin.as_mut().expect("it is piped");
        input.write_all(b"play\n").await?;
        Ok(clients.line().await?.parse()?)
    };
    let process = server.process.id().context("the server has ended")?;
    let (bytes, used) = usage::during(process, play).await?;

    clients.process.kill().await?;
    server.process.kill().await?;
    Ok(Cost::new(used.cpu, bytes, changes))
}

struct Node {
    process: Child,
    output: Lines<BufReader<ChildStdout>>,
}

impl Node {
    fn start(folder: &Path, arguments: &[&str]) -> Result<Self> {
        let mut process = Command::new("node")
            .args(arguments)
            .current_dir(folder)
            .env("NODE_ENV", "production")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .context("cannot start node")?;
        let output = BufReader::new(process.stdout.take().expect("it is piped")).lines();
        Ok(Self { process, output })
    }

    async fn line(&mut self) -> Result<String> {
        let line = timeout(PATIENCE, self.output.next_line()).await;
        let line = line.context("a peer's script is stuck")??;
        line.context("a peer's script failed")
    }
}
