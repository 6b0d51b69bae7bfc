//! Which versions of each event or command a cartridge reads, and by which upcasters.

use std::collections::BTreeMap;

use smol_str::SmolStr;

use crate::code::Code;
use crate::limits;
use crate::refusal::Refusal;
use crate::text::excerpt;

/// One upcaster, as far as it is known before it runs.
#[derive(Clone, Debug)]
pub struct UpcastStep {
    /// The type that it reads.
    pub kind: SmolStr,
    /// The version that it reads.
    pub from: u32,
    /// The type and version that it gives; none if that depends on the payload.
    pub target: Option<(SmolStr, u32)>,
}

/// Every type and version of events, or of commands, that a cartridge can read. It has no gap.
#[derive(Clone, Debug)]
pub struct Versions {
    types: BTreeMap<SmolStr, Chain>,
    steps: Vec<UpcastStep>,
}

/// One type's versions.
#[derive(Clone, Debug, Default)]
struct Chain {
    /// The index of the step that reads each older version, from version 1 on.
    older: Vec<usize>,
    /// Whether new ones can still be written.
    is_live: bool,
}

impl Chain {
    fn newest(&self) -> u32 {
        self.older.len() as u32 + u32::from(self.is_live)
    }
}

impl Versions {
    /// `live` are the types that the cartridge has today. Fails, in words, if the steps leave a
    /// gap, lead nowhere or form a loop.
    pub fn new<'a>(
        live: impl IntoIterator<Item = &'a str>,
        steps: Vec<UpcastStep>,
    ) -> Result<Self, String> {
        let mut types = BTreeMap::<SmolStr, Chain>::new();
        for kind in live {
            types.entry(kind.into()).or_default().is_live = true;
        }

        let mut oldest_first: Vec<_> = steps.iter().enumerate().collect();
        oldest_first.sort_by_key(|(_, step)| step.from);
        for (index, UpcastStep { kind, from, .. }) in oldest_first {
            let chain = types.entry(kind.clone()).or_default();
            let next = chain.older.len() as u32 + 1;
            if *from == 0 {
                return Err(format!(
                    "{kind} has an upcaster from version 0; versions start at 1"
                ));
            }
            if *from < next {
                return Err(format!("{kind} has two upcasters from version {from}"));
            }
            if *from > next {
                return Err(format!("{kind} has no upcaster from version {next}"));
            }
            chain.older.push(index);
        }

        let versions = Self { types, steps };
        for step in &versions.steps {
            versions.check_path(step)?;
        }
        Ok(versions)
    }

    fn check_path(&self, first: &UpcastStep) -> Result<(), String> {
        let mut step = first;
        for _ in 0..limits::UPCAST_STEPS {
            let Some((kind, version)) = &step.target else {
                return Ok(());
            };
            match self.step(kind, *version) {
                Ok(Some(next)) => step = &self.steps[next],
                Ok(None) => return Ok(()),
                Err(_) => {
                    return Err(format!(
                        "{} version {} is upcast to {kind} version {version}, which nothing reads",
                        first.kind, first.from
                    ));
                }
            }
        }
        Err(format!("the upcasters of {} form a loop", first.kind))
    }

    /// The index of the step that reads this version; none if it is the current one.
    pub fn step(&self, kind: &str, version: u32) -> Result<Option<usize>, Refusal> {
        let Some(chain) = self.types.get(kind) else {
            let message = format!("unknown event type {}", excerpt(kind));
            return Err(Refusal::new(Code::UnknownEvent, message));
        };
        let newest = chain.newest();
        if !(1..=newest).contains(&version) {
            let message =
                format!("unknown version {version} of {kind}: this binary reads up to {newest}");
            return Err(Refusal::new(Code::UnknownEvent, message));
        }
        Ok(chain.older.get(version as usize - 1).copied())
    }

    /// The version that new ones of this type are written with, if they still can be.
    pub fn current(&self, kind: &str) -> Option<u32> {
        let chain = self.types.get(kind)?;
        chain.is_live.then(|| chain.newest())
    }

    /// The newest version of this type that can be read, retired or not.
    pub fn newest(&self, kind: &str) -> Option<u32> {
        self.types.get(kind).map(Chain::newest)
    }

    /// Every type, retired ones included, with its newest version.
    pub fn iter(&self) -> impl Iterator<Item = (&str, u32)> {
        self.types
            .iter()
            .map(|(kind, chain)| (kind.as_str(), chain.newest()))
    }

    /// Whether one might be of the `wanted` type once upcast. One that is split, or unknown, might.
    pub fn may_become(&self, kind: &str, version: u32, wanted: &str) -> bool {
        match self.step(kind, version) {
            Ok(None) => kind == wanted,
            Ok(Some(index)) => match &self.steps[index].target {
                Some((kind, version)) => self.may_become(kind, *version, wanted),
                None => true,
            },
            Err(_) => true,
        }
    }
}
