use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::time::{Duration, Instant};

use roomlog::Store;
use roomlog::serde_json::json;

use crate::support::*;

const REDIRECTS: u32 = 21;

#[tokio::test(flavor = "multi_thread")]
async fn redirects_ask_the_owner_twenty_times_a_second_at_most() {
    let database = TestDatabase::sqlite();
    let (host, gm) = hosting(database.location(), "");
    let owner = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", owner.local_addr().unwrap());
    let store = Store::open(database.location()).await.unwrap();
    store.claim(&[store.head("r").await.unwrap()], &address).await.unwrap();
    let health = json!({ "serving": true, "address": address }).to_string();
    std::thread::spawn(move || {
        for stream in owner.incoming().take(REDIRECTS as usize) {
            let mut stream = stream.unwrap();
            BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
            write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{health}", health.len()).unwrap();
        }
    });

    // A slow machine only makes this longer.
    let started = Instant::now();
    for _ in 0..REDIRECTS {
        host.get("/v1/rooms/r/view", &gm).problem(307, "Moved");
    }
    assert!(started.elapsed() >= Duration::from_secs(1));
}
