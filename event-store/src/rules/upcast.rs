use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::variant;
use crate::text::excerpt;
use crate::{Refusal, limits};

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

struct Upcaster {
    kind: &'static str,
    from: u32,
    /// What it turns into, where that is known before it runs.
    target: Option<(&'static str, u32)>,
    run: Run,
}

type Run = Box<dyn Fn(&str) -> serde_json::Result<Vec<Part>> + Send + Sync>;

/// How a cartridge reads the older versions of its events. Stored bytes never change: upcasters run on every read.
///
/// A type's current version is one more than the last that has an upcaster. `Old` is any type that the stored
/// payload deserialises to, `serde_json::Value` included.
#[derive(Default)]
pub struct Upcasters(Vec<Upcaster>);

impl Upcasters {
    /// The types that have an upcaster, retired ones included.
    pub(super) fn kinds(&self) -> impl Iterator<Item = &'static str> + '_ {
        self.0.iter().map(|upcaster| upcaster.kind)
    }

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
        self.add(kind, from, Some(to), move |old| {
            vec![Part::new(to.0, to.1, upcast(old))]
        })
    }

    /// Turns version `from` of a type into any number of events. They all share the stored event's address.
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
        self.split(kind, from, |_: serde::de::IgnoredAny| Vec::new())
    }

    fn add<Old: DeserializeOwned>(
        &mut self,
        kind: &'static str,
        from: u32,
        target: Option<(&'static str, u32)>,
        upcast: impl Fn(Old) -> Vec<Part> + Send + Sync + 'static,
    ) -> &mut Self {
        let run = Box::new(move |data: &str| serde_json::from_str(data).map(&upcast));
        self.0.push(Upcaster {
            kind,
            from,
            target,
            run,
        });
        self
    }
}

/// One type's upcasters, from version 1 on.
#[derive(Default)]
struct Chain {
    older: Vec<Upcaster>,
    /// Whether the event enum still has the type.
    live: bool,
}

impl Chain {
    fn newest(&self) -> u32 {
        self.older.len() as u32 + u32::from(self.live)
    }
}

/// Every type and version that a cartridge can read, checked to have no gap.
pub(crate) struct EventTypes(BTreeMap<&'static str, Chain>);

/// Receives a current-version event's type and payload.
pub(crate) type Emit<'a> = &'a mut dyn FnMut(&str, &str) -> Result<(), Refusal>;

impl EventTypes {
    pub fn new(
        live: impl Iterator<Item = &'static str>,
        Upcasters(mut upcasters): Upcasters,
    ) -> Result<Self, String> {
        let mut types = Self(
            live.map(|kind| {
                (
                    kind,
                    Chain {
                        older: Vec::new(),
                        live: true,
                    },
                )
            })
            .collect(),
        );
        upcasters.sort_by_key(|upcaster| upcaster.from);
        for upcaster in upcasters {
            let (kind, from) = (upcaster.kind, upcaster.from);
            let chain = types.0.entry(kind).or_default();
            match chain.older.len() as u32 + 1 {
                _ if from == 0 => {
                    return Err(format!(
                        "{kind} has an upcaster from version 0; versions start at 1"
                    ));
                }
                next if from < next => {
                    return Err(format!("{kind} has two upcasters from version {from}"));
                }
                next if from > next => {
                    return Err(format!("{kind} has no upcaster from version {next}"));
                }
                _ => chain.older.push(upcaster),
            }
        }
        types
            .0
            .values()
            .flat_map(|chain| &chain.older)
            .try_for_each(|upcaster| types.check_path(upcaster))?;
        Ok(types)
    }

    fn check_path(&self, first: &Upcaster) -> Result<(), String> {
        let mut next = first.target;
        for _ in 0..limits::UPCAST_STEPS {
            let Some((kind, version)) = next else {
                return Ok(());
            };
            let step = self.step(kind, version).map_err(|_| {
                format!(
                    "{} version {} is upcast to {kind} version {version}, which nothing reads",
                    first.kind, first.from
                )
            })?;
            next = step.and_then(|upcaster| upcaster.target);
        }
        Err(format!("the upcasters of {} form a loop", first.kind))
    }

    /// The upcaster for this version, or none if it is current.
    fn step(&self, kind: &str, version: u32) -> Result<Option<&Upcaster>, Refusal> {
        let unknown = |message| Refusal::new("UnknownEvent", message);
        let chain = self
            .0
            .get(kind)
            .ok_or_else(|| unknown(format!("unknown event type {}", excerpt(kind))))?;
        match (1..=chain.newest()).contains(&version) {
            true => Ok(chain.older.get(version as usize - 1)),
            false => Err(unknown(format!(
                "unknown version {version} of {kind}: this binary reads up to {}",
                chain.newest()
            ))),
        }
    }

    pub fn reads(&self, kind: &str, version: u32) -> bool {
        self.step(kind, version).is_ok()
    }

    pub fn current(&self, kind: &str) -> Option<u32> {
        self.0
            .get(kind)
            .filter(|chain| chain.live)
            .map(Chain::newest)
    }

    pub fn may_become(&self, kind: &str, version: u32, wanted: &str) -> bool {
        match self.step(kind, version) {
            Ok(None) => kind == wanted,
            Ok(Some(Upcaster {
                target: Some((kind, version)),
                ..
            })) => self.may_become(kind, *version, wanted),
            Ok(Some(_)) | Err(_) => true,
        }
    }

    /// Every type, with the newest version that can be read.
    pub fn newest(&self) -> impl Iterator<Item = (&'static str, u32)> + '_ {
        self.0.iter().map(|(kind, chain)| (*kind, chain.newest()))
    }

    pub fn upcast(
        &self,
        kind: &str,
        version: u32,
        data: &str,
        steps: usize,
        emit: Emit,
    ) -> Result<(), Refusal> {
        let Some(upcaster) = self.step(kind, version)? else {
            return emit(kind, data);
        };
        if steps == limits::UPCAST_STEPS {
            return Err(format!("the upcasters of {kind} form a loop").into());
        }
        let misfit = |error| variant::misfit(&format!("{kind} version {version}"), &error);
        for part in (upcaster.run)(data).map_err(misfit)? {
            self.upcast(
                part.kind,
                part.version,
                &part.data.map_err(misfit)?,
                steps + 1,
                emit,
            )?;
        }
        Ok(())
    }
}
