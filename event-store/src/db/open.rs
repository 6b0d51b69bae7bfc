//! Opening a database.

use super::database::Db;
use super::failure::unavailable;
use super::location::Location;
use super::pools::Pools;
use super::postgres::Pool;
use super::schema;
use super::sqlite::SqlitePools;
use super::statement::sql;
use crate::StoreOptions;
use roomlog_core::{Error, Result};

const SELECT_ENCODING: &str = "
    {postgres: SELECT current_setting('server_encoding')}
    {sqlite: SELECT encoding FROM pragma_encoding}";

/// SQL_ASCII stores whatever bytes it is given.
const USABLE_ENCODINGS: &[&str] = &["UTF8", "UTF-8", "SQL_ASCII"];

impl Db {
    /// Connects, and unless `options` say read-only, creates and migrates the database.
    pub(crate) async fn open(location: &str, options: &StoreOptions) -> Result<Self> {
        let location = Location::parse(location)?;
        let label = location.label();
        let pools = open_pools(location, &label, options).await?;
        Self::with_pools(pools, &label, options).await
    }

    #[cfg(feature = "simulation")]
    pub(crate) async fn over(
        medium: std::sync::Arc<dyn super::medium::Medium>,
        options: &StoreOptions,
    ) -> Result<Self> {
        Self::with_pools(Pools::Simulated(medium), "the simulated database", options).await
    }

    async fn with_pools(pools: Pools, label: &str, options: &StoreOptions) -> Result<Self> {
        let mut db = Self {
            pools,
            label: label.into(),
            timeout: options.timeout,
            read_only: options.read_only,
            distributed: false,
            schema_version: 0,
        };
        check_encoding(&db).await?;
        db.schema_version = schema::prepare(&db, options.partitions).await?;

        let mut connection = db.reader().await?;
        db.distributed = roomlog_migrations::is_distributed(&mut connection).await?;
        Ok(db)
    }
}

async fn open_pools(location: Location, label: &str, options: &StoreOptions) -> Result<Pools> {
    match location {
        Location::Postgres(mut servers) => {
            if !options.read_only {
                servers.prefer_writable();
            }
            let size = options.connections.max(1);
            let opened = Box::pin(Pool::open(servers, size)).await;
            let pool = opened.map_err(Error::Unavailable)?;
            Ok(Pools::Postgres(pool))
        }
        Location::File(path) => {
            if options.read_only && !path.exists() {
                return Err(Error::NotFound(format!("{label} does not exist")));
            }
            let opened = SqlitePools::open(&path, options).await;
            let pools = opened.map_err(|error| unavailable(label, &error))?;
            Ok(Pools::Sqlite(pools))
        }
    }
}

async fn check_encoding(db: &Db) -> Result<()> {
    let Some((encoding,)) = db.read_first::<(String,)>(sql(SELECT_ENCODING)).await? else {
        return Ok(());
    };
    if !USABLE_ENCODINGS.contains(&encoding.as_str()) {
        return Err(Error::invalid(format_args!(
            "{} is encoded in {encoding}; roomlog needs UTF-8",
            db.label
        )));
    }
    Ok(())
}
