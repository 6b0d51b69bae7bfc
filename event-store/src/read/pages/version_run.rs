//! Grouping a page's records by the version of the rules that wrote them.

/// Consecutive records that one version of the rules wrote.
#[derive(Clone, Copy, Debug)]
pub struct VersionRun<'a> {
    /// That version.
    pub version: &'a str,
    /// How many they are.
    pub records: usize,
}

impl<'a> VersionRun<'a> {
    /// From each record's version.
    pub(super) fn all(versions: impl Iterator<Item = &'a str>) -> Vec<Self> {
        let mut runs = Vec::<Self>::new();
        for version in versions {
            match runs.last_mut() {
                Some(run) if run.version == version => run.records += 1,
                _ => runs.push(Self {
                    version,
                    records: 1,
                }),
            }
        }
        runs
    }
}
