//! Showing that a journal is unaltered.
