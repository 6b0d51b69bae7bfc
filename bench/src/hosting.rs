//! The suites that put one `serve` process under many rooms' WebSocket clients.

mod client;
mod trial;

use anyhow::{Result, ensure};

use self::trial::{CLIENTS_A_ROOM, SPARE_FILES, Trial};
use crate::bench::Bench;
use crate::report::Report;

/// The rooms in the suites `sealing` and `scripts`. `host` takes `--rooms`.
const ROOMS: u64 = 1000;

pub async fn measure(bench: &Bench, report: &mut Report) -> Result<()> {
    let (_, files) = rlimit::Resource::NOFILE.get()?;
    rlimit::increase_nofile_limit(files)?;
    let most_rooms = files.saturating_sub(SPARE_FILES) / CLIENTS_A_ROOM;
    ensure!(
        bench.size(bench.rooms) <= most_rooms,
        "the limit of {files} open files allows {most_rooms} rooms: raise it, or lower --rooms"
    );

    for nth in 1..=bench.runs {
        for backend in bench.backends() {
            let work = format!("host, {}", backend.name());
            let first = Trial {
                measures_dormancy: nth == 1 && bench.step.is_none(),
                ..Trial::new(work.clone(), backend, bench.size(bench.rooms))
            };
            let kept_up = step_up(bench, report, first, most_rooms).await?;
            report.add(&work, "rooms with no overrun", "", kept_up as f64);
        }
    }
    Ok(())
}

/// The same load on a host that has old records to seal all the while, and on one that leaves them.
pub async fn beside_sealing(bench: &Bench, report: &mut Report) -> Result<()> {
    rlimit::increase_nofile_limit(u64::MAX)?;
    for _ in 0..bench.runs {
        for backend in bench.backends() {
            for (name, flags) in [("not sealing", "--seal-after 1000y"), ("sealing", "")] {
                let work = format!("{name}, {}", backend.name());
                let trial = Trial {
                    backlog: bench.size(200_000),
                    flags,
                    ..Trial::new(work, backend, bench.size(ROOMS))
                };
                trial.run(bench, report).await?;
            }
        }
    }
    Ok(())
}

/// The same load, with the game as a script.
pub async fn of_script(bench: &Bench, report: &mut Report) -> Result<()> {
    rlimit::increase_nofile_limit(u64::MAX)?;
    for _ in 0..bench.runs {
        for backend in bench.backends() {
            let work = format!("host of a script, {}", backend.name());
            let trial = Trial {
                is_script: true,
                ..Trial::new(work, backend, bench.size(ROOMS))
            };
            trial.run(bench, report).await?;
        }
    }
    Ok(())
}

/// Returns the most rooms with which no tick overran, or 0 if one did at the first trial.
async fn step_up(
    bench: &Bench,
    report: &mut Report,
    mut trial: Trial,
    most_rooms: u64,
) -> Result<u64> {
    let mut kept_up = 0;
    while trial.run(bench, report).await? == 0.0 {
        kept_up = trial.rooms;
        let Some(step) = bench.step else {
            break;
        };
        if trial.rooms == most_rooms {
            let work = &trial.work;
            report.add(work, "stopped by the limit on open files", "", 1.0);
            break;
        }
        trial.rooms = most_rooms.min(trial.rooms + bench.size(step));
        trial.work = format!("host, {}, {} rooms", trial.backend.name(), trial.rooms);
    }
    Ok(kept_up)
}
