//! The way of a message from a transport to its reply, in either era.
//!
//! | File | Does this to a request |
//! |---|---|
//! | `receive` | parses the frame, and starts a call for each request in it |
//! | `admit` | finds its revision and session, and has `judge` look at it |
//! | `handshake` | does that part of it which only the handshake era has |
//! | `offers` | compares it with the capabilities and cursors that its client was given |
//! | `arrival` | journals it and its deviations, and answers it if it is refused |
//! | `run` | gets its reply, over as many rounds of `questions` as that takes |
//! | `suspended` | keeps it between two rounds, in the stateless era |
//! | `task_choice` | decides whether it becomes a task, which `task_work` runs and `task_methods` shows |
//! | `interceptor` | hands it through the host's interceptors |
//! | `dispatch` | tries the mocks, the fallback and the `builtins` |
//! | `deliver` | plays the reply's `steps`, has `render` write the response, and acts out faults |

mod admit;
mod arrival;
mod builtins;
mod capabilities;
mod client_request;
mod deliver;
mod dispatch;
mod engine;
mod handshake;
mod interceptor;
mod judge;
mod last_listing;
mod legality;
mod obstacles;
mod offers;
mod questions;
mod receive;
mod render;
mod run;
#[cfg(feature = "schema")]
mod schemas;
mod steps;
mod suspended;
mod tamper;
mod task_choice;
mod task_methods;
mod task_work;
mod url_elicitation;

pub(crate) use arrival::Arrival;
pub(crate) use engine::{Engine, EngineOwner, Hooks};
pub(crate) use handshake::get_or_delete as admit_get_or_delete;
pub use interceptor::{Interceptor, Next};
pub(crate) use judge::authorization as judge_authorization;
pub(crate) use judge::http::post_headers as judge_post_headers;
#[cfg(feature = "sweep")]
pub(crate) use obstacles::{IMPOSSIBLE_FAULT, can_act_out};
pub(crate) use receive::{receive, refuse_unreadable};
#[cfg(feature = "sweep")]
pub(crate) use task_choice::begins_task;
