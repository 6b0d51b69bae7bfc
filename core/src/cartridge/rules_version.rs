//! The version of a cartridge's rules, as numbers that can be compared.

use std::fmt;

/// The version of a cartridge's rules. Later ones compare as greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct RulesVersion {
    /// Raised when rooms must be migrated.
    pub major: u32,
    /// The second number.
    pub minor: u32,
    /// The third.
    pub patch: u32,
}

impl RulesVersion {
    /// `major.minor.patch`.
    pub const fn new(major: u32, minor: u32, patch: u32) -> Self {
        Self {
            major,
            minor,
            patch,
        }
    }

    /// From a record's text. An import may have given any, so a number that is not there is 0.
    pub fn of(text: &str) -> Self {
        let mut numbers = text
            .split(['.', '-', '+'])
            .map_while(|part| part.parse().ok());
        let mut next = || numbers.next().unwrap_or(0);
        Self::new(next(), next(), next())
    }
}

impl fmt::Display for RulesVersion {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}.{}", self.major, self.minor, self.patch)
    }
}
