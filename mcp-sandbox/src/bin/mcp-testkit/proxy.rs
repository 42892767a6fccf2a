//! `mcp-testkit proxy`: serves mocks and faults in front of a real server until it is interrupted.

use std::{path::PathBuf, pin::pin};

use clap::Args;
use mcp_testkit_listener::{BearerAuth, Listener, Party};
use mcp_testkit_sandbox::{Token, mcp_servers, recording::Proxy};

use crate::{
    failure::Failure,
    findings::Findings,
    interrupt::interruption,
    journal::JournalFlag,
    notes::print_note,
    output::print_json,
    target::TargetFlags,
    watch::{self, ServedFile},
};

#[derive(Args)]
pub(crate) struct ProxyServer {
    /// A mocks file. The server gets every call that these do not answer; they are verified on exit
    #[arg(long, value_name = "FILE")]
    mocks: PathBuf,
    /// Read the mocks file again whenever it changes
    #[arg(long)]
    watch: bool,
    /// The proxy's port; a free one if left out
    #[arg(long)]
    port: Option<u16>,
    /// Serve standard input and output, for a client that starts its server
    #[arg(long, conflicts_with = "port")]
    stdio: bool,
    #[command(flatten)]
    journal: JournalFlag,
    #[command(flatten)]
    target: TargetFlags,
}

impl ProxyServer {
    pub(crate) async fn run(self) -> Result<(), Failure> {
        let server = Findings::about(Party::Server);
        let client = Findings::about(Party::Client);
        let outcome = self.serve(&server, &client).await;
        let outcome = client.judge(outcome, self.target.strict);
        server.judge(outcome, self.target.strict)
    }

    async fn serve(&self, server: &Findings, client: &Findings) -> Result<(), Failure> {
        self.journal
            .check(self.target.config.iter().chain([&self.mocks]))?;
        let mut interrupted = pin!(interruption()?);
        let file = ServedFile::load(&self.mocks)?;
        let proxy = tokio::select! {
            started = self.start(&file, server, client) => started?,
            _ = &mut interrupted => return Err(Failure::incomplete("interrupted")),
        };
        let watching = watch::mount(Some(file), &proxy, self.watch);
        self.journal.begin();
        let serving = async {
            if self.stdio {
                return proxy.serve_stdio().await;
            }
            print_note(format_args!(
                "Serving at {}. Stop with Ctrl-C.",
                proxy.url()
            ));
            std::future::pending().await
        };
        if !self.stdio {
            print_json(mcp_servers("mcp-testkit", &proxy.url(), None).into())?;
        }
        let served = tokio::select! {
            served = serving => served,
            _ = interrupted => Ok(()),
            never = watching => match never {},
        };
        let saved = self.journal.save(proxy.journal());
        served.map_err(|error| Failure::incomplete(format_args!("stdio failed: {error}")))?;
        proxy.verify().map_err(Failure::check)?;
        if proxy.has_lost_call() {
            return Err(Failure::incomplete(
                "the real server did not answer every call",
            ));
        }
        saved
    }

    async fn start(
        &self,
        file: &ServedFile,
        server: &Findings,
        client: &Findings,
    ) -> Result<Proxy, Failure> {
        let mut listener = file
            .mocks()
            .configure_server(Listener::builder())
            .port(self.port.unwrap_or(0))
            .observer(client.clone())
            .verify_on_drop(false);
        if self.stdio {
            // A proxy always has a port, through which nobody else is to reach the real server.
            listener = listener.authenticator(BearerAuth::new(Token::generate().expose()));
        }
        let builder = Proxy::builder()
            .client(self.target.builder(server)?)
            .listener(
                self.journal
                    .follow(self.target.allow.configure_listener(listener)),
            )
            .on_warning(|warning| print_note(format_args!("warning: {warning}")));
        Ok(builder.start(self.target.target()?).await?)
    }
}
