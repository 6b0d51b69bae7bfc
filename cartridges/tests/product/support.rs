use std::io::Write;
use std::net::TcpStream;
use std::time::Duration;

use flate2::Compression;
use flate2::write::GzEncoder;
use sha2::{Digest, Sha256};
use test_support::{Binary, Served};
use tungstenite::WebSocket;
use tungstenite::client::IntoClientRequest;

pub const SECRET: &str = "a secret for the tests, and long enough";

/// The stock binary, pointed at one database.
pub fn stock(database: &str) -> Binary {
    Binary::new(env!("CARGO_BIN_EXE_roomlog"), database)
}

/// A `Set` line of a `document` room.
pub fn set(room: &str, key: &str, value: &str, rest: &str) -> String {
    format!(
        r#"{{"room":"{room}","cartridge":"document","type":"Set","data":{{"key":"{key}","value":{value}}}{rest}}}"#
    ) + "\n"
}

pub fn gzip(text: impl AsRef<[u8]>) -> Vec<u8> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
    packer
        .write_all(text.as_ref())
        .and_then(|()| packer.finish())
        .unwrap()
}

/// SHA-256 in hexadecimal.
pub fn digest(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

/// A plain connection to a host.
pub fn dial(host: &Served) -> TcpStream {
    let stream = TcpStream::connect(host.url.trim_start_matches("http://")).unwrap();
    let patience = Some(Duration::from_secs(90));
    stream
        .set_read_timeout(patience)
        .and(stream.set_write_timeout(patience))
        .and(stream.set_nodelay(true))
        .unwrap();
    stream
}

pub type Socket = WebSocket<TcpStream>;

/// A WebSocket that can send what a well-behaved client would not.
pub fn connect(host: &Served, room: &str, token: &str) -> Socket {
    let mut request = format!("{}/v1/rooms/{room}/live", host.url.replace("http", "ws"))
        .into_client_request()
        .unwrap();
    request
        .headers_mut()
        .insert("Authorization", format!("Bearer {token}").parse().unwrap());
    tungstenite::client(request, dial(host)).unwrap().0
}
