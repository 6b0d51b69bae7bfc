//! One `serve` process under many rooms' WebSocket clients.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures_util::{SinkExt, StreamExt};
use roomlog::Time;
use roomlog::server::{Access, Tokens};
use serde_json::json;
use test_support::{Binary, Served, TestDatabase};
use tokio::net::TcpStream;
use tokio::time::Instant;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::{WebSocketStream, client_async_with_config};
use workload::{Board, Event, event};

use crate::releasing::milliseconds;
use crate::replaying::replay;
use crate::report::{Report, percentile};
use crate::{Bench, HOST, backends, fill};

const SECRET: &str = "for a throwaway host on the loopback interface";
const CLIENTS_A_ROOM: usize = 4;
const SECOND: Duration = Duration::from_secs(1);

type Socket = WebSocketStream<TcpStream>;

pub async fn measure(bench: &Bench, report: &mut Report) -> Result<()> {
    for nth in 1..=bench.runs {
        for (backend, database) in backends().await {
            run(bench, &database, nth == 1, |subject, unit, sample| {
                report.add(&format!("host, {backend}"), subject, unit, sample)
            })
            .await?;
        }
    }
    Ok(())
}

async fn run(
    bench: &Bench,
    database: &TestDatabase,
    then_hide: bool,
    mut add: impl FnMut(&str, &'static str, f64),
) -> Result<()> {
    let rooms: Vec<_> = (0..bench.size(1000))
        .map(|room| format!("room-{room}"))
        .collect();
    let line = |number: usize| move |nth| fill::line(0, (format!("room-{number}"), nth));
    let earlier = (0..rooms.len()).flat_map(|number| (0..earlier_events(number)).map(line(number)));
    let (snapshots, _) = fill::import(database, earlier).await?;
    let program = std::env::current_exe()?.display().to_string();
    let binary = Binary::new(program.leak(), database.location())
        .with(HOST, "1")
        .with("ROOMLOG_SECRET", SECRET);
    binary.get("projections run --until-idle");
    let host = Served::start(
        &binary,
        "--room-dormant-after-ms 200 --keepalive-after-dormant-ms 0",
    );
    let process = Process(host.process.0.id());

    let mut tables = Vec::new();
    for room in &rooms {
        let seats = (0..CLIENTS_A_ROOM).map(|seat| connect(&host.url, room, seat));
        tables.push(futures_util::future::try_join_all(seats).await?);
    }
    let (commands, start, used) = (
        bench.size(15).max(2),
        Instant::now() + SECOND,
        process.cpu()?,
    );
    let playing = tables.into_iter().enumerate().map(|(nth, sockets)| {
        tokio::spawn(play(
            sockets,
            start + SECOND * nth as u32 / rooms.len() as u32,
            earlier_events(nth),
            commands,
        ))
    });
    let (mut sockets, mut waits) = (Vec::new(), Vec::new());
    for played in futures_util::future::try_join_all(playing).await? {
        let (table, waited) = played?;
        sockets.extend(table);
        waits.extend(waited);
    }
    waits.sort_by(f64::total_cmp);
    add("acknowledgement, p50", "ms", percentile(&waits, 50));
    add("acknowledgement, p99", "ms", percentile(&waits, 99));
    add("tick overruns", "", host.metric("tick_overrun_total"));
    add(
        "CPU in play",
        "% of a core",
        100.0 * (process.cpu()? - used) / commands as f64,
    );
    add("peak memory", "MB", process.peak_megabytes()?);

    if then_hide {
        add(
            "CPU with every room Dormant",
            "% of a core",
            dormant_load(bench, &host, sockets).await?,
        );
    }

    for (number, room) in rooms.iter().enumerate() {
        let expected = Board::after(earlier_events(number) + commands);
        ensure!(
            replay(snapshots.store(), room).await? == expected,
            "{room} lacks what was acknowledged"
        );
    }
    Ok(())
}

/// Over a whole period of the connections' pings.
async fn dormant_load(bench: &Bench, host: &Served, sockets: Vec<Socket>) -> Result<f64> {
    let (rooms, mut clients) = (sockets.len() / CLIENTS_A_ROOM, tokio::task::JoinSet::new());
    for mut socket in sockets {
        socket
            .send(
                json!({ "type": "visibility", "visible": false })
                    .to_string()
                    .into(),
            )
            .await?;
        // Reading answers the pings.
        clients.spawn(async move { while let Some(Ok(_)) = socket.next().await {} });
    }
    let all_dormant = || host.metric(r#"rooms{liveness="dormant"}"#) == rooms as f64;
    test_support::wait_until("every room is Dormant", all_dormant);
    tokio::time::sleep(Duration::from_millis(bench.size(3000))).await;
    let (process, window) = (
        Process(host.process.0.id()),
        Duration::from_millis(bench.size(30_000)),
    );
    let used = process.cpu()?;
    tokio::time::sleep(window).await;
    let load = 100.0 * (process.cpu()? - used) / window.as_secs_f64();
    ensure!(
        all_dormant() && clients.try_join_next().is_none(),
        "a room or a client was lost"
    );
    Ok(load)
}

/// Every piece is on the board by then, and routine snapshots fall due during the run.
fn earlier_events(room: usize) -> u64 {
    200 + room as u64 * 7 % 300
}

#[expect(clippy::disallowed_methods, reason = "tokens go by the wall clock")]
async fn connect(url: &str, room: &str, seat: usize) -> Result<Socket> {
    let (address, expires) = (
        url.trim_start_matches("http://"),
        Time::now() + 3600 * SECOND,
    );
    let token = Tokens::new(SECRET.as_bytes())?.issue(
        &format!("{room}-{seat}"),
        Access::Player,
        Some(room),
        expires,
    )?;
    let mut request = format!("ws://{address}/v1/rooms/{room}/live").into_client_request()?;
    request
        .headers_mut()
        .insert("Authorization", format!("Bearer {token}").parse()?);
    let stream = TcpStream::connect(address).await?;
    stream.set_nodelay(true)?;
    let small = WebSocketConfig::default().read_buffer_size(4096);
    let (mut socket, _) = client_async_with_config(request, stream, Some(small)).await?;
    expect(&mut socket, &["view"]).await?;
    Ok(socket)
}

/// A command a second, from each seat in turn. Waits count from when a command was due, so a stall hides none.
async fn play(
    mut sockets: Vec<Socket>,
    start: Instant,
    earlier: u64,
    commands: u64,
) -> Result<(Vec<Socket>, Vec<f64>)> {
    let mut waits = Vec::new();
    for nth in 0..commands {
        let (due, Event::Acted(action)) = (start + SECOND * nth as u32, event(earlier + nth));
        let mut command = serde_json::to_value(action)?;
        command["type"] = "Acted".into();
        tokio::time::sleep_until(due).await;
        sockets.rotate_left(1);
        sockets[0]
            .send(
                json!({ "type": "command", "id": fill::command_id(), "command": command })
                    .to_string()
                    .into(),
            )
            .await?;
        let shown_first = expect(&mut sockets[0], &["ack", "patch"]).await? == "patch";
        if shown_first {
            expect(&mut sockets[0], &["ack"]).await?;
        }
        waits.push(milliseconds(due.elapsed()));
        for socket in &mut sockets[usize::from(shown_first)..] {
            expect(socket, &["patch"]).await?;
        }
    }
    Ok((sockets, waits))
}

/// Reads up to a message of one of these types.
async fn expect(socket: &mut Socket, types: &[&str]) -> Result<String> {
    #[derive(serde::Deserialize)]
    struct Typed<'a> {
        r#type: &'a str,
    }
    loop {
        let message = tokio::time::timeout(60 * SECOND, socket.next())
            .await?
            .context("the host hung up")??;
        match message
            .is_text()
            .then(|| serde_json::from_str::<Typed>(message.to_text().ok()?).ok())
            .flatten()
        {
            Some(Typed {
                r#type: "refused" | "closing",
            }) => bail!("the host said {message}"),
            Some(Typed { r#type }) if types.contains(&r#type) => return Ok(r#type.into()),
            _ => {}
        }
    }
}

/// What Linux says of a process.
struct Process(u32);

impl Process {
    /// Seconds of CPU so far, to the hundredth.
    fn cpu(&self) -> Result<f64> {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.0))?;
        let user_and_system = stat
            .rsplit(')')
            .next()
            .unwrap_or_default()
            .split_whitespace()
            .skip(11)
            .take(2);
        Ok(user_and_system
            .map(str::parse::<f64>)
            .sum::<Result<f64, _>>()?
            / 100.0)
    }

    fn peak_megabytes(&self) -> Result<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.0))?;
        let line = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB"));
        Ok(line.context("no peak is given")?.parse::<f64>()? * 1.024e-3)
    }
}
