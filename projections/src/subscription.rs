use std::error::Error;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use roomlog_core::{At, Record, Refusal};

use crate::Source;
use crate::projection::Upcasting;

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
pub(crate) struct Consumer(Arc<dyn Deliver>);

trait Deliver: Send + Sync {
    fn deliver<'a>(
        &'a self,
        upcasting: &'a Upcasting,
        delivery: Delivery<'a>,
    ) -> BoxFuture<'a, Result<(), Box<dyn Error + Send + Sync>>>;
}

impl<S: Subscription> Deliver for S {
    fn deliver<'a>(
        &'a self,
        upcasting: &'a Upcasting,
        delivery: Delivery<'a>,
    ) -> BoxFuture<'a, Result<(), Box<dyn Error + Send + Sync>>> {
        deliver(self, upcasting, delivery).boxed()
    }
}

impl Consumer {
    pub fn of(subscription: impl Subscription) -> Self {
        Self(Arc::new(subscription))
    }

    pub async fn deliver(
        &self,
        upcasting: &Upcasting,
        delivery: Delivery<'_>,
    ) -> Result<(), String> {
        let delivering = std::panic::AssertUnwindSafe(self.0.deliver(upcasting, delivery));
        match delivering.catch_unwind().await {
            Ok(outcome) => outcome.map_err(|error| error.to_string()),
            Err(panic) => Err(Refusal::of_panic(&*panic).message),
        }
    }
}

async fn deliver<S: Subscription>(
    subscription: &S,
    upcasting: &Upcasting,
    delivery: Delivery<'_>,
) -> Result<(), Box<dyn Error + Send + Sync>> {
    let mut events = Vec::new();
    if let Some(checkout) = delivery.record.checkout() {
        return subscription.checkout(checkout.to, delivery).await;
    }
    upcasting.each_event::<S::Source>(delivery.record.event(), |event| {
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
