use std::{future::pending, time::Duration};

use tokio::runtime::Handle;

use crate::{
    Result,
    contestants::{Contestant, bare_server, ours, rmcp_server},
};

#[derive(clap::Args)]
pub(crate) struct Serve {
    /// `ours` is here for --tools; the other measures run `mcp-testkit serve`
    who: Contestant,
    /// How many tools ours mounts
    #[arg(long, default_value_t = 1)]
    tools: usize,
    /// How long each call takes (rmcp only)
    #[arg(long, default_value_t = 0)]
    delay_ms: u64,
    /// Serve standard input and output (rmcp only)
    #[arg(long)]
    stdio: bool,
}

impl Serve {
    pub(super) async fn run(self) -> Result {
        let server = match (self.who, self.stdio) {
            (Contestant::Rmcp, true) => return rmcp_server::serve_stdio().await,
            (_, true) => {
                return Err(
                    "only rmcp serves stdio here; for ours, run `mcp-testkit serve --stdio`".into(),
                );
            }
            (Contestant::Rmcp, false) => {
                rmcp_server::start(Duration::from_millis(self.delay_ms)).await?
            }
            (Contestant::Hyper, false) => bare_server::start().await?,
            (Contestant::Ours, false) => {
                let listener = ours::listener(self.tools)
                    .runtime(Handle::current())
                    .start()?;
                println!("{}", listener.url());
                return pending().await;
            }
        };
        println!("{}", server.url);
        pending().await
    }
}
