//! Tests of the wire, through the public API.

mod codecs;
mod documents;
mod journal;
mod layer_order;
mod layers;
mod masking;
mod messages;
mod rules;
mod schema_documents;
#[cfg(feature = "schema")]
mod schemas;
mod selections;
mod shapes;
mod templates;
mod yaml;

use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config {
        cases: 128,
        rng_seed: RngSeed::Fixed(2026),
        failure_persistence: None,
        ..Config::default()
    }
}
