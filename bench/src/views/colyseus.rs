//! One shown change in Colyseus. Its server and its clients are each a Node.js process.

use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};
use tokio::time::timeout;

use super::room::{CHANGES, Cost, PACE, warm_up};
use super::units::{OWNED, SHARED, SIZES, Units};
use crate::bench::Bench;
use crate::report::Report;
use crate::socket::PATIENCE;
use crate::usage;

/// Quick changes in another room first, for V8 to optimise the server.
const REHEARSAL: u64 = 2000;

/// Each client keeps a whole copy of the state.
const CLIENTS_HEAP: &str = "--max-old-space-size=8192";

pub async fn measure(bench: &Bench, report: &mut Report) -> Result<()> {
    let Some(folder) = &bench.colyseus else {
        return Ok(());
    };
    for size in SIZES {
        for game in [SHARED, OWNED] {
            let cost = cost(bench, folder, Units::new(bench, game, size)).await?;
            cost.report(report, &size.work(), &format!("Colyseus, {}", game.subject));
        }
    }
    Ok(())
}

async fn cost(bench: &Bench, folder: &Path, units: Units) -> Result<Cost> {
    let mut server = Node::start(folder, &["server.js"])?;
    let port: u16 = server.line().await?.parse()?;

    let changes = bench.size(CHANGES);
    let job = json!({
        "port": port,
        "hasOwners": units.game.has_secrets,
        "entities": units.size.entities,
        "viewers": units.size.viewers,
        "rehearsal": bench.size(REHEARSAL),
        "warmUp": warm_up(changes),
        "changes": changes,
        "paceMs": PACE.as_millis(),
    });
    let mut clients = Node::start(folder, &[CLIENTS_HEAP, "clients.js", &job.to_string()])?;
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
        let line = line.context("a script of Colyseus's is stuck")??;
        line.context("a script of Colyseus's failed")
    }
}
