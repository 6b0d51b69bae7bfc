use std::process::ExitCode;
use std::sync::Arc;

use roomlog_core::{Caller, Cartridge, Error, Refusal, check_reachable};
use roomlog_event_store::Store;
use roomlog_projections::{Definition, OrderedFold, Projection, Projections, Subscription, Totals};
use roomlog_sdk::Rules;

use crate::registrations::{DemoSize, Registrations, Showcase};
use crate::server::lookups::Lookup;
use crate::server::{AnyAuthenticate, Authenticate, ExtraRoutes, Server, ServerOptions, pages};

/// Your cartridges and projections, as a command line.
#[derive(Debug)]
#[must_use = "call `run`"]
pub struct App(Result<Registrations, Refusal>);

impl App {
    /// No cartridges yet, and the stock projections.
    pub fn new() -> Self {
        Self(Registrations::new())
    }

    /// Adds a cartridge. Faults in it, such as a gap in its upcasters, stop [`run`](Self::run)
    /// before any command.
    pub fn cartridge<C: Rules>(self) -> Self {
        self.with(|registered| registered.add(roomlog_sdk::cartridge::<C>()?))
    }

    /// Adds a cartridge that was made at run time. The interface is roomlog's own, and not yet
    /// public.
    #[doc(hidden)]
    pub fn loaded_cartridge(self, cartridge: Cartridge) -> Self {
        self.with(|registered| registered.add(cartridge))
    }

    /// Adds a read model.
    pub fn projection<P: Projection>(self) -> Self {
        self.with_definition(Definition::of::<P>())
    }

    /// Adds totals across rooms, and the read model that they are of.
    pub fn totals<T: Totals>(self) -> Self {
        self.with_definition(Definition::totals::<T>())
    }

    /// Adds an ordered fold across rooms, and the read model that it is of.
    pub fn ordered_fold<F: OrderedFold>(self) -> Self {
        self.with_definition(Definition::ordered_fold::<F>())
    }

    /// Adds a consumer of events, which `serve` and `projections run --deliver` feed.
    pub fn subscription(self, subscription: impl Subscription) -> Self {
        self.with_definition(Definition::subscription(subscription))
    }

    /// Lets players and GMs ask `GET /v1/rooms/{room}/lookups/NAME`. `Q` is the query string, and
    /// `A` the answer.
    ///
    /// `answer` must return only what this caller may know. It can read every room's rows, unless
    /// the caller is a visitor or has a token [for one room](Projections::confined_to). Personal text from those
    /// rows is filled in.
    pub fn lookup<Q, A, F>(
        self,
        name: &'static str,
        answer: fn(Projections, Caller, Q) -> F,
    ) -> Self
    where
        Q: serde::de::DeserializeOwned + schemars::JsonSchema + 'static,
        A: serde::Serialize,
        F: Future<Output = Result<A, Error>> + Send + 'static,
    {
        self.with_lookup(Lookup::new(name, answer))
    }

    /// The same for anyone who is signed in, guests too, at `GET /v1/lookups/NAME`: a leaderboard,
    /// say. No room's rules are asked, and `answer` can read every room's rows.
    pub fn public_lookup<Q, A, F>(
        self,
        name: &'static str,
        answer: fn(Projections, Caller, Q) -> F,
    ) -> Self
    where
        Q: serde::de::DeserializeOwned + schemars::JsonSchema + 'static,
        A: serde::Serialize,
        F: Future<Output = Result<A, Error>> + Send + 'static,
    {
        let mut lookup = Lookup::new(name, answer);
        lookup.is_public = true;
        self.with_lookup(lookup)
    }

    /// Adds routes of your own to `serve`, and to [`Server::router`]. They get its allowed origins
    /// and its limits on connections. A handler that takes an [`Identity`](crate::server::Identity)
    /// is for those who are signed in.
    pub fn routes(self, make: impl Fn(Server) -> axum::Router + Send + Sync + 'static) -> Self {
        self.with(|registered| {
            registered.extra_routes.push(ExtraRoutes(Arc::new(make)));
            Ok(())
        })
    }

    /// Has `serve` ask this about every request that bears neither its own token nor its provider's.
    pub fn authenticate(self, authenticate: impl Authenticate) -> Self {
        self.with(|registered| {
            registered.authenticate = Some(AnyAuthenticate::new(authenticate));
            Ok(())
        })
    }

    /// The read models, for querying them from a program that hosts nothing.
    pub fn read_models(self, store: &Store) -> Result<Projections, Refusal> {
        Projections::new(store, self.0?.projections)
    }

    /// Gives `demo` its campaigns. `generate` writes history lines. The demo shows the first room
    /// as the GM `gm` and the player `player-1` see it.
    pub fn demo(
        self,
        generate: fn(DemoSize, &mut dyn std::io::Write) -> std::io::Result<()>,
    ) -> Self {
        self.with(|registered| {
            registered.demo = Some(generate);
            Ok(())
        })
    }

    /// Serves pages, scripts and styles to anyone under `/assets/`, beside `client.js`. Each is a
    /// name and its text.
    pub fn assets(self, files: &[(&'static str, &'static str)]) -> Self {
        self.with(|registered| {
            for &(name, text) in files {
                check_reachable("asset name", name)?;
                let is_taken = registered.assets.iter().any(|(other, _)| *other == name);
                if is_taken || pages::is_built_in(name) {
                    return Err(Refusal::invalid(format_args!(
                        "there is an asset named {name} already"
                    )));
                }
                registered.assets.push((name, text));
            }
            Ok(())
        })
    }

    /// Adds a room for `serve --demo`.
    pub fn showcase(self, showcase: Showcase) -> Self {
        self.with(|registered| {
            registered.showcases.push(showcase);
            Ok(())
        })
    }

    /// Runs the command that the process's arguments name. Return the result from `main`.
    pub fn run(self) -> ExitCode {
        crate::cli::main(self.0.and_then(Registrations::complete))
    }

    /// Starts a host and the workers on the current tokio runtime, for a program with an HTTP
    /// server of its own.
    pub fn start(self, store: &Store, options: ServerOptions) -> Result<Server, Refusal> {
        self.0?.complete()?.start(store, options)
    }

    fn with_lookup(self, new: Lookup) -> Self {
        self.with(|registered| registered.add_lookup(new))
    }

    fn with_definition(self, definition: Result<Definition, Refusal>) -> Self {
        self.with(|registered| {
            registered.projections.push(definition?);
            Ok(())
        })
    }

    fn with(self, change: impl FnOnce(&mut Registrations) -> Result<(), Refusal>) -> Self {
        Self(self.0.and_then(|mut registered| {
            change(&mut registered)?;
            Ok(registered)
        }))
    }
}

impl Default for App {
    fn default() -> Self {
        Self::new()
    }
}
