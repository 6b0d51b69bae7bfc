//! The arguments that name a projection, and perhaps one room of it.

#[derive(Debug, clap::Args)]
pub(in crate::cli) struct Target {
    /// The projection's name
    pub name: String,
    /// Only this room
    #[arg(long)]
    pub room: Option<String>,
}
