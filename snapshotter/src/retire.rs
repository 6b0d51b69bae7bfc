use roomlog_event_store::{Refusal, Result};

use crate::{Release, Snapshots, table};

/// Rooms whose snapshots one statement deletes.
const PAGE: usize = 256;

/// The snapshots of one version.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Retired {
    /// How many there are, or were.
    pub snapshots: u64,
    /// Their size.
    pub bytes: u64,
}

impl Snapshots {
    /// Refuses a version that this binary loads its rooms from, or that an open release wants.
    pub async fn check_retirable(&self, cartridge: &str, version: u32) -> Result<()> {
        let wants =
            |release: &Release| release.state.is_open() && release.wants(cartridge, version);
        let message = if self.formats.get(cartridge)?.version() == version {
            format!("this binary loads {cartridge} rooms from version {version}")
        } else if let Some(release) = self.releases().await?.into_iter().find(wants) {
            format!(
                "release {:?} wants version {version}: cancel it first",
                release.name
            )
        } else {
            return Ok(());
        };
        Err(Refusal::new("VersionInUse", message).into())
    }

    /// Counts the snapshots of one version of a cartridge, and with `delete` deletes them, a few rooms at a time.
    pub async fn retire(&self, cartridge: &str, version: u32, delete: bool) -> Result<Retired> {
        let mut retired = Retired::default();
        for part in 0..self.store.partitions().into() {
            let mut heads = self.store.rooms_in(part, -1, PAGE).await?;
            while let Some(last) = heads.last() {
                let of_cartridge = heads.iter().filter(|head| head.room.cartridge == cartridge);
                let rooms: Vec<_> = of_cartridge.map(|head| head.room.key.id).collect();
                let sizes = table::sizes(self.store.db(), part, &rooms, version).await?;
                if delete && !sizes.is_empty() {
                    table::delete_version(self.store.db(), part, &rooms, version).await?;
                }
                retired.snapshots += sizes.len() as u64;
                retired.bytes += sizes.iter().sum::<u64>();
                heads = self.store.rooms_in(part, last.room.key.id, PAGE).await?;
            }
        }
        if delete {
            self.reopen_releases(cartridge, version).await?;
        }
        Ok(retired)
    }
}
