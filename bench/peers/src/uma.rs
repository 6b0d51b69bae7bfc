//! UmaDB with its defaults, in a process of its own. Each append is conditional on its room's
//! last, as roomlog's are.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use umadb_client::{AsyncUmaDbClient, UmaDbClient};
use umadb_dcb::{DcbAppendCondition, DcbEvent, DcbEventStoreAsync, DcbQuery, DcbQueryItem};
use workload::{Appender, Appends, Board, Event};

/// What UmaDB's own binary runs. It starts a runtime, so it needs a thread that has none.
pub fn serve(folder: &str, address: &str) -> Result<()> {
    let options = umadb::CliOptions {
        db_path: folder.into(),
        listen_addr: address.into(),
        ..Default::default()
    };
    let server = std::thread::spawn(|| {
        umadb::start_server_with_cli_options(options).map_err(|error| anyhow!("{error}"))
    });
    server.join().map_err(|_| anyhow!("the server panicked"))?
}

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        if self.0.kill().is_ok() {
            let _ = self.0.wait();
        }
    }
}

struct Room {
    client: Arc<AsyncUmaDbClient>,
    name: String,
    last: Option<u64>,
}

impl Room {
    fn query(&self) -> DcbQuery {
        DcbQuery::with_items([DcbQueryItem {
            types: Vec::new(),
            tags: vec![self.name.clone()],
        }])
    }
}

impl Appender for Room {
    async fn append(&mut self, event: Event) -> Result<()> {
        let data = serde_json::to_vec(&event)?;
        let tags = vec![self.name.clone()];
        let event = DcbEvent {
            event_type: "Acted".into(),
            tags,
            data,
            ..DcbEvent::default()
        };
        let condition = DcbAppendCondition {
            fail_if_events_match: self.query(),
            after: self.last,
        };
        let position = self
            .client
            .append(vec![event], Some(condition), None)
            .await?;
        self.last = Some(position);
        Ok(())
    }

    async fn reload(self) -> Result<Board> {
        let read = self
            .client
            .read_with_head(Some(self.query()), None, false, None)
            .await?;
        let events = read.0;

        let mut board = Board::default();
        for stored in events {
            board.fold(serde_json::from_slice(&stored.event.data)?);
        }
        Ok(board)
    }
}

pub async fn append(appends: &Appends) -> Result<f64> {
    let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?.to_string();
    let child = Command::new(std::env::current_exe()?)
        .args([&appends.location, &address])
        .stdout(Stdio::null())
        .spawn()?;
    let _server = Server(child);
    tokio::time::sleep(Duration::from_secs(1)).await;

    let client = UmaDbClient::new(format!("http://{address}"))
        .connect_async()
        .await?;
    let client = Arc::new(client);
    appends
        .run(async |name| {
            Ok(Room {
                client: client.clone(),
                name,
                last: None,
            })
        })
        .await
}
