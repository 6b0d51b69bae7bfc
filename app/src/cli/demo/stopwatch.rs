//! Timing the demo's stages, one after another.

use std::io;
use std::time::Instant;

use crate::cli::output::Output;

pub(super) struct Stopwatch {
    out: Output,
    pub stages: Vec<Stage>,
    stage_started: Instant,
}

#[derive(serde::Serialize)]
pub(super) struct Stage {
    stage: &'static str,
    seconds: f64,
    result: String,
}

impl Stopwatch {
    pub fn start(out: Output) -> Self {
        Self {
            out,
            stages: Vec::new(),
            stage_started: Instant::now(),
        }
    }

    pub fn seconds(&self) -> f64 {
        self.stage_started.elapsed().as_secs_f64()
    }

    /// Reports a stage, and returns how many seconds it took.
    pub fn finish(&mut self, stage: &'static str, result: String) -> io::Result<f64> {
        let seconds = self.seconds();
        self.out
            .say(format_args!("{stage:<20} {seconds:>7.3} s   {result}"))?;
        self.stages.push(Stage {
            stage,
            seconds,
            result,
        });
        self.stage_started = Instant::now();
        Ok(seconds)
    }
}
