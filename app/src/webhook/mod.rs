//! The stock subscription `webhook`: each record as a signed CloudEvent.

mod signature;

use std::error::Error;
use std::time::Duration;

use axum::http::Uri;
use roomlog_core::{At, Time};
use roomlog_projections::{AnyRoom, Delivery, Start, Subscription};
use ureq::RequestBuilder;
use ureq::typestate::WithBody;

pub(crate) use self::signature::Secret;
use crate::cloudevents::CloudEvent;
use crate::http_client;
use crate::server::wall_clock;

/// Shorter than a subscription's own time limit, so that a failure names the request as its cause.
const TIMEOUT: Duration = Duration::from_secs(8);

/// An answer is read up to this size, only so that its connection can be used again.
const ANSWER_BYTES: u64 = 64 << 10;

type Outcome = Result<(), Box<dyn Error + Send + Sync>>;

pub(crate) struct Webhook {
    agent: ureq::Agent,
    options: WebhookOptions,
}

pub(crate) struct WebhookOptions {
    pub url: Uri,
    /// Each signs every request, so that one can replace another with no gap.
    pub secrets: Vec<Secret>,
    /// The CloudEvent types to send; empty for all.
    pub types: Vec<String>,
    pub start: Start,
}

impl Webhook {
    pub fn new(options: WebhookOptions) -> Self {
        let config = http_client::config(TIMEOUT)
            .http_status_as_error(false)
            .user_agent(concat!("roomlog/", env!("CARGO_PKG_VERSION")));
        Self {
            agent: config.build().into(),
            options,
        }
    }

    async fn send(&self, delivery: Delivery<'_>) -> Outcome {
        let mut event = CloudEvent::of(delivery.room, delivery.cartridge, delivery.record)?;
        event.roomlogontimeline = Some(delivery.is_on_timeline);
        let types = &self.options.types;
        if !types.is_empty() && !types.contains(&event.kind) {
            return Ok(());
        }

        let id = event.id.to_string();
        let body = serde_json::to_string(&event)?;
        let seconds = unix_seconds(wall_clock());
        let signatures = signature::sign(&self.options.secrets, &id, seconds, &body);
        let request = self
            .agent
            .post(&self.options.url)
            .content_type("application/cloudevents+json; charset=utf-8")
            .header("webhook-id", id)
            .header("webhook-timestamp", seconds)
            .header("webhook-signature", signatures);

        tokio::task::spawn_blocking(move || post(request, &body)).await?
    }
}

fn post(request: RequestBuilder<WithBody>, body: &str) -> Outcome {
    let no_answer = |cause| format!("no answer from the receiver ({cause})");
    let mut response = request.send(body).map_err(no_answer)?;
    let reader = response.body_mut().with_config().limit(ANSWER_BYTES);
    let _ = reader.read_to_vec();

    let status = response.status();
    if !status.is_success() {
        return Err(format!("the receiver answered {status}").into());
    }
    Ok(())
}

fn unix_seconds(time: Time) -> i64 {
    time.micros().div_euclid(1_000_000)
}

impl Subscription for Webhook {
    const NAME: &str = "webhook";
    type Source = AnyRoom;

    fn start(&self) -> Start {
        self.options.start
    }

    async fn handle(&self, (): (), delivery: Delivery<'_>) -> Outcome {
        self.send(delivery).await
    }

    async fn checkout(&self, _: At, delivery: Delivery<'_>) -> Outcome {
        self.send(delivery).await
    }
}
