use std::ffi::OsString;

use mcp_testkit_client::{Command, TransportKind};

use super::drive::Drive;
use crate::{
    Result,
    contestants::{Contestant, ours, rmcp_client},
    meter::{Meter, Span},
    wire::{self, Era, LocalUrl},
};

#[derive(clap::Args)]
pub(crate) struct Client {
    who: Contestant,
    #[arg(long, required_unless_present = "command", conflicts_with = "command")]
    url: Option<LocalUrl>,
    /// The URL is that of an HTTP+SSE stream (ours only, in the handshake era)
    #[arg(long)]
    sse: bool,
    /// Run a scenario's step with a capture and an expectation (ours only)
    #[arg(long)]
    scenario: bool,
    #[arg(long, default_value = "stateless")]
    era: Era,
    /// Users, each with a client of its own and one call in flight
    #[arg(long, default_value_t = 32)]
    users: usize,
    #[command(flatten)]
    span: Span,
    /// A stdio server, started once for each user
    #[arg(last = true)]
    command: Vec<OsString>,
}

impl Client {
    pub(super) async fn run(self) -> Result {
        match (self.who, self.url.clone()) {
            (Contestant::Ours, _) => self.ours().await,
            _ if self.sse => Err("only ours speaks HTTP+SSE".into()),
            (Contestant::Rmcp, _) => self.rmcp().await,
            (Contestant::Hyper, Some(url)) => {
                Drive {
                    url,
                    era: self.era,
                    connections: self.users,
                    bytes: wire::SMALL,
                    span: self.span,
                }
                .run()
                .await
            }
            (Contestant::Hyper, None) => Err("hyper needs --url".into()),
        }
    }

    async fn ours(self) -> Result {
        let builder = mcp_testkit_client::Client::builder().revision(self.era.revision());
        let builder = if self.sse {
            builder.transport(TransportKind::Sse)
        } else {
            builder
        };
        let target = match self.url {
            Some(url) => url.to_string().into(),
            None => Command::new(&self.command[0])
                .args(&self.command[1..])
                .into(),
        };
        let meter = Meter::start(self.span)?;
        let load = match self.scenario {
            true => ours::scenario(builder, target, meter.clone())?,
            false => ours::bare_calls(builder, target, meter.clone()),
        };
        ours::run(load.users(self.users), meter).await
    }

    async fn rmcp(self) -> Result {
        let (meter, era) = (Meter::start(self.span)?, self.era);
        super::run_users(self.users, || {
            let (url, command, meter) = (self.url.clone(), self.command.clone(), meter.clone());
            async move {
                let (client, _server) = match url {
                    Some(url) => (rmcp_client::Client::connect(&url, era).await?, None),
                    None => {
                        let (server, output, input) = super::spawn_piped(&command)?;
                        (
                            rmcp_client::Client::over((output, input), era).await?,
                            Some(server),
                        )
                    }
                };
                let message = wire::message(wire::SMALL);
                while meter.is_running() {
                    client.echo(&message).await?;
                    meter.count()?;
                }
                client.close().await
            }
        })
        .await
    }
}
