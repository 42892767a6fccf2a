//! mcp-testkit measured beside tuned `rmcp` and bare hyper. It needs Linux and two cores.
//!
//! ```text
//! cargo run --release -p mcp-testkit-benches [-- NAME... --rounds N --seconds S]
//! ```
//!
//! The harness runs each contestant in a process of its own, by starting this program again in one
//! of its roles. A role can also be run by hand, under a profiler.

mod contestants;
mod harness;
mod meter;
mod procfs;
mod roles;
mod wire;

use std::process::ExitCode;

use clap::Parser;

type Result<T = ()> = std::result::Result<T, mcp_testkit_core::BoxError>;

/// Measures mcp-testkit beside tuned rmcp and bare hyper, and prints a Markdown table.
#[derive(Parser)]
#[command(args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    role: Option<roles::Role>,
    #[command(flatten)]
    plan: harness::Plan,
}

fn main() -> ExitCode {
    if !cfg!(target_os = "linux") {
        eprintln!("error: the benchmarks need Linux, for /proc and taskset");
        return ExitCode::FAILURE;
    }
    let Cli { role, plan } = Cli::parse();
    match role.map_or_else(|| plan.run(), roles::Role::run) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
