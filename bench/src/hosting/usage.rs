//! What Linux says of a host's process.

use anyhow::Result;
use test_support::Served;

const TICKS_A_SECOND: f64 = 100.0;

/// So far, to the hundredth.
pub fn cpu_seconds(host: &Served) -> Result<f64> {
    let stat = read_proc(host, "stat")?;
    // The program's name, in parentheses, may have spaces.
    let after_name = stat.rsplit(')').next().unwrap_or_default();
    let user_and_system = after_name.split_whitespace().skip(11).take(2);

    let mut ticks = 0.0;
    for field in user_and_system {
        ticks += field.parse::<f64>()?;
    }
    Ok(ticks / TICKS_A_SECOND)
}

fn read_proc(host: &Served, file: &str) -> std::io::Result<String> {
    let id = host.process.0.id();
    std::fs::read_to_string(format!("/proc/{id}/{file}"))
}
