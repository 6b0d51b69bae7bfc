//! A [`Subscription`] with its types erased.

use std::error::Error;
use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use roomlog_core::Refusal;

use crate::subscription::{Delivery, Subscription};
use crate::upcasting::Upcasting;

type HandlerError = Box<dyn Error + Send + Sync>;

#[derive(Clone)]
pub(crate) struct Consumer(Arc<dyn Deliver>);

trait Deliver: Send + Sync {
    fn deliver<'a>(
        &'a self,
        upcasting: &'a Upcasting,
        delivery: Delivery<'a>,
    ) -> BoxFuture<'a, Result<(), HandlerError>>;
}

impl<S: Subscription> Deliver for S {
    fn deliver<'a>(
        &'a self,
        upcasting: &'a Upcasting,
        delivery: Delivery<'a>,
    ) -> BoxFuture<'a, Result<(), HandlerError>> {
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
        let delivering = AssertUnwindSafe(self.0.deliver(upcasting, delivery));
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
) -> Result<(), HandlerError> {
    if let Some(checkout) = delivery.record.checkout() {
        return subscription.checkout(checkout.to, delivery).await;
    }

    let mut events = Vec::new();
    upcasting.each_event::<S::Source>(delivery.record.event(), |event| {
        events.push(event);
        Ok(())
    })?;

    for event in events {
        subscription.handle(event, delivery).await?;
    }
    Ok(())
}

impl fmt::Debug for Consumer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Consumer")
    }
}
