//! Totals and ordered folds.

mod declaring;
mod history;
mod reading;
