//! The cartridge `ledger`, with the parts that differ between its builds left open.

mod alarm;
mod totals;

pub use totals::{Total, Totals};

/// A history that every build can read.
pub const FIXTURE: &str = r#"
{"room":"sample","cartridge":"ledger","type":"Earned","data":{"coins":5}}
{"room":"sample","type":"Tipped","data":{"coins":3}}
{"room":"sample","type":"Spent","data":{"coins":2}}
"#;

/// Defines a module with one build's `Ledger`.
#[macro_export]
macro_rules! ledger {
    (
        mod $name:ident, version $version:literal,
        state { $($fields:tt)* }
        events { $($variants:tt)* }
        fold |$ledger:ident| { $($arms:tt)* }
        upcasters |$upcasters:ident| $register:expr
        $(, fixture $fixture:expr)?
    ) => {
        pub mod $name {
            #[roomlog::state]
            #[derive(Default)]
            pub struct Ledger { $($fields)* }

            #[roomlog::data]
            pub enum Event { $($variants)* }

            impl roomlog::Fold for Ledger {
                const NAME: &str = "ledger";
                type Event = Event;

                fn apply(&mut self, event: Event) -> Result<(), roomlog::Refusal> {
                    let $ledger = self;
                    match event { $($arms)* }
                    Ok(())
                }

                fn upcasters($upcasters: &mut roomlog::Upcasters) {
                    $register;
                }
            }

            impl roomlog::Rules for Ledger {
                type Command = Event;
                type View = Self;

                fn decide(
                    &self,
                    command: Event,
                    _: &mut roomlog::Context<Self>,
                ) -> Result<Vec<Event>, roomlog::Refusal> {
                    Ok(vec![command])
                }

                fn view(&self, _: &roomlog::Viewer) -> Self {
                    self.clone()
                }
            }

            impl roomlog::Snapshot for Ledger {
                const SCHEMA_VERSION: u32 = $version;
                // The caller's fixture if there is one, or else the usual one.
                const FIXTURES: &[&str] = &[[$($fixture,)? $crate::FIXTURE][0]];
            }
        }
    };
}

/// The old build, or that with a snapshot version, state, `Spent` variant or upcaster of the
/// caller's.
#[macro_export]
macro_rules! edited {
    (
        mod $name:ident, version $version:literal,
        { $($fields:tt)* }, { $($spent:tt)* },
        spent x $factor:literal, tip + $extra:literal
        $(, fixture $fixture:expr)?
    ) => {
        $crate::ledger! {
            mod $name, version $version,
            state { $($fields)* }
            events { Earned { coins: u64 }, $($spent)* }
            fold |ledger| {
                Event::Earned { coins } => ledger.earned += coins,
                Event::Spent { coins, .. } => ledger.spent += coins * $factor,
            }
            upcasters |upcasters| {
                use roomlog::serde_json::{Value, json};

                upcasters.rename("Tipped", 1, ("Earned", 1), |tip: Value| {
                    json!({ "coins": tip["coins"].as_u64().map(|coins| coins + $extra) })
                })
            }
            $(, fixture $fixture)?
        }
    };
}
