//! What every request that roomlog makes has in common.

use std::sync::Arc;
use std::time::Duration;

use ureq::config::ConfigBuilder;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::AgentScope;

/// Redirects are not followed, so a request goes only where the operator said.
#[allow(
    deprecated,
    reason = "sqlx brings ring, and ureq takes a provider in no other way"
)]
pub(crate) fn config(timeout: Duration) -> ConfigBuilder<AgentScope> {
    let crypto = Arc::new(rustls::crypto::ring::default_provider());
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(crypto)
        .build();
    ureq::Agent::config_builder()
        .timeout_global(Some(timeout))
        .max_redirects(0)
        .tls_config(tls)
}
