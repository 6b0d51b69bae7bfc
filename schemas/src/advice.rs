//! What to do about a finding, in the words of the language that the cartridge is written in.

use crate::lock::Description;

#[derive(Clone, Copy)]
pub(crate) enum Advice {
    Rust,
    Script,
}

impl Advice {
    pub fn of(cartridge: &Description) -> Self {
        match cartridge.script {
            Some(_) => Self::Script,
            None => Self::Rust,
        }
    }

    pub fn raise_version(self, to: u64) -> String {
        let name = match self {
            Self::Rust => "SCHEMA_VERSION",
            Self::Script => "schemaVersion",
        };
        format!("set {name} to {to} and run `schema lock`")
    }

    pub fn add_fixtures(self) -> String {
        let place = match self {
            Self::Rust => "`Snapshot::FIXTURES` with `include_str!`",
            Self::Script => "the script's `fixtures`",
        };
        format!("write a few rooms to files with `schema fixture`, and list them in {place}")
    }

    pub fn keep_event(self) -> &'static str {
        match self {
            Self::Rust => {
                "keep the variant and its upcasters, or register an upcaster that renames or drops it"
            }
            Self::Script => {
                "keep the event and its upcasters, or add one to `upcasters` that renames or drops it"
            }
        }
    }

    pub fn revise_event(self, kind: &str, version: u32) -> String {
        match self {
            Self::Rust => {
                format!("register `upcasters.revise({kind:?}, {version}, …)` and run `schema lock`")
            }
            Self::Script => add_function("upcasters", kind, version),
        }
    }

    pub fn keep_command(self, kind: &str, version: u32) -> String {
        match self {
            Self::Rust => format!(
                "keep the variant, or register `upcasters.rename({kind:?}, {version}, …)` \
                 in `Rules::command_upcasters`"
            ),
            Self::Script => {
                format!(
                    "keep it, or {}",
                    add_function("commandUpcasters", kind, version)
                )
            }
        }
    }

    pub fn revise_command(self, kind: &str, version: u32) -> String {
        match self {
            Self::Rust => format!(
                "register `upcasters.revise({kind:?}, {version}, …)` \
                 in `Rules::command_upcasters`, and run `schema lock`"
            ),
            Self::Script => add_function("commandUpcasters", kind, version),
        }
    }
}

fn add_function(list: &str, kind: &str, version: u32) -> String {
    format!("add a function that reads version {version} to `{list}.{kind}`, and run `schema lock`")
}
