//! The figures, and how they stand against the targets.

use std::io::Write;
use std::time::Duration;

use serde_json::{Value, json};
use tabwriter::TabWriter;

use crate::targets::{FigureName, TARGETS, Target};

pub const RATE: &str = "events/s";

pub fn milliseconds(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e3
}

pub fn percentile(sorted: &[f64], percent: usize) -> f64 {
    let rank = (sorted.len() * percent).div_ceil(100).max(1);
    sorted[rank - 1]
}

/// To three significant digits.
pub fn rounded(value: f64) -> String {
    let magnitude = value.abs().max(0.01).log10().floor() as i32;
    let decimals = 2 - magnitude;
    let scale = 10f64.powi(decimals);
    let rounded = (value * scale).round() / scale;

    let shown_decimals = decimals.clamp(0, 2) as usize;
    format!("{rounded:.shown_decimals$}")
}

pub struct Figure {
    work: String,
    pub subject: String,
    unit: &'static str,
    /// In order of size.
    samples: Vec<f64>,
}

impl Figure {
    pub fn median(&self) -> f64 {
        percentile(&self.samples, 50)
    }

    fn row(&self) -> String {
        let median = rounded(self.median());
        let least = rounded(percentile(&self.samples, 0));
        let most = rounded(percentile(&self.samples, 100));
        format!(
            "{}\t{}\t{median}\t{least}\t{most}\t{}",
            self.work, self.subject, self.unit
        )
    }

    fn json(&self) -> Value {
        json!({
            "work": self.work,
            "subject": self.subject,
            "unit": self.unit,
            "median": self.median(),
            "samples": self.samples,
        })
    }
}

/// A target that was measured.
struct Verdict {
    target: &'static Target,
    result: f64,
}

impl Verdict {
    fn is_met(&self) -> bool {
        self.target.bound.admits(self.result)
    }

    fn row(&self) -> String {
        let (work, subject) = self.target.figure;
        let over = match self.target.over {
            None => String::new(),
            Some((over_work, over_subject)) if over_work == work => over_subject.into(),
            Some((over_work, over_subject)) => format!("{over_work}: {over_subject}"),
        };
        let result = rounded(self.result);
        let bound = self.target.bound;
        let verdict = if self.is_met() { "met" } else { "MISSED" };
        format!("{work}: {subject}\t{over}\t{result}\t{bound}\t{verdict}")
    }

    fn json(&self) -> Value {
        json!({
            "figure": self.target.figure,
            "over": self.target.over,
            "result": self.result,
            "target": self.target.bound.to_string(),
            "met": self.is_met(),
        })
    }
}

#[derive(Default)]
pub struct Report {
    figures: Vec<Figure>,
}

impl Report {
    pub fn add(&mut self, work: &str, subject: &str, unit: &'static str, sample: f64) {
        eprintln!("{work}: {subject}: {} {unit}", rounded(sample));

        let known = self
            .figures
            .iter_mut()
            .find(|figure| figure.work == work && figure.subject == subject);
        match known {
            Some(figure) => {
                let place = figure.samples.partition_point(|other| *other < sample);
                figure.samples.insert(place, sample);
            }
            None => self.figures.push(Figure {
                work: work.into(),
                subject: subject.into(),
                unit,
                samples: vec![sample],
            }),
        }
    }

    pub fn of<'a>(&'a self, work: &'a str) -> impl Iterator<Item = &'a Figure> {
        self.figures
            .iter()
            .filter(move |figure| figure.work == work)
    }

    fn median(&self, (work, subject): FigureName) -> Option<f64> {
        self.of(work)
            .find(|figure| figure.subject == subject)
            .map(Figure::median)
    }

    fn verdicts(&self) -> impl Iterator<Item = Verdict> {
        TARGETS.iter().filter_map(|target| {
            let mut result = self.median(target.figure)?;
            if let Some(over) = target.over {
                result /= self.median(over)?;
            }
            Some(Verdict { target, result })
        })
    }

    pub fn print(&self) -> std::io::Result<()> {
        let mut out = TabWriter::new(std::io::stdout());
        writeln!(out, "\nwork\tsubject\tmedian\tleast\tmost\tunit")?;
        for figure in &self.figures {
            writeln!(out, "{}", figure.row())?;
        }

        writeln!(out, "\nfigure\tover\tresult\ttarget")?;
        for verdict in self.verdicts() {
            writeln!(out, "{}", verdict.row())?;
        }
        out.flush()
    }

    pub fn json(&self) -> Value {
        let figures: Vec<_> = self.figures.iter().map(Figure::json).collect();
        let targets: Vec<_> = self.verdicts().map(|verdict| verdict.json()).collect();
        json!({ "figures": figures, "targets": targets })
    }
}
