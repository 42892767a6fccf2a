//! `mcp-testkit record`: records a server into a mocks file until it is interrupted.

use std::path::PathBuf;

use clap::Args;
use mcp_testkit_listener::{BearerAuth, Listener, Party};
use mcp_testkit_sandbox::{
    Token, mcp_servers,
    recording::{Recording, RecordingBuilder},
};

use crate::{
    failure::Failure,
    findings::Findings,
    interrupt::{Signal, interruption},
    journal::JournalFlag,
    mask::MaskFlags,
    notes::print_note,
    opening::Opening,
    output::print_json,
    target::TargetFlags,
};

#[derive(Args)]
pub(crate) struct Record {
    /// The mocks file to write. Calls that it already has stay, unless they are made again
    file: PathBuf,
    /// The proxy's port; a free one if left out
    #[arg(long)]
    port: Option<u16>,
    /// Serve standard input and output, for a client that starts its server
    #[arg(long, conflicts_with = "port")]
    stdio: bool,
    /// On Ctrl-C or at the end of the input, drop the file's earlier calls
    #[arg(long)]
    again: bool,
    /// A JSON Pointer into the arguments that replay ignores, such as /items/*/sentAt; repeatable
    #[arg(long, value_name = "POINTER")]
    ignore: Vec<String>,
    #[command(flatten)]
    mask: MaskFlags,
    #[command(flatten)]
    journal: JournalFlag,
    #[command(flatten)]
    target: TargetFlags,
}

impl Record {
    pub(crate) async fn run(self) -> Result<(), Failure> {
        let server = Findings::about(Party::Server);
        let client = Findings::about(Party::Client);
        let outcome = self.record(&server, &client).await;
        let outcome = client.judge(outcome, self.target.strict);
        server.judge(outcome, self.target.strict)
    }

    async fn record(&self, server: &Findings, client: &Findings) -> Result<(), Failure> {
        self.journal
            .check(self.target.config.iter().chain([&self.file]))?;
        let mut interrupted = std::pin::pin!(interruption()?);
        let opening = Opening::new();
        let builder = self.builder(server, client, &opening)?;
        let target = self.target.target()?;
        let start = async {
            if self.again {
                builder.record_again(target).await
            } else {
                builder.record_more(target).await
            }
        };
        let started = tokio::select! {
            started = start => started.map_err(Failure::from),
            _ = &mut interrupted => Err(Failure::incomplete("interrupted")),
        };
        let recording = self.journal.save_on_failure(started, &opening)?;
        self.journal.begin();
        let signal = self.serve(&recording, interrupted).await?;
        let journal = recording.journal().clone();
        let has_lost_call = recording.has_lost_call();
        let stopped = if self.again && signal == Some(Signal::Termination) {
            print_note("note: --again was cut short, so the earlier calls stay in the file");
            recording.cut_short()
        } else {
            recording.finish()
        };
        // The journal is saved whatever happened, but the recording's failure is reported first.
        let saved = self.journal.save(&journal);
        stopped?;
        if has_lost_call {
            return Err(Failure::incomplete(
                "the real server did not answer every call",
            ));
        }
        saved
    }

    /// Serves the client until a signal comes or, on stdio, until the input ends.
    async fn serve(
        &self,
        recording: &Recording,
        interrupted: impl Future<Output = Signal>,
    ) -> Result<Option<Signal>, Failure> {
        let file = self.file.display();
        if !self.stdio {
            let url = recording.url();
            print_json(mcp_servers("mcp-testkit", &url, None).into())?;
            print_note(format_args!(
                "Recording into {file} at {url}. Stop with Ctrl-C."
            ));
            return Ok(Some(interrupted.await));
        }
        print_note(format_args!("Recording into {file} until the input ends."));
        tokio::select! {
            served = recording.serve_stdio() => match served {
                Ok(()) => Ok(None),
                // The client has gone without closing our input first.
                Err(error) => {
                    print_note(format_args!("warning: stdio failed: {error}"));
                    Ok(Some(Signal::Termination))
                }
            },
            signal = interrupted => Ok(Some(signal)),
        }
    }

    fn builder(
        &self,
        server: &Findings,
        client: &Findings,
        opening: &Opening,
    ) -> Result<RecordingBuilder, Failure> {
        let masker = self.mask.masker()?;
        let upstream = self.target.builder(server)?;
        let mut listener = Listener::builder()
            .port(self.port.unwrap_or(0))
            .observer(client.clone())
            .verify_on_drop(false);
        if self.stdio {
            // A recording always has a port, through which nobody else is to reach the real server.
            listener = listener.authenticator(BearerAuth::new(Token::generate().expose()));
        }
        let mut builder = Recording::builder(&self.file)
            .client(upstream.masker(masker.clone()).observer(opening.clone()))
            .listener(
                self.journal
                    .follow(self.target.allow.configure_listener(listener)),
            )
            .on_warning(|warning| print_note(format_args!("warning: {warning}")))
            .masker(masker);
        for pointer in &self.ignore {
            builder = builder.ignore(pointer);
        }
        Ok(builder)
    }
}
