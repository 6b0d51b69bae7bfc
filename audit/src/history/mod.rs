//! Searching and explaining what happened.
