//! The cartridge `alarm`, whose builds differ only in their commands.

/// Defines a module with one build's `Alarm`.
#[macro_export]
macro_rules! alarm {
    (mod $name:ident, { $($commands:tt)* }, $upcasters:expr) => {
        pub mod $name {
            #[roomlog::state]
            #[derive(Default)]
            pub struct Alarm {
                rings: u32,
            }

            #[roomlog::data]
            pub enum Event {
                Rang,
            }

            #[roomlog::data]
            pub enum Command { $($commands)* }

            impl roomlog::Fold for Alarm {
                const NAME: &str = "alarm";
                type Event = Event;

                fn apply(&mut self, _: Event) -> Result<(), roomlog::Refusal> {
                    self.rings += 1;
                    Ok(())
                }
            }

            impl roomlog::Snapshot for Alarm {
                const SCHEMA_VERSION: u32 = 1;
                const FIXTURES: &[&str] = &[r#"{"room":"sample","type":"Rang","data":{}}"#];
            }

            impl roomlog::Rules for Alarm {
                type Command = Command;
                type View = ();

                fn decide(
                    &self,
                    _: Command,
                    _: &mut roomlog::Context<Self>,
                ) -> Result<Vec<Event>, roomlog::Refusal> {
                    Ok(vec![Event::Rang])
                }

                fn view(&self, _: &roomlog::Viewer) {}

                fn command_upcasters(upcasters: &mut roomlog::CommandUpcasters) {
                    let register: fn(&mut roomlog::CommandUpcasters) = $upcasters;
                    register(upcasters);
                }
            }
        }
    };
}
