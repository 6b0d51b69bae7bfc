//! Requests written by hand, for clients that misbehave or send what a library would not.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

/// How long an answer may take before a test fails instead of hanging.
const PATIENCE: Duration = Duration::from_secs(60);

pub fn connect(url: &str) -> TcpStream {
    let stream = TcpStream::connect(url.trim_start_matches("http://")).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream
}

/// A request's head. `request` is its method and path.
pub fn head(request: &str, headers: &[&str]) -> String {
    let headers: String = headers
        .iter()
        .map(|header| format!("{header}\r\n"))
        .collect();
    format!("{request} HTTP/1.1\r\nHost: test\r\n{headers}\r\n")
}

/// Sends a request's head, and reads nothing.
pub fn ask(url: &str, request: &str, headers: &[&str]) -> TcpStream {
    let mut stream = connect(url);
    stream.write_all(head(request, headers).as_bytes()).unwrap();
    stream
}

pub fn bearer(token: &str) -> String {
    format!("Authorization: Bearer {token}")
}

/// Reads just up to the first `end`.
#[track_caller]
pub fn read_until(stream: &mut TcpStream, end: &str) -> String {
    let mut text = Vec::new();
    while !text.ends_with(end.as_bytes()) {
        let mut byte = [0];
        if let Err(error) = stream.read_exact(&mut byte) {
            panic!(
                "no {end:?} after {:?}: {error}",
                String::from_utf8_lossy(&text)
            );
        }
        text.extend(byte);
    }
    String::from_utf8(text).unwrap()
}

/// Reads an answer's head, and returns its status.
#[track_caller]
pub fn status(stream: &mut TcpStream) -> u16 {
    read_until(stream, "\r\n\r\n")
        .split(' ')
        .nth(1)
        .unwrap()
        .parse()
        .unwrap()
}

/// The whole of an answer that has an end.
pub fn answer(url: &str, request: &str, headers: &[&str]) -> String {
    std::io::read_to_string(ask(
        url,
        request,
        &[headers, &["Connection: close"]].concat(),
    ))
    .unwrap()
}

/// History lines for a `document` room whose events have 4 KB each.
pub fn bulky_history(room: &str, events: usize) -> String {
    let value = "x".repeat(4000);
    let line = format!(
        r#"{{"room":"{room}","cartridge":"document","type":"Set","data":{{"key":"a","value":"{value}"}}}}"#
    );
    (line + "\n").repeat(events)
}
