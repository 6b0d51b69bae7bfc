//! How long play stood still, for each kind of fault.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use super::faults::Fault;

#[derive(Default)]
pub struct Standstills(BTreeMap<Vec<Fault>, Rounds>);

#[derive(Default)]
struct Rounds {
    faults_lasted: Vec<Duration>,
    play_stood_still: Vec<Duration>,
}

impl Standstills {
    pub fn add(&mut self, faults: &[Fault], lasted: Duration, standstill: Duration) {
        // All pairs go together.
        let kind = if faults.len() == 1 { faults } else { &[] };
        let rounds = self.0.entry(kind.to_vec()).or_default();
        for (durations, new) in [
            (&mut rounds.faults_lasted, lasted),
            (&mut rounds.play_stood_still, standstill),
        ] {
            durations.push(new);
            durations.sort();
        }
    }
}

impl fmt::Display for Standstills {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(
            f,
            "  fault          rounds   lasted, median   play stood still: median, longest"
        )?;
        for (kind, rounds) in &self.0 {
            let name = kind
                .first()
                .map_or("two at once".into(), |fault| format!("{fault:?}"));
            let count = rounds.faults_lasted.len();
            let lasted = rounds.faults_lasted[count / 2].as_secs_f64();
            let median = rounds.play_stood_still[count / 2].as_secs_f64();
            let longest = rounds.play_stood_still[count - 1].as_secs_f64();
            writeln!(
                f,
                "  {name:<14} {count:>6} {lasted:>14.1} s {median:>24.1} s {longest:>6.1} s"
            )?;
        }
        Ok(())
    }
}
