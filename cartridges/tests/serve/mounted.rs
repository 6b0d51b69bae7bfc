use roomlog::axum::http::request::Parts;
use roomlog::axum::{self, Router};
use roomlog::server::{Access, Authenticate, Guests, Identity, ServerOptions, Tokens};

use crate::support::*;

struct Cookies;

impl Authenticate for Cookies {
    async fn identify(&self, _: Option<&str>, request: &Parts) -> Result<Identity, String> {
        let actor = request
            .headers
            .get("cookie")
            .and_then(|cookie| cookie.to_str().ok())
            .ok_or("sign in")?;
        Ok(Identity {
            actor: actor.into(),
            access: Access::Gm,
            room: None,
            expires: None,
        })
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_router_mounts_in_another_server_with_its_own_authentication() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    let database = TestDatabase::sqlite();
    let store = roomlog::Store::open(database.location()).await.unwrap();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let mut options = ServerOptions::at(&format!("http://{address}/game"));
    options.guests = Some(Guests::new(Tokens::new(SECRET.as_bytes()).unwrap()));
    let server = roomlog_cartridges::app().start(&store, options).unwrap();
    tokio::spawn(
        axum::serve(
            listener,
            Router::new().nest("/game", server.router(Cookies)),
        )
        .into_future(),
    );
    server.host().create("r", "document").await.unwrap();

    // A foreign page can make up a token, and its browser adds the cookie.
    let foreign = "Origin: https://other.example.com\r\nAuthorization: Bearer x\r\nCookie: ann\r\n";
    // Only guests' tokens are taken without asking.
    let gm = token(&stock(database.location()), "gm", "gm", "");
    let under_guests_secret = format!("Authorization: Bearer {gm}\r\n");

    for (cookie, expected) in [
        ("", "sign in"),
        (foreign, "sign in"),
        (&under_guests_secret, "sign in"),
        ("Cookie: ann\r\n", r#""view":{"entries":{}}"#),
    ] {
        let (mut stream, mut answer) = (
            tokio::net::TcpStream::connect(address).await.unwrap(),
            String::new(),
        );
        stream
            .write_all(format!("GET /game/v1/rooms/r/view HTTP/1.0\r\n{cookie}\r\n").as_bytes())
            .await
            .unwrap();
        stream.read_to_string(&mut answer).await.unwrap();
        assert!(answer.contains(expected), "{answer}");
    }
    server.drain().await;
}
