//! Commands that change nothing: one that the fold refuses, and one whose id is stored already.

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use test_support::Served;

use super::installation::{Installation, Program};
use super::room::{Cost, Room, warm_up};
use super::units::{LARGE, REFUSAL, SHARED, SMALL, Units, refused_command};
use crate::bench::Bench;
use crate::fill;
use crate::report::Report;
use crate::socket::{Kind, Socket};
use crate::usage;

/// Of each kind. With their warm-ups they stay within what one actor may send at once.
const COMMANDS: u64 = 2000;

/// Enough for the snapshot that follows a load to be stored.
const CHANGES_FIRST: u64 = 40;

pub async fn measure(bench: &Bench, report: &mut Report) -> Result<()> {
    for size in [SMALL, LARGE] {
        let work = format!("unshown, {}", size.name);
        let units = Units::new(bench, SHARED, size);
        let installation = Installation::new(bench, Program::This, &units.history("room")).await?;
        let host = installation.serve();
        let mut room = Room::join(&host, "room", units.size.viewers).await?;
        let nth_change = |nth| units.change(nth);
        room.play(bench.size(CHANGES_FIRST), nth_change).await?;
        let socket = &mut room.sockets[0];

        let refused = cost(bench, &host, socket, refuse).await?;
        refused.report(report, &work, "refused");

        let id = fill::command_id();
        let command = units.change(room.changes).command;
        let first_answer = stored_at(socket, &id, &command).await?;
        let resend = async |socket: &mut Socket| {
            let answer = stored_at(socket, &id, &command).await?;
            ensure!(answer == first_answer, "a resent command was stored again");
            Ok(())
        };
        let resent = cost(bench, &host, socket, resend).await?;
        resent.report(report, &work, "resent");
    }
    Ok(())
}

/// Each is sent when the last has been answered.
async fn cost(
    bench: &Bench,
    host: &Served,
    socket: &mut Socket,
    send: impl AsyncFn(&mut Socket) -> Result<()>,
) -> Result<Cost> {
    let commands = bench.size(COMMANDS);
    for _ in 0..warm_up(commands) {
        send(socket).await?;
    }

    let bytes_before = socket.bytes_received;
    let sending = async {
        for _ in 0..commands {
            send(socket).await?;
        }
        Ok(())
    };
    let ((), used) = usage::during(host.process.0.id(), sending).await?;
    let bytes = socket.bytes_received - bytes_before;
    Ok(Cost::new(used.cpu, bytes, commands))
}

async fn refuse(socket: &mut Socket) -> Result<()> {
    let id = fill::command_id();
    socket.command(&id, &refused_command()).await?;
    let answer = socket.expect(&[Kind::Refused, Kind::Ack]).await?;
    let code = answer.fields()?.code;
    ensure!(code == Some(REFUSAL), "the refusal's code was {code:?}");
    Ok(())
}

async fn stored_at(socket: &mut Socket, id: &str, command: &Value) -> Result<String> {
    socket.command(id, command).await?;
    let answer = socket.expect(&[Kind::Ack]).await?;
    Ok(answer.fields()?.at.context("an ack has no `at`")?.into())
}
