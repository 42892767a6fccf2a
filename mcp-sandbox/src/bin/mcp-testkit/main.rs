//! The `mcp-testkit` command: each subcommand turns its flags into calls of the libraries.

mod bridge;
mod call;
mod check;
mod check_client;
mod client_process;
mod describe;
mod failure;
mod findings;
mod form;
mod interrupt;
mod journal;
mod journal_file;
mod load;
mod mask;
mod notes;
mod notifications;
mod opening;
mod orphans;
mod output;
mod proxy;
mod record;
mod rules;
mod serve;
mod sign_in;
mod signature;
mod suggestions;
mod target;
mod test;
mod variables;
mod verify;
mod watch;

use std::process::ExitCode;

use clap::Parser;
use tokio::runtime::Builder;

use failure::Failure;
use interrupt::unless_interrupted;

/// Tests Model Context Protocol (MCP) clients and servers.
#[derive(Parser)]
#[command(name = "mcp-testkit", version, after_help = failure::EXIT_STATUS)]
enum Cli {
    /// Shows a server's tools, resources and prompts
    Describe(describe::Describe),
    /// Calls a server and prints the result as JSON
    Call(call::Call),
    /// Finds a server's bugs with no test written
    Check(check::CheckServer),
    /// Puts a client through every fault
    CheckClient(check_client::CheckClient),
    /// Runs scenarios: test suites in YAML or JSON
    Test(test::Test),
    /// Serves fixtures and mocks, for testing a client
    Serve(serve::Serve),
    /// Load-tests a tool, or a scenario
    Load(Box<load::LoadTest>),
    /// Stands in front of a server, and writes what passes into a mocks file
    Record(record::Record),
    /// Stands in front of a server with mocks and faults, and passes all other calls on
    Proxy(proxy::ProxyServer),
    /// Checks whether a server has drifted from a mocks file
    Verify(verify::Verify),
    /// Puts stdio in front of a listener, for clients that spawn their servers
    Bridge(bridge::Bridge),
    /// Lists the rules of the protocol that are checked
    Rules(rules::Rules),
}

fn main() -> ExitCode {
    let status = run(Cli::parse());
    notes::flush();
    status
}

fn run(cli: Cli) -> ExitCode {
    let mut builder = match &cli {
        Cli::Load(load) if load.threads() > 1 => {
            let mut builder = Builder::new_multi_thread();
            builder.worker_threads(load.threads());
            builder
        }
        _ => Builder::new_current_thread(),
    };
    let runtime = match builder.enable_all().build() {
        Ok(runtime) => runtime,
        Err(error) => return Failure::incomplete(error).report(),
    };
    let outcome = runtime.block_on(async {
        // Those that have work to finish catch the signal themselves.
        match cli {
            Cli::Call(call) => unless_interrupted(call.run()).await,
            Cli::Check(check) => check.run().await,
            Cli::CheckClient(check) => check.run().await,
            Cli::Proxy(proxy) => proxy.run().await,
            Cli::Describe(describe) => unless_interrupted(describe.run()).await,
            Cli::Test(test) => test.run().await,
            Cli::Serve(serve) => serve.run().await,
            Cli::Load(load) => load.run().await,
            Cli::Record(record) => record.run().await,
            Cli::Verify(verify) => unless_interrupted(verify.run()).await,
            Cli::Bridge(bridge) => unless_interrupted(bridge.run()).await,
            Cli::Rules(rules) => rules.run(),
        }
    });
    // A read of standard input cannot be cancelled, and must not be waited for.
    runtime.shutdown_background();
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => failure.report(),
    }
}
