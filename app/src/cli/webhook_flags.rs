//! The flags that set up the stock subscription `webhook`.

use anyhow::ensure;
use axum::http::Uri;
use roomlog_core::{CHECKOUT, Cartridge, Cartridges, ENGINE_PREFIX};
use roomlog_projections::{Definition, Start};

use crate::webhook::{Webhook, WebhookOptions};

/// They are read by hand, since clap would quote a value that it refuses.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Webhook")]
pub(super) struct WebhookFlags {
    /// POST each new record here, as a signed CloudEvent
    #[arg(
        long,
        env = "ROOMLOG_WEBHOOK_URL",
        hide_env_values = true,
        value_name = "URL"
    )]
    #[arg(requires = "webhook_secret")]
    webhook_url: Option<String>,
    /// What signs it; give two while you change it
    #[arg(
        long,
        env = "ROOMLOG_WEBHOOK_SECRET",
        hide_env_values = true,
        value_name = "whsec_…"
    )]
    #[arg(value_delimiter = ',')]
    webhook_secret: Vec<String>,
    /// Send only events of this type, such as roomlog.route.Finished; repeatable [default: all]
    #[arg(
        long,
        env = "ROOMLOG_WEBHOOK_TYPE",
        value_name = "TYPE",
        value_delimiter = ','
    )]
    #[arg(requires = "webhook_url")]
    webhook_type: Vec<String>,
    /// The first time that it runs, send all of history too
    #[arg(long, env = "ROOMLOG_WEBHOOK_FROM_BEGINNING")]
    webhook_from_beginning: bool,
}

impl WebhookFlags {
    /// None with no URL.
    pub fn definition(&self, cartridges: &Cartridges) -> anyhow::Result<Option<Definition>> {
        let Some(url) = &self.webhook_url else {
            return Ok(None);
        };
        let url: Uri = url.trim().parse().unwrap_or_default();
        ensure!(
            matches!(url.scheme_str(), Some("http" | "https")),
            "write --webhook-url like https://example.com/hooks/roomlog"
        );

        for kind in &self.webhook_type {
            ensure!(
                is_known(kind, cartridges),
                "no event has the type {kind:?}: write --webhook-type like roomlog.CARTRIDGE.TYPE, \
                 or roomlog.Checkout"
            );
        }

        let mut secrets = Vec::new();
        for secret in &self.webhook_secret {
            secrets.push(secret.parse().map_err(anyhow::Error::msg)?);
        }
        let start = if self.webhook_from_beginning {
            Start::Beginning
        } else {
            Start::Now
        };
        let webhook = Webhook::new(WebhookOptions {
            url,
            secrets,
            types: self.webhook_type.clone(),
            start,
        });
        Ok(Some(Definition::subscription(webhook)?))
    }
}

/// With a misspelt type, the records that were meant would be passed over for good.
fn is_known(kind: &str, cartridges: &Cartridges) -> bool {
    let is_of = |cartridge: &Cartridge| {
        let own = kind.strip_prefix(&format!("{ENGINE_PREFIX}{}.", cartridge.name()));
        let is_engines = kind.starts_with(ENGINE_PREFIX) && cartridge.reads(kind, 1);
        is_engines || own.is_some_and(|own| cartridge.manifest().events.newest(own).is_some())
    };
    kind == CHECKOUT || cartridges.iter().any(is_of)
}

impl std::fmt::Debug for WebhookFlags {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("WebhookFlags").finish_non_exhaustive()
    }
}
