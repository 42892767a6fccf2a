use std::time::{Duration, Instant};

use crate::{
    Result,
    contestants::{
        Contestant, bare_client::Connection, bare_server, ours, rmcp_client, rmcp_server,
    },
    meter::median,
    wire::{self, Era},
};

#[derive(clap::Args)]
pub(crate) struct Start {
    who: Contestant,
    /// Each leaves ports in TIME_WAIT, so many thousands slow the next bind
    #[arg(long, default_value_t = 300, value_parser = clap::value_parser!(u16).range(1..))]
    times: u16,
}

impl Start {
    pub(super) async fn run(self) -> Result {
        let (message, mut times) = (wire::message(wire::SMALL), Vec::new());
        for _ in 0..self.times {
            times.push(first_result(self.who, &message).await?.as_nanos() as f64 / 1e3);
            // Lets dropped tasks end now, and not within the next start.
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        println!("{}", median(times));
        Ok(())
    }
}

/// The wall time from nothing to a checked result, without the shutdown.
async fn first_result(who: Contestant, message: &str) -> Result<Duration> {
    let started = Instant::now();
    let took;
    match who {
        Contestant::Ours => {
            let server = ours::listener(1).start()?;
            let client = mcp_testkit_client::Client::connect(server.url()).await?;
            ours::check(
                &client
                    .call_tool("echo", ours::Arguments { message })
                    .await?,
                message,
            )?;
            took = started.elapsed();
            client.close().await;
        }
        Contestant::Rmcp => {
            let server = rmcp_server::start(Duration::ZERO).await?;
            let client = rmcp_client::Client::connect(&server.url, Era::Stateless).await?;
            client.echo(message).await?;
            took = started.elapsed();
            client.close().await?;
        }
        Contestant::Hyper => {
            let server = bare_server::start().await?;
            Connection::open(&server.url, Era::Stateless)
                .await?
                .echo(message)
                .await?;
            took = started.elapsed();
        }
    }
    Ok(took)
}
