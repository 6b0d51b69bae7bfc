//! The flags of `serve` that say who may come in.

use std::num::NonZeroU32;

use anyhow::Context as _;
use axum::http::HeaderName;
use clap::builder::{BoolishValueParser, NonEmptyStringValueParser};
use clap::{ValueEnum, value_parser};

use crate::server::{Access, Guests, PageOrigin, Provider, ServerOptions, Tokens};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Signing in")]
pub(super) struct SignInFlags {
    /// Pages from this origin may call the host; repeatable
    #[arg(
        long,
        env = "ROOMLOG_ALLOW_ORIGIN",
        value_name = "ORIGIN",
        value_delimiter = ','
    )]
    allow_origin: Vec<PageOrigin>,
    /// Accept the tokens that these keys of an OpenID Connect provider have signed
    #[arg(long, env = "ROOMLOG_JWKS", value_name = "URL|FILE", requires_all = ["issuer", "audience"])]
    jwks: Option<String>,
    /// The provider's name in its tokens' `iss`
    #[arg(long, env = "ROOMLOG_ISSUER", value_name = "URL", requires = "jwks")]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    issuer: Option<String>,
    /// The claim that --map-role goes by: a name, or a JSON Pointer such as /realm_access/roles
    #[arg(long, env = "ROOMLOG_ROLE_CLAIM", value_name = "CLAIM", requires_all = ["jwks", "map_role"])]
    role_claim: Option<String>,
    /// Give a role to the provider's tokens whose claim has this value; repeatable, and the first that fits counts
    #[arg(
        long,
        env = "ROOMLOG_MAP_ROLE",
        value_name = "VALUE=ROLE",
        value_delimiter = ','
    )]
    #[arg(requires = "role_claim", value_parser = role_mapping)]
    map_role: Vec<(String, Access)>,
    /// Give anyone an anonymous player's token, at POST /v1/guests
    #[arg(long, env = "ROOMLOG_GUESTS", value_parser = BoolishValueParser::new())]
    pub guests: bool,
    /// New guests that one address may ask for
    #[arg(long, env = "ROOMLOG_GUESTS_A_MINUTE", value_name = "N")]
    #[arg(default_value_t = Guests::A_MINUTE)]
    guests_a_minute: NonZeroU32,
    /// Behind a proxy: the header in which it puts the client's address last, such as X-Forwarded-For
    #[arg(long, env = "ROOMLOG_ADDRESS_HEADER", value_name = "NAME")]
    address_header: Option<HeaderName>,
    /// Rooms of each cartridge that one actor may create through the lobby
    #[arg(long, env = "ROOMLOG_ROOMS_A_DAY", value_name = "N")]
    #[arg(default_value_t = ServerOptions::at("").rooms_a_day)]
    #[arg(value_parser = value_parser!(u32).range(..=1000))]
    rooms_a_day: u32,
}

fn role_mapping(text: &str) -> Result<(String, Access), &'static str> {
    let advice = "write it like game-masters=gm, with the role player, gm, auditor or operator";
    let (value, role) = text.rsplit_once('=').ok_or(advice)?;
    let access = Access::from_str(role, true).map_err(|_| advice)?;
    Ok((value.into(), access))
}

impl SignInFlags {
    /// `defaults`, with what these flags set.
    pub fn options(
        self,
        tokens: &Tokens,
        audience: Option<&str>,
        defaults: ServerOptions,
    ) -> anyhow::Result<ServerOptions> {
        let guests = Guests {
            a_minute: self.guests_a_minute,
            address_header: self.address_header.clone(),
            ..Guests::new(tokens.clone())
        };
        Ok(ServerOptions {
            provider: self.provider(audience)?,
            guests: self.guests.then_some(guests),
            allowed_origins: self.allow_origin,
            rooms_a_day: self.rooms_a_day,
            ..defaults
        })
    }

    fn provider(&self, audience: Option<&str>) -> anyhow::Result<Option<Provider>> {
        let (Some(jwks), Some(issuer), Some(audience)) = (&self.jwks, &self.issuer, audience)
        else {
            return Ok(None);
        };
        let mut provider = Provider::new(jwks, issuer, audience).context("--jwks")?;
        if let Some(claim) = &self.role_claim {
            for (value, access) in &self.map_role {
                provider = provider.with_role(claim, value, *access);
            }
        }
        Ok(Some(provider))
    }
}
