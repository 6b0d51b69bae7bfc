//! Bars for the works that peers do too.

use crate::report::{Figure, Report, rounded};

const WORKS: &[&str] = &[
    "append, 1 writer",
    "append, 16 writers",
    "append, 64 writers",
    "append, 64 writers in 4 processes",
    "append, 64 writers, full database",
    "replay, contiguous",
    "replay, interleaved",
];
const LABELS_END: f64 = 250.0;
const LONGEST_BAR: f64 = 420.0;
const LINE: u32 = 19;

pub fn draw(report: &Report) -> String {
    let mut shapes = String::new();
    let mut y = 0;
    for work in WORKS {
        let figures: Vec<_> = report
            .of(work)
            .filter(|figure| !figure.subject.contains("alone"))
            .collect();
        let medians = figures.iter().map(|figure| figure.median());
        let Some(most) = medians.reduce(f64::max) else {
            continue;
        };

        y += LINE + 10;
        shapes +=
            &format!(r#"<text x="12" y="{y}" font-weight="bold">{work} (events a second)</text>"#);
        for figure in figures {
            y += LINE;
            shapes += &bar(figure, y, figure.median() / most * LONGEST_BAR);
        }
    }

    let height = y + LINE;
    let mut svg = String::from(r#"<svg xmlns="http://www.w3.org/2000/svg" "#);
    svg += &format!(r#"font-family="sans-serif" font-size="13" width="750" height="{height}">"#);
    svg += r#"<rect width="100%" height="100%" fill="white"/>"#;
    format!("{svg}\n{shapes}</svg>\n")
}

fn bar(figure: &Figure, y: u32, width: f64) -> String {
    let (label, colour) = match figure.subject.as_str() {
        floor if floor.starts_with("bare") => (floor.into(), "#c9ccd1"),
        peer @ ("cqrs-es" | "UmaDB") => (peer.into(), "#d98a3d"),
        backend => (format!("roomlog, {backend}"), "#2f6fb5"),
    };

    let label_x = LABELS_END - 8.0;
    let label = format!(r#"<text x="{label_x}" y="{y}" text-anchor="end">{label}</text>"#);

    let top = y - 12;
    let rectangle = format!(
        r#"<rect x="{LABELS_END}" y="{top}" width="{width:.0}" height="15" fill="{colour}"/>"#
    );

    let median = rounded(figure.median());
    let value_x = LABELS_END + width + 6.0;
    let value = format!(r#"<text x="{value_x:.0}" y="{y}">{median}</text>"#);

    format!("{label}{rectangle}{value}\n")
}
