//! The build to release: another state, a new version of `Spent`, a new type, and a route and a
//! sign-in of its own.

use roomlog::App;
use roomlog::axum::Router;
use roomlog::axum::extract::State;
use roomlog::axum::http::request::Parts;
use roomlog::axum::routing::get;
use roomlog::server::{Access, Authenticate, Identity, Problem, Server};

rollout::ledger! {
    mod new, version 2,
    state { spent: u64, earned: u64, taxed: u64 }
    events { Earned { coins: u64 }, Spent { coins: u64, on: Option<String> }, Taxed { coins: u64 } }
    fold |ledger| {
        Event::Earned { coins } => ledger.earned += coins,
        Event::Spent { coins, .. } => ledger.spent += coins,
        Event::Taxed { coins } => ledger.taxed += coins,
    }
    upcasters |upcasters| upcasters
        .rename("Tipped", 1, ("Earned", 1), |tip: roomlog::serde_json::Value| tip)
        .revise("Spent", 1, |spent: roomlog::serde_json::Value| spent)
}

fn main() -> std::process::ExitCode {
    App::new()
        .cartridge::<new::Ledger>()
        .projection::<rollout::Totals<new::Ledger, 2>>()
        .routes(|server| {
            Router::new()
                .route("/ledger", get(ledger))
                .with_state(server)
        })
        .authenticate(Sessions)
        .run()
}

/// Takes `session-NAME` for the visitor of that name.
struct Sessions;

impl Authenticate for Sessions {
    async fn identify(&self, token: Option<&str>, _: &Parts) -> Result<Identity, String> {
        let name = token.and_then(|token| token.strip_prefix("session-"));
        Ok(Identity {
            actor: name.ok_or("there is no such session")?.into(),
            access: Access::Visitor,
            room: None,
            expires: None,
        })
    }
}

async fn ledger(State(server): State<Server>, identity: Identity) -> Result<String, Problem> {
    let host = server.host_for(&identity, "plain")?;
    let may_read = host.read("plain", |_: &new::Ledger| ()).await.is_ok();
    if identity.actor != "bob" {
        host.view("plain", &identity.caller()).await?;
    }
    Ok(format!("{} {may_read}", identity.actor))
}
