//! Progress bars on standard error. Each clears itself when dropped, and with no total only counts.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::settings::Settings;

/// Counts things that `unit` names in the plural.
pub(super) fn of_items(
    settings: &Settings,
    label: &'static str,
    unit: &str,
    total: Option<u64>,
) -> ProgressBar {
    let done = format!("{{human_pos}} {unit}");
    bar(settings, label, &done, "{human_len}", total)
}

pub(super) fn of_bytes(
    settings: &Settings,
    label: &'static str,
    total: Option<u64>,
) -> ProgressBar {
    bar(settings, label, "{bytes}", "{total_bytes}", total)
}

/// `done` and `all` are pieces of an indicatif template.
fn bar(
    settings: &Settings,
    label: &'static str,
    done: &str,
    all: &str,
    total: Option<u64>,
) -> ProgressBar {
    if !settings.shows_progress() {
        return ProgressBar::hidden();
    }

    let template = match total {
        Some(_) => format!("{{msg}} [{{bar:30}}] {done} of {all}, {{eta}} left"),
        None => format!("{{msg}} {{spinner}} {done}, {{elapsed}}"),
    };
    let style = ProgressStyle::with_template(&template)
        .expect("the template is valid")
        .progress_chars("=> ");

    ProgressBar::new(total.unwrap_or(0))
        .with_style(style)
        .with_message(label)
        .with_finish(ProgressFinish::AndClear)
}
