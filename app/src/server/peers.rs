//! Asking another host whether it is there.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{BoxFuture, FutureExt, Shared};
use roomlog_room_host::Peers;
use ureq::tls::{RootCerts, TlsConfig};

use super::routes::Health;

/// A host that takes longer than this loses its rooms. That is safe, since its appends are fenced; it is only wasteful.
const PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct HttpPeers {
    agent: ureq::Agent,
    /// The questions under way, so that a thousand rooms of one dead host ask it once.
    asking: std::sync::Mutex<std::collections::HashMap<String, Shared<BoxFuture<'static, bool>>>>,
}

impl HttpPeers {
    #[allow(deprecated, reason = "sqlx brings ring, and a health check needs no post-quantum keys")]
    pub fn new() -> Self {
        let tls = (TlsConfig::builder().root_certs(RootCerts::PlatformVerifier))
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let config = ureq::Agent::config_builder()
            .timeout_global(Some(PATIENCE))
            .max_redirects(0)
            .proxy(None)
            .max_idle_connections(0);
        Self { agent: config.tls_config(tls.build()).build().into(), asking: Default::default() }
    }

    fn ask(&self, address: &str) -> BoxFuture<'static, bool> {
        let (agent, address) = (self.agent.clone(), address.to_owned());
        let asking = tokio::task::spawn_blocking(move || {
            let body = agent
                .get(format!("{address}/healthz"))
                .call()
                .ok()?
                .body_mut()
                .with_config()
                .limit(4096)
                .read_to_string()
                .ok()?;
            // Whatever has that address now must also go by it, or callers would be sent round in a circle.
            serde_json::from_str::<Health>(&body).ok().filter(|health| health.serving && health.address == address)
        });
        asking.map(|answer| matches!(answer, Ok(Some(_)))).boxed()
    }
}

impl Peers for HttpPeers {
    fn answers<'a>(&'a self, address: &'a str) -> BoxFuture<'a, bool> {
        let mut asking = self.asking.lock().expect("asking does not panic");
        asking.retain(|_, question| question.peek().is_none() && question.strong_count() > Some(1));
        asking.entry(address.into()).or_insert_with(|| self.ask(address).shared()).clone().boxed()
    }
}
