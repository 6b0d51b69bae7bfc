use std::error::Error;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use roomlog_event_store::{At, Cartridge, Record, Refusal};

use crate::Source;

/// A consumer for side effects and other services. It gets every record, from the start of history, at least once.
///
/// A room's records come in journal order, abandoned ones too. Rebuilding a projection never delivers them again, but
/// a crash or a takeover may: make the effect idempotent, by the room and `record.position`.
pub trait Subscription: Send + Sync + 'static {
    /// Names its checkpoints. Lower-case letters, digits and underscores, and no projection's name.
    const NAME: &'static str;

    /// The cartridge whose rooms it follows, or [`AnyRoom`](crate::AnyRoom).
    type Source: Source<Event: Send>;

    /// Acts on one event, already upcast. An error, a panic or ten seconds' silence parks the room, to be tried again.
    fn handle(
        &self,
        event: <Self::Source as Source>::Event,
        delivery: Delivery<'_>,
    ) -> impl Future<Output = Result<(), Box<dyn Error + Send + Sync>>> + Send;

    /// Acts on a checkout of `to`.
    fn checkout(
        &self,
        _to: At,
        _delivery: Delivery<'_>,
    ) -> impl Future<Output = Result<(), Box<dyn Error + Send + Sync>>> + Send {
        async { Ok(()) }
    }
}

/// Where an event came from.
#[derive(Clone, Copy, Debug)]
pub struct Delivery<'a> {
    /// The room's name.
    pub room: &'a str,
    /// The stored record.
    pub record: &'a Record,
}

/// A [`Subscription`] with its types erased.
#[derive(Clone)]
pub(crate) struct Consumer(
    Arc<dyn for<'a> Fn(Delivery<'a>) -> BoxFuture<'a, Result<(), String>> + Send + Sync>,
);

impl Consumer {
    pub fn of<S: Subscription>(subscription: S, cartridge: Option<Cartridge>) -> Self {
        let shared = Arc::new((subscription, cartridge));
        Self(Arc::new(move |delivery| {
            let shared = shared.clone();
            async move {
                deliver(&shared.0, shared.1.as_ref(), delivery)
                    .await
                    .map_err(|error| error.to_string())
            }
            .boxed()
        }))
    }

    pub async fn deliver(&self, delivery: Delivery<'_>) -> Result<(), String> {
        let outcome = std::panic::AssertUnwindSafe((self.0)(delivery))
            .catch_unwind()
            .await;
        outcome.unwrap_or_else(|panic| Err(Refusal::of_panic(&*panic).message))
    }
}

async fn deliver<S: Subscription>(
    subscription: &S,
    cartridge: Option<&Cartridge>,
    delivery: Delivery<'_>,
) -> Result<(), Box<dyn Error + Send + Sync>> {
    let (
        Record {
            kind,
            version,
            data,
            ..
        },
        mut events,
    ) = (delivery.record, Vec::new());
    if let Some(checkout) = delivery.record.checkout() {
        return subscription.checkout(checkout.to, delivery).await;
    }
    crate::projection::each_event::<S::Source>(cartridge, kind, *version, data, |event| {
        events.push(event);
        Ok(())
    })?;
    for event in events {
        subscription.handle(event, delivery).await?;
    }
    Ok(())
}

impl std::fmt::Debug for Consumer {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("Consumer")
    }
}
