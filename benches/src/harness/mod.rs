//! Runs the roles against each other, and prints the table.

mod check;
mod command;
mod measures;
mod process;
mod replay;
mod table;

use clap::ValueEnum;

use crate::{Result, meter};
use measures::{Bench, Measure};

#[derive(clap::Args)]
pub(crate) struct Plan {
    /// What to measure; everything if left out
    #[arg(value_name = "NAME")]
    measures: Vec<Measure>,
    /// How often each contestant runs; the table has the medians
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..))]
    rounds: u8,
    /// How long each contestant is measured in a round
    #[arg(long, default_value = "2", value_parser = meter::seconds)]
    seconds: f64,
}

impl Plan {
    pub(crate) fn run(self) -> Result {
        if cfg!(debug_assertions) {
            return Err("the figures of a debug build mean nothing: run with --release".into());
        }
        let bench = Bench {
            launcher: process::Launcher::new(command::build()?)?,
            rounds: self.rounds,
            seconds: self.seconds,
        };
        println!("{}", table::HEAD);
        for measure in if self.measures.is_empty() {
            Measure::value_variants()
        } else {
            &self.measures
        } {
            bench
                .run(*measure)
                .map_err(|error| format!("{}: {error}", name(measure)))?;
        }
        Ok(())
    }
}

/// How a value is written on the command line.
fn name(value: &impl ValueEnum) -> String {
    value
        .to_possible_value()
        .map(|value| value.get_name().to_owned())
        .unwrap_or_default()
}
