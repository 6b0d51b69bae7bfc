/// Consecutive records that one version of the rules wrote.
#[derive(Clone, Copy, Debug)]
pub(in crate::read) struct VersionRun<'a> {
    pub version: &'a str,
    pub records: usize,
}

impl<'a> VersionRun<'a> {
    /// From each record's version.
    pub fn all(versions: impl Iterator<Item = &'a str>) -> Vec<Self> {
        let mut runs = Vec::<Self>::new();
        for version in versions {
            match runs.last_mut() {
                Some(run) if run.version == version => run.records += 1,
                _ => runs.push(Self { version, records: 1 }),
            }
        }
        runs
    }
}
