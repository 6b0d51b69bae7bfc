/// Makes a state whose tests need only its fold a whole cartridge, with no command and no view.
#[macro_export]
macro_rules! no_rules {
    ($(const $case:ident: $kind:ty,)? for $state:ty) => {
        impl$(<const $case: $kind>)? ::roomlog::Rules for $state {
            type Command = $crate::NoCommand;
            type View = ();

            fn decide(
                &self,
                _: $crate::NoCommand,
                _: &mut ::roomlog::Context<Self>,
            ) -> ::std::result::Result<Vec<Self::Event>, ::roomlog::Refusal> {
                Ok(Vec::new())
            }

            fn view(&self, _: &::roomlog::Viewer) {}
        }
    };
}

/// The command of a cartridge that has [`no_rules`].
#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
pub enum NoCommand {
    /// Does nothing.
    Pass,
}
