use roomlog_core::Code;
use roomlog_core::{Refusal, Result};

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

/// Refuses a version that this binary loads its rooms from, or that an open release wants.
pub async fn check_retirable(snapshots: &Snapshots, cartridge: &str, version: u32) -> Result<()> {
    snapshots.check_retirable(cartridge, version).await
}

/// Counts the snapshots of one version of a cartridge, and with `delete` deletes them, a few rooms at a time.
pub async fn retire(
    snapshots: &Snapshots,
    cartridge: &str,
    version: u32,
    delete: bool,
) -> Result<Retired> {
    snapshots.retire(cartridge, version, delete).await
}

impl Snapshots {
    async fn check_retirable(&self, cartridge: &str, version: u32) -> Result<()> {
        let wants =
            |release: &Release| release.state.is_open() && release.wants(cartridge, version);
        let message = if self.cartridges.get(cartridge)?.snapshot_format().version() == version {
            format!("this binary loads {cartridge} rooms from version {version}")
        } else if let Some(release) = crate::Releases::of(self)
            .all()
            .await?
            .into_iter()
            .find(wants)
        {
            format!(
                "release {:?} wants version {version}: cancel it first",
                release.name
            )
        } else {
            return Ok(());
        };
        Err(Refusal::new(Code::VersionInUse, message).into())
    }

    async fn retire(&self, cartridge: &str, version: u32, delete: bool) -> Result<Retired> {
        let mut retired = Retired::default();
        for part in 0..self.store.partitions().into() {
            let mut heads = self.store.rooms().in_partition(part, -1, PAGE).await?;
            while let Some(last) = heads.last() {
                let of_cartridge = heads.iter().filter(|head| head.room.cartridge == cartridge);
                let rooms: Vec<_> = of_cartridge.map(|head| head.room.key.id).collect();
                let sizes = table::sizes(self.store.db(), part, &rooms, version).await?;
                if delete && !sizes.is_empty() {
                    table::delete_version(self.store.db(), part, &rooms, version).await?;
                }
                retired.snapshots += sizes.len() as u64;
                retired.bytes += sizes.iter().sum::<u64>();
                heads = self
                    .store
                    .rooms()
                    .in_partition(part, last.room.key.id, PAGE)
                    .await?;
            }
        }
        if delete {
            crate::Releases::of(self).reopen(cartridge, version).await?;
        }
        Ok(retired)
    }
}
