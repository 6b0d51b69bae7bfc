//! The trait through which migrations reach a database, so that this crate needs no driver.

use crate::dialect::Dialect;

/// What the runner needs of a database.
pub trait Connection: Send {
    /// How a statement fails.
    type Error;

    /// The backend.
    fn dialect(&self) -> Dialect;

    /// Runs statements, which may hold [`Dialect::expand`]'s marks.
    fn run(&mut self, script: &str) -> impl Future<Output = Result<(), Self::Error>> + Send;

    /// Runs a query for one integer. A null, or no row, is 0.
    fn integer(
        &mut self,
        query: &'static str,
    ) -> impl Future<Output = Result<i64, Self::Error>> + Send;
}
