//! Upcasters, which read the older versions of a cartridge's events and commands.

use roomlog_core::cartridge::{UpcastStep, Versions};
use roomlog_core::{Event, NewEvent, Refusal, limits, variant};
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};

/// An event that an upcaster makes out of an older one. It may itself be upcast further.
#[derive(Debug)]
pub struct Part {
    kind: &'static str,
    version: u32,
    data: serde_json::Result<String>,
}

impl Part {
    /// Version `version` of the type `kind`, with this payload.
    pub fn new(kind: &'static str, version: u32, data: impl Serialize) -> Self {
        Self {
            kind,
            version,
            data: serde_json::to_string(&data),
        }
    }
}

/// Turns a stored payload into the events that it stands for.
type Upcaster = Box<dyn Fn(&str) -> serde_json::Result<Vec<Part>> + Send + Sync>;

/// How a cartridge reads the older versions of its events. Stored bytes never change: upcasters run
/// on every read.
///
/// A type's current version is one more than the last that has an upcaster. `Old` is any type that
/// the stored payload deserialises to, `serde_json::Value` included.
#[derive(Default)]
pub struct Upcasters {
    steps: Vec<UpcastStep>,
    upcasters: Vec<Upcaster>,
}

impl Upcasters {
    /// Turns version `from` of a type into its next version.
    pub fn revise<Old: DeserializeOwned, New: Serialize>(
        &mut self,
        kind: &'static str,
        from: u32,
        upcast: impl Fn(Old) -> New + Send + Sync + 'static,
    ) -> &mut Self {
        self.rename(kind, from, (kind, from + 1), upcast)
    }

    /// Turns version `from` of a type into a version of another type.
    pub fn rename<Old: DeserializeOwned, New: Serialize>(
        &mut self,
        kind: &'static str,
        from: u32,
        to: (&'static str, u32),
        upcast: impl Fn(Old) -> New + Send + Sync + 'static,
    ) -> &mut Self {
        let (new_kind, new_version) = to;
        self.add(kind, from, Some(to), move |old| {
            vec![Part::new(new_kind, new_version, upcast(old))]
        })
    }

    /// Turns version `from` of a type into any number of events. They all share the stored event's
    /// address.
    pub fn split<Old: DeserializeOwned>(
        &mut self,
        kind: &'static str,
        from: u32,
        upcast: impl Fn(Old) -> Vec<Part> + Send + Sync + 'static,
    ) -> &mut Self {
        self.add(kind, from, None, upcast)
    }

    /// Reads version `from` of a type as nothing. It keeps its address.
    pub fn drop(&mut self, kind: &'static str, from: u32) -> &mut Self {
        self.split(kind, from, |_: IgnoredAny| Vec::new())
    }

    fn add<Old: DeserializeOwned>(
        &mut self,
        kind: &'static str,
        from: u32,
        target: Option<(&'static str, u32)>,
        upcast: impl Fn(Old) -> Vec<Part> + Send + Sync + 'static,
    ) -> &mut Self {
        let target = target.map(|(kind, version)| (kind.into(), version));
        self.steps.push(UpcastStep {
            kind: kind.into(),
            from,
            target,
        });
        self.upcasters.push(Box::new(move |data| {
            let old = serde_json::from_str(data)?;
            Ok(upcast(old))
        }));
        self
    }

    /// `live` are the enum's variants.
    pub(crate) fn into_chains(self, live: &[&str]) -> Result<Chains, String> {
        Ok(Chains {
            versions: Versions::new(live.iter().copied(), self.steps)?,
            upcasters: self.upcasters,
        })
    }
}

/// How a cartridge reads the older versions of its commands.
///
/// They work as [`Upcasters`] do, on a command's fields without its `type`. A field that may be
/// left out can be added with no upcaster.
#[derive(Default)]
pub struct CommandUpcasters(Upcasters);

impl CommandUpcasters {
    /// Turns version `from` of a command into its next version.
    pub fn revise<Old: DeserializeOwned, New: Serialize>(
        &mut self,
        kind: &'static str,
        from: u32,
        upcast: impl Fn(Old) -> New + Send + Sync + 'static,
    ) -> &mut Self {
        self.0.revise(kind, from, upcast);
        self
    }

    /// Turns version `from` of a command into a version of another command.
    pub fn rename<Old: DeserializeOwned, New: Serialize>(
        &mut self,
        kind: &'static str,
        from: u32,
        to: (&'static str, u32),
        upcast: impl Fn(Old) -> New + Send + Sync + 'static,
    ) -> &mut Self {
        self.0.rename(kind, from, to, upcast);
        self
    }

    pub(crate) fn into_chains(self, live: &[&str]) -> Result<Chains, String> {
        self.0
            .into_chains(live)
            .map_err(|fault| format!("the command {fault}"))
    }
}

/// Upcasters that have been checked to leave no gap.
pub struct Chains {
    versions: Versions,
    /// In the order of the steps that `versions` was made from.
    upcasters: Vec<Upcaster>,
}

impl Chains {
    pub(crate) fn versions(&self) -> &Versions {
        &self.versions
    }

    /// Passes the type and payload of each current-version event that a stored one stands for.
    pub fn upcast(
        &self,
        event: Event,
        each: &mut impl FnMut(&str, &str) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        self.upcast_after(0, event, each)
    }

    /// Collects what [`upcast`](Self::upcast) passes.
    pub(crate) fn upcast_all(&self, event: Event) -> Result<Vec<NewEvent>, Refusal> {
        let mut all = Vec::new();
        self.upcast(event, &mut |kind, data| {
            all.push(NewEvent {
                kind: kind.into(),
                data: data.into(),
            });
            Ok(())
        })?;
        Ok(all)
    }

    fn upcast_after(
        &self,
        steps_taken: usize,
        event: Event,
        each: &mut impl FnMut(&str, &str) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        let Event {
            kind,
            version,
            data,
        } = event;
        let Some(step) = self.versions.step(kind, version)? else {
            return each(kind, data);
        };
        if steps_taken == limits::UPCAST_STEPS {
            return Err(format!("the upcasters of {kind} form a loop").into());
        }

        let misfit = |error| variant::misfit(&format!("{kind} version {version}"), &error);
        let upcaster = &self.upcasters[step];
        let parts = upcaster(data).map_err(misfit)?;
        for part in parts {
            let data = part.data.map_err(misfit)?;
            let event = Event {
                kind: part.kind,
                version: part.version,
                data: &data,
            };
            self.upcast_after(steps_taken + 1, event, each)?;
        }
        Ok(())
    }
}
