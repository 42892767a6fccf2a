//! The parts of one endpoint, put together.

use std::{
    collections::HashMap,
    sync::{Arc, atomic::AtomicBool},
};

use mcp_testkit_core::Observer;
use parking_lot::{Mutex, RwLock};

use super::{
    dispatch::Dispatcher,
    interceptor::{Chain, Interceptor},
    suspended::SuspendedCalls,
};
use crate::{
    hooks::{Authenticator, Catalog, Route},
    mock::{Registry, Responder},
    reply::Quirk,
    session::{Seen, Sessions},
    shared::{Options, Shared},
};

/// The host's code that an endpoint calls.
#[derive(Clone, Default)]
pub(crate) struct Hooks {
    pub(crate) observers: Vec<Arc<dyn Observer>>,
    pub(crate) authenticator: Option<Arc<dyn Authenticator>>,
    pub(crate) interceptors: Vec<Arc<dyn Interceptor>>,
    pub(crate) fallback: Option<Arc<dyn Responder>>,
    pub(crate) catalog: Option<Arc<dyn Catalog>>,
}

/// Everything that the transports of one endpoint need in order to serve a message.
pub(crate) struct Engine {
    pub(crate) shared: Arc<Shared>,
    pub(crate) sessions: Arc<Sessions>,
    pub(crate) registry: Arc<Registry>,
    pub(crate) authenticator: Option<Arc<dyn Authenticator>>,
    pub(crate) quirks: Vec<Quirk>,
    /// The endpoints that are served under a path prefix of this one.
    pub(crate) nested: RwLock<HashMap<String, Arc<EngineOwner>>>,
    /// The host's own pages, by the prefix of their paths.
    pub(crate) routes: RwLock<HashMap<String, Arc<dyn Route>>>,
    pub(super) chain: Arc<Chain>,
    pub(super) suspended_calls: SuspendedCalls,
    /// The cursors that lists have gone out with.
    pub(super) cursors: Mutex<Seen>,
    pub(super) has_warned_of_task: AtomicBool,
}

impl Engine {
    fn new(options: Options, hooks: Hooks, quirks: Vec<Quirk>) -> Self {
        let shared = Arc::new(Shared::new(options, hooks.observers));
        let registry = Arc::new(Registry::new(shared.clone()));
        let dispatcher = Dispatcher {
            registry: registry.clone(),
            fallback: hooks.fallback,
            catalog: hooks.catalog,
        };
        Self {
            sessions: Arc::new(Sessions::new(shared.clone())),
            shared,
            registry,
            authenticator: hooks.authenticator,
            quirks,
            nested: RwLock::default(),
            routes: RwLock::default(),
            chain: Arc::new(Chain {
                interceptors: hooks.interceptors,
                dispatcher,
            }),
            suspended_calls: SuspendedCalls::default(),
            cursors: Mutex::default(),
            has_warned_of_task: AtomicBool::new(false),
        }
    }

    /// Ends the sessions of this endpoint and of all that are nested in it.
    pub(crate) fn end_all_sessions(self: &Arc<Self>) {
        let mut found = vec![self.clone()];
        let mut next = 0;
        while let Some(engine) = found.get(next).cloned() {
            engine.sessions.end_all();
            for owner in engine.nested.read().values() {
                if !found.iter().any(|known| Arc::ptr_eq(known, &owner.engine)) {
                    found.push(owner.engine.clone());
                }
            }
            next += 1;
        }
    }

    /// Ends every session, stream and task, and drops all that may refer back to the endpoint.
    pub(crate) fn stop(&self) {
        // This comes first, since a connection of stdio takes no more messages after the rest.
        self.sessions.complete_subscriptions();
        self.shared.shutdown.cancel();
        self.sessions.end_all();
        self.sessions.tasks().forget_all();
        self.suspended_calls.clear();
        self.registry.clear();
        // They are taken out first, since a host's values must not be dropped under our locks.
        let nested = std::mem::take(&mut *self.nested.write());
        let routes = std::mem::take(&mut *self.routes.write());
        drop((nested, routes));
    }
}

/// What the clones of an `Endpoint` share. Dropping it stops the engine, which the engine's own
/// tasks would otherwise keep alive.
pub(crate) struct EngineOwner {
    pub(crate) engine: Arc<Engine>,
}

impl EngineOwner {
    pub(crate) fn new(options: Options, hooks: Hooks, quirks: Vec<Quirk>) -> Self {
        Self {
            engine: Arc::new(Engine::new(options, hooks, quirks)),
        }
    }
}

impl Drop for EngineOwner {
    fn drop(&mut self) {
        self.engine.stop();
    }
}
