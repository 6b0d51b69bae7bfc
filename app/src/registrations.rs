//! What a game gives to [`App`](crate::App), for the command line and the server to use.

use std::io::{self, Write};

use roomlog_core::{Cartridge, Cartridges, Refusal, check_reachable};
use roomlog_event_store::Store;
use roomlog_projections::{Activity, Actors, Definition, RoomSummaries};

use crate::scripts::LoadedScript;
use crate::server::lobby::index::LobbyRooms;
use crate::server::lookups::Lookup;
use crate::server::{AnyAuthenticate, Contents, ExtraRoutes, Server, ServerOptions};

/// What has been registered and found sound.
#[derive(Clone, Debug, Default)]
pub(crate) struct Registrations {
    pub cartridges: Cartridges,
    pub projections: Vec<Definition>,
    pub demo: Option<Generator>,
    pub assets: Vec<(&'static str, &'static str)>,
    pub showcases: Vec<Showcase>,
    pub lookups: Vec<Lookup>,
    pub extra_routes: Vec<ExtraRoutes>,
    pub authenticate: Option<AnyAuthenticate>,
    /// Each script as it was loaded.
    pub scripts: Vec<LoadedScript>,
}

impl Registrations {
    /// No cartridges yet, and the stock read models.
    pub fn new() -> Result<Self, Refusal> {
        Ok(Self {
            projections: vec![
                Definition::of::<Activity>()?,
                Definition::of::<RoomSummaries>()?,
                Definition::totals::<Actors>()?,
            ],
            ..Self::default()
        })
    }

    pub fn add(&mut self, cartridge: Cartridge) -> Result<(), Refusal> {
        // An edit may give a watched script a lobby.
        let needs_lobby = |cartridge: &Cartridge| cartridge.has_lobby() || cartridge.is_watched();
        if needs_lobby(&cartridge) && !self.cartridges.iter().any(needs_lobby) {
            self.projections.push(Definition::of::<LobbyRooms>()?);
        }
        self.cartridges = self.cartridges.clone().with(cartridge)?;
        Ok(())
    }

    pub fn add_lookup(&mut self, new: Lookup) -> Result<(), Refusal> {
        let name = new.name;
        check_reachable("lookup name", name)?;
        if self.lookups.iter().any(|lookup| lookup.name == name) {
            return Err(Refusal::invalid(format_args!(
                "two lookups are named {name}"
            )));
        }
        self.lookups.push(new);
        Ok(())
    }

    /// A watched script's read models are left to the server, which replaces them at each edit.
    pub fn add_script(&mut self, script: LoadedScript) -> Result<(), Refusal> {
        self.add(script.cartridge.clone())?;
        for model in &script.models {
            if self
                .projections
                .iter()
                .any(|other| other.name() == model.name)
            {
                return Err(format!("there is a read model named {} already", model.name).into());
            }
            if script.cartridge.is_watched() {
                continue;
            }
            self.projections.push(model.definition.clone());
            if model.is_public {
                self.add_lookup(Lookup::of_read_model(model.definition.name()))?;
            }
        }
        self.scripts.push(script);
        Ok(())
    }

    /// Refuses a read model of a cartridge that is not there.
    pub fn complete(self) -> Result<Self, Refusal> {
        for definition in &self.projections {
            definition.check(&self.cartridges)?;
        }
        Ok(self)
    }

    pub fn start(self, store: &Store, options: ServerOptions) -> Result<Server, Refusal> {
        let contents = Contents {
            cartridges: self.cartridges,
            projections: self.projections,
            assets: self.assets,
            lookups: self.lookups,
        };
        Server::start(contents, self.extra_routes, store, options)
    }
}

/// A room that `serve --demo` sets up and prints links to.
#[derive(Clone, Copy, Debug)]
pub struct Showcase {
    /// Its name, which must need no escaping in a URL.
    pub room: &'static str,
    /// Its cartridge's name.
    pub cartridge: &'static str,
    /// The [asset](crate::App::assets) that plays it. Each link adds `#room=…&token=…`.
    pub page: &'static str,
    /// What the GM does first: a command a line.
    pub commands: &'static str,
    /// The actors who get a player's link.
    pub players: &'static [&'static str],
}

/// Writes the history lines that `demo` imports.
pub(crate) type Generator = fn(DemoSize, &mut dyn Write) -> io::Result<()>;

/// How much history `demo` asks a generator for.
#[derive(Clone, Copy, Debug, clap::Args)]
pub struct DemoSize {
    /// Rooms to generate
    #[arg(long, default_value_t = 2, value_parser = clap::value_parser!(u32).range(1..))]
    pub rooms: u32,
    /// Events in each, roughly
    #[arg(long, default_value_t = 150_000, value_parser = clap::value_parser!(u64).range(1..))]
    pub events: u64,
    /// The same seed gives the same history
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
}
