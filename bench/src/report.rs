//! The figures, and how they stand against the targets.

use std::io::Write;

use serde_json::{Value, json};

use crate::targets::{Bound, TARGETS, Target};

#[derive(Default)]
pub struct Report(Vec<Figure>);

pub struct Figure {
    pub work: String,
    pub subject: String,
    unit: &'static str,
    /// In order of size.
    samples: Vec<f64>,
}

impl Figure {
    pub fn median(&self) -> f64 {
        percentile(&self.samples, 50)
    }

    fn range(&self) -> (f64, f64) {
        (self.samples[0], percentile(&self.samples, 100))
    }
}

pub const RATE: &str = "events/s";

pub fn percentile(sorted: &[f64], percent: usize) -> f64 {
    sorted[(sorted.len() * percent).div_ceil(100).max(1) - 1]
}

/// To three significant digits.
pub fn rounded(value: f64) -> String {
    let digits = 2 - value.abs().max(0.01).log10().floor() as i32;
    format!(
        "{:.*}",
        digits.clamp(0, 2) as usize,
        (value * 10f64.powi(digits)).round() / 10f64.powi(digits)
    )
}

impl Report {
    pub fn add(&mut self, work: &str, subject: &str, unit: &'static str, sample: f64) {
        eprintln!("{work}: {subject}: {} {unit}", rounded(sample));
        match self
            .0
            .iter_mut()
            .find(|figure| figure.work == work && figure.subject == subject)
        {
            Some(figure) => figure.samples.insert(
                figure.samples.partition_point(|other| *other < sample),
                sample,
            ),
            None => self.0.push(Figure {
                work: work.into(),
                subject: subject.into(),
                unit,
                samples: vec![sample],
            }),
        }
    }

    pub fn of<'a>(&'a self, work: &'a str) -> impl Iterator<Item = &'a Figure> {
        self.0.iter().filter(move |figure| figure.work == work)
    }

    fn median(&self, (work, subject): (&str, &str)) -> Option<f64> {
        self.of(work)
            .find(|figure| figure.subject == subject)
            .map(Figure::median)
    }

    /// The targets that were measured, each with its result and whether that meets it.
    fn verdicts(&self) -> impl Iterator<Item = (&'static Target, f64, bool)> {
        TARGETS.iter().filter_map(|target| {
            let result = self.median(target.figure)?
                / target.over.map_or(Some(1.0), |over| self.median(over))?;
            let met = match target.bound {
                Bound::AtLeast(least) => result >= least,
                Bound::AtMost(most) => result <= most,
            };
            Some((target, result, met))
        })
    }

    pub fn print(&self) -> std::io::Result<()> {
        let mut out = tabwriter::TabWriter::new(std::io::stdout());
        writeln!(out, "\nwork\tsubject\tmedian\tleast\tmost\tunit")?;
        for figure @ Figure {
            work,
            subject,
            unit,
            ..
        } in &self.0
        {
            let [median, least, most] =
                [figure.median(), figure.range().0, figure.range().1].map(rounded);
            writeln!(out, "{work}\t{subject}\t{median}\t{least}\t{most}\t{unit}")?;
        }
        writeln!(out, "\nfigure\tover\tresult\ttarget")?;
        for (
            Target {
                figure,
                over,
                bound,
            },
            result,
            met,
        ) in self.verdicts()
        {
            let over = over.map(|(work, subject)| {
                if work == figure.0 {
                    subject.into()
                } else {
                    format!("{work}: {subject}")
                }
            });
            let (over, result, verdict) = (
                over.unwrap_or_default(),
                rounded(result),
                if met { "met" } else { "MISSED" },
            );
            writeln!(
                out,
                "{}: {}\t{over}\t{result}\t{bound}\t{verdict}",
                figure.0, figure.1
            )?;
        }
        out.flush()
    }

    pub fn json(&self) -> Value {
        let figures = self.0.iter().map(|figure @ Figure { work, subject, unit, samples }| {
            json!({ "work": work, "subject": subject, "unit": unit, "median": figure.median(), "samples": samples })
        });
        let targets = self.verdicts().map(|(Target { figure, over, bound }, result, met)| {
            json!({ "figure": figure, "over": over, "result": result, "target": bound.to_string(), "met": met })
        });
        json!({ "figures": figures.collect::<Vec<_>>(), "targets": targets.collect::<Vec<_>>() })
    }
}
