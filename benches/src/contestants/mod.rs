//! The servers and clients that are compared.

pub(crate) mod bare_client;
pub(crate) mod bare_server;
pub(crate) mod http;
pub(crate) mod ours;
pub(crate) mod rmcp_client;
pub(crate) mod rmcp_server;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Contestant {
    Ours,
    Rmcp,
    Hyper,
}
