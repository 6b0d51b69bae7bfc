//! Read models, on both backends.

mod feed;
mod following;
mod parking;
mod support;
