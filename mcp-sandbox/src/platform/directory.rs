//! The trait through which a host describes its teams, and the people in them.

use std::time::SystemTime;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::systems::{Capture, Email, FailureMode, System};
use crate::error::Error;

/// The host's own members, projects, test APIs and inboxes. It is asked on every request, so a
/// change takes effect at once. Only [`role`](Self::role) is required, and by default a team
/// has nothing.
///
/// ```
/// use mcp_testkit_sandbox::{Error, async_trait, platform::{Actor, Directory, Role}};
///
/// struct OneOwner;
///
/// #[async_trait]
/// impl Directory for OneOwner {
///     async fn role(&self, actor: &Actor) -> Result<Option<Role>, Error> {
///         Ok((actor.member() == "root").then_some(Role::Owner))
///     }
/// }
/// ```
#[async_trait]
#[allow(unused_variables, reason = "the names document the parameters")]
pub trait Directory: Send + Sync + 'static {
    /// The actor's role in their team, or `None` if they are no member.
    async fn role(&self, actor: &Actor) -> Result<Option<Role>, Error>;

    /// Whether the team has this project.
    async fn has_project(&self, team: &str, project: &str) -> Result<bool, Error> {
        Ok(false)
    }

    /// When a project of this id was last deleted, by the system's time. A directory that gives an
    /// id out again must say so, or a grant for the old project could open the new one.
    async fn project_deleted_at(
        &self,
        team: &str,
        project: &str,
    ) -> Result<Option<SystemTime>, Error> {
        Ok(None)
    }

    /// All of the team's test APIs.
    async fn test_apis(&self, team: &str) -> Result<Vec<System>, Error> {
        Ok(Vec::new())
    }

    /// All of the team's email inboxes.
    async fn inboxes(&self, team: &str) -> Result<Vec<System>, Error> {
        Ok(Vec::new())
    }

    /// Up to `most` calls of a test API, newest first. The gateway masks and cuts them.
    async fn api_calls(&self, team: &str, api: &str, most: usize) -> Result<Vec<Capture>, Error> {
        Ok(Vec::new())
    }

    /// Up to `most` emails of an inbox, newest first.
    async fn emails(&self, team: &str, inbox: &str, most: usize) -> Result<Vec<Email>, Error> {
        Ok(Vec::new())
    }

    /// Makes a test API fail, or work again.
    async fn set_failure(&self, team: &str, api: &str, failure: FailureMode) -> Result<(), Error> {
        Err(Error::Invalid(
            "This test API has no failure controls".to_owned(),
        ))
    }
}

mcp_testkit_core::forward_through_pointers! {
    #[async_trait]
    impl Directory {
        async fn role(&self, actor: &Actor) -> Result<Option<Role>, Error>;
        async fn has_project(&self, team: &str, project: &str) -> Result<bool, Error>;
        async fn project_deleted_at(
            &self,
            team: &str,
            project: &str,
        ) -> Result<Option<SystemTime>, Error>;
        async fn test_apis(&self, team: &str) -> Result<Vec<System>, Error>;
        async fn inboxes(&self, team: &str) -> Result<Vec<System>, Error>;
        async fn api_calls(
            &self,
            team: &str,
            api: &str,
            most: usize,
        ) -> Result<Vec<Capture>, Error>;
        async fn emails(&self, team: &str, inbox: &str, most: usize) -> Result<Vec<Email>, Error>;
        async fn set_failure(
            &self,
            team: &str,
            api: &str,
            failure: FailureMode,
        ) -> Result<(), Error>;
    }
}

impl dyn Directory {
    /// Whether the actor is an owner or administrator of their team.
    pub(crate) async fn is_manager(&self, actor: &Actor) -> Result<bool, Error> {
        Ok(matches!(
            self.role(actor).await?,
            Some(Role::Owner | Role::Administrator)
        ))
    }

    pub(crate) async fn require_manager(&self, actor: &Actor) -> Result<(), Error> {
        if self.is_manager(actor).await? {
            Ok(())
        } else {
            Err(Error::Forbidden(
                "only an owner or administrator of the team may do this".to_owned(),
            ))
        }
    }
}

/// A person whom the host has signed in, acting within one team.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Actor {
    team: String,
    member: String,
}

impl Actor {
    /// The member and team with these ids.
    pub fn new(team: &str, member: &str) -> Self {
        Self {
            team: team.to_owned(),
            member: member.to_owned(),
        }
    }

    /// The team's id.
    pub fn team(&self) -> &str {
        &self.team
    }

    /// The member's id.
    pub fn member(&self) -> &str {
        &self.member
    }
}

/// What a member may do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// Manages grants and connections.
    Owner,
    /// Manages grants and connections, as an owner does.
    Administrator,
    /// Manages nothing.
    Member,
}
