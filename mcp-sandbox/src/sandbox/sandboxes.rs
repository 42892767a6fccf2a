//! Creates, restores and removes sandboxes.

use std::{
    collections::HashMap,
    fmt,
    sync::{Arc, Weak},
    time::Duration,
};

use mcp_testkit_listener::{Endpoint, Limits, Listener};

use super::{
    handle::Sandbox,
    hooks::Hooks,
    options::SandboxOptions,
    site::Site,
    state::{self, AccessEnd, SANDBOXES, State, StoredSandbox},
};
use crate::{
    error::Error,
    platform::Platform,
    token::{Token, random_hex},
};

/// How many sessions one sandbox keeps.
const MAX_SESSIONS: usize = 1_000;
/// How often the store is searched for what other hosts have changed.
const REFRESH_INTERVAL: Duration = Duration::from_secs(1);

/// Many sandboxes on one port, each under `/sandboxes/{id}`. Those in the store are served again.
#[derive(Clone)]
pub struct Sandboxes {
    platform: Platform,
    site: Arc<Site>,
}

impl Sandbox {
    /// Starts a single sandbox on a free loopback port, with its state in memory.
    ///
    /// # Errors
    ///
    /// If no port is free, or the store fails.
    pub async fn start(options: impl Into<SandboxOptions>) -> Result<Self, Error> {
        Sandboxes::start(Platform::new())
            .await?
            .create(options)
            .await
    }
}

impl Sandboxes {
    /// Serves on a free loopback port.
    ///
    /// # Errors
    ///
    /// If no port is free, or the store fails.
    pub async fn start(platform: Platform) -> Result<Self, Error> {
        Self::restore(platform, Site::start()?).await
    }

    /// Serves under `root`, an endpoint of the host's that clients reach at `base_url`.
    ///
    /// # Errors
    ///
    /// If the store fails.
    pub async fn under(platform: Platform, root: &Endpoint, base_url: &str) -> Result<Self, Error> {
        Self::restore(platform, Site::under(root, base_url)?).await
    }

    /// Serves every sandbox that the store has.
    async fn restore(platform: Platform, site: Site) -> Result<Self, Error> {
        let sandboxes = Self {
            platform,
            site: Arc::new(site),
        };
        for stored in sandboxes.platform.latest(SANDBOXES, usize::MAX).await? {
            let sandbox = sandboxes.serve(stored, None);
            sandbox.state.apply_retention().await?;
        }
        let site = Arc::downgrade(&sandboxes.site);
        tokio::spawn(keep_refreshing(sandboxes.platform.clone(), site));
        Ok(sandboxes)
    }

    /// Takes over the sandboxes that other hosts of the same store have created, changed or
    /// removed. This happens by itself every second, and for one sandbox on each of its requests.
    ///
    /// # Errors
    ///
    /// If the store fails.
    pub async fn refresh(&self) -> Result<(), Error> {
        // The list may be out of date when it arrives, so it only says where to look again.
        let mut listed = HashMap::new();
        for record in self.platform.store.latest(SANDBOXES, usize::MAX).await? {
            // A damaged record was logged at the start, and is logged by each request to it.
            if let Ok(stored) = serde_json::from_str::<StoredSandbox>(record.json()) {
                listed.insert(stored.id.clone(), stored);
            }
        }
        for state in self.site.all() {
            let stored = listed.remove(&state.id);
            if !stored.is_some_and(|stored| state.is_same_as(&stored)) {
                // One that is removed or damaged must not keep the others from being refreshed.
                _ = state.refresh().await;
            }
        }
        for id in listed.keys() {
            let _adding = self.site.adding.lock().await;
            if self.site.get(id).is_none()
                && let Some(stored) = self.platform.load(SANDBOXES, id).await?
            {
                self.serve(stored, None);
            }
        }
        Ok(())
    }

    /// Adds a sandbox with a new token.
    ///
    /// # Errors
    ///
    /// If the options are not valid, or the store fails.
    pub async fn create(&self, options: impl Into<SandboxOptions>) -> Result<Sandbox, Error> {
        let token = Token::generate();
        let stored = StoredSandbox {
            id: random_hex::<8>(),
            options: options.into(),
            token_hash: token.hash(),
            served: 0,
        };
        let _adding = self.site.adding.lock().await;
        self.platform.save(SANDBOXES, &stored.id, &stored).await?;
        Ok(self.serve(stored, Some(token)))
    }

    /// The sandbox with this id.
    pub fn get(&self, id: &str) -> Option<Sandbox> {
        self.site.get(id).map(|state| self.handle(state))
    }

    /// All sandboxes, in the order of their ids.
    pub fn list(&self) -> Vec<Sandbox> {
        let states = self.site.all().into_iter();
        states.map(|state| self.handle(state)).collect()
    }

    /// Stops serving a sandbox, and deletes it with its captures.
    ///
    /// # Errors
    ///
    /// If there is no such sandbox, or the store fails.
    pub async fn remove(&self, id: &str) -> Result<(), Error> {
        let _adding = self.site.adding.lock().await;
        let was_there = state::delete(&self.platform, id).await?;
        self.site.end_access(id, AccessEnd::Removed);
        if !was_there {
            return Err(Error::NotFound("there is no such sandbox".to_owned()));
        }
        Ok(())
    }

    fn handle(&self, state: Arc<State>) -> Sandbox {
        Sandbox {
            state,
            site: self.site.clone(),
        }
    }

    /// Gives a stored sandbox its endpoint.
    fn serve(&self, stored: StoredSandbox, token: Option<Token>) -> Sandbox {
        let id = stored.id.clone();
        let fixture = stored.options.fixture();
        // The site holds the state, so a strong reference back would keep both alive for ever.
        let site = Arc::downgrade(&self.site);
        let end_access = move |why| {
            if let Some(site) = site.upgrade() {
                site.end_access(&id, why);
            }
        };
        let state = Arc::new(State::new(self.platform.clone(), stored, token, end_access));
        let hooks = Hooks {
            state: state.clone(),
        };
        // There is no journal. Captures take its place, because they are masked and expire.
        let limits = Limits::default()
            .with_journal_entries(0)
            .with_sessions(MAX_SESSIONS);
        let endpoint = Listener::builder()
            .mount(fixture)
            .authenticator(hooks.clone())
            .interceptor(hooks)
            .allow_host(&self.site.host())
            .limits(limits)
            .endpoint();
        self.site.add(state.clone(), endpoint);
        self.handle(state)
    }
}

/// Refreshes the sandboxes of `site` for as long as any handle keeps it served.
async fn keep_refreshing(platform: Platform, site: Weak<Site>) {
    loop {
        tokio::time::sleep(REFRESH_INTERVAL).await;
        let Some(site) = site.upgrade() else { return };
        let platform = platform.clone();
        if let Err(error) = (Sandboxes { platform, site }).refresh().await {
            tracing::error!(target: "mcp_testkit", "the sandboxes cannot be refreshed: {error}");
        }
    }
}

impl fmt::Debug for Sandboxes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Sandboxes")
            .field(&self.site.base_url)
            .finish()
    }
}
