//! A subscription that notes what it is given, and fails now and then.

use std::error::Error;

use roomlog::{AnyRoom, At, Delivery, Start, Subscription};

use crate::bugs::Bug;
use crate::history::SeenDelivery;
use crate::link::Link;

/// That of the process which it runs in.
pub struct Subscriber(pub Link);

impl Subscriber {
    async fn take(&self, delivery: Delivery<'_>) -> Result<(), Box<dyn Error + Send + Sync>> {
        let Self(link) = self;
        let world = &link.world;
        world.pause(0..20).await;
        if link.died.is_cancelled() {
            return Err("the process is dead".into());
        }
        if !world.is_calm() && world.one_in(20) {
            world.note("deliveries that failed", format_args!(""));
            if Bug::FailedDeliverySkipped.is_planted() {
                return Ok(());
            }
            return Err("the other service is down".into());
        }

        let Delivery { room, record, .. } = delivery;
        world.note("deliveries", format_args!("{room} {}", record.position));
        world.history().deliveries.push(SeenDelivery {
            room: room.into(),
            position: record.position,
            hash: record.hash,
        });
        Ok(())
    }
}

impl Subscription for Subscriber {
    const NAME: &str = "subscriber";
    type Source = AnyRoom;

    fn start(&self) -> Start {
        Start::Beginning
    }

    async fn handle(
        &self,
        (): (),
        delivery: Delivery<'_>,
    ) -> Result<(), Box<dyn Error + Send + Sync>> {
        self.take(delivery).await
    }

    async fn checkout(
        &self,
        _: At,
        delivery: Delivery<'_>,
    ) -> Result<(), Box<dyn Error + Send + Sync>> {
        self.take(delivery).await
    }
}
