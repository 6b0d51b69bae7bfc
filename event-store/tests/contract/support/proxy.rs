//! A loopback proxy in front of the test server, to lose what the server says.

use std::sync::atomic::{AtomicBool, Ordering};

use sqlx::postgres::PgConnectOptions;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::TestDatabase;

/// A URL for the database. A connection that sends `marker` is cut when the server answers, and
/// never sees the answer.
pub async fn losing_the_reply_to(marker: &'static str, database: &TestDatabase) -> String {
    let server: PgConnectOptions = database.location().parse().unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let server = TcpStream::connect((server.get_host(), server.get_port()))
                .await
                .unwrap();
            tokio::spawn(relay(client, server, marker));
        }
    });
    with_parameters(
        database,
        &format!("host=127.0.0.1&port={port}&sslmode=disable"),
    )
}

/// The database's URL with parameters that override what it says.
pub fn with_parameters(database: &TestDatabase, parameters: &str) -> String {
    format!(
        "{}{}{parameters}",
        database.location(),
        if database.location().contains('?') {
            '&'
        } else {
            '?'
        }
    )
}

async fn relay(mut client: TcpStream, mut server: TcpStream, marker: &str) -> std::io::Result<()> {
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
        (client.split(), server.split());
    let marked = AtomicBool::new(false);
    let requests = async {
        let mut sent = Vec::new();
        loop {
            let start = sent.len();
            if from_client.read_buf(&mut sent).await? == 0 {
                return Ok(());
            }
            marked.store(
                memchr::memmem::find(&sent, marker.as_bytes()).is_some(),
                Ordering::SeqCst,
            );
            to_server.write_all(&sent[start..]).await?;
        }
    };
    let replies = async {
        let mut reply = Vec::new();
        while from_server.read_buf(&mut reply).await? > 0 && !marked.load(Ordering::SeqCst) {
            to_client.write_all(&std::mem::take(&mut reply)).await?;
        }
        Ok(())
    };
    tokio::select! {
        ended = requests => ended,
        ended = replies => ended,
    }
}
