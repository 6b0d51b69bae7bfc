/// What can be asked of a table.
#[roomlog::data]
pub enum Command {
    /// Chat.
    Say {
        /// The words.
        text: String,
    },
}
