//! A directory in memory, for hosts that have none of their own.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, VecDeque},
    sync::Arc,
    time::SystemTime,
};

use async_trait::async_trait;
use parking_lot::Mutex;

use crate::{
    error::Error,
    platform::{Actor, Capture, Directory, Email, FailureMode, Role, System},
    sandbox::Sandbox,
};

/// How many emails an inbox keeps.
const MAX_EMAILS: usize = 1_000;

/// A [`Directory`] in memory, whose test APIs are sandboxes. Clones share the same teams.
#[derive(Debug, Clone, Default)]
pub struct Teams(Arc<Mutex<HashMap<String, Team>>>);

/// One team's members, projects and systems, each by its id.
#[derive(Debug, Default)]
struct Team {
    members: HashMap<String, Role>,
    projects: BTreeSet<String>,
    deleted_projects: HashMap<String, SystemTime>,
    apis: BTreeMap<String, TestApi>,
    inboxes: BTreeMap<String, Inbox>,
}

#[derive(Debug)]
struct TestApi {
    system: System,
    sandbox: Sandbox,
}

#[derive(Debug)]
struct Inbox {
    system: System,
    /// The newest comes first.
    emails: VecDeque<Email>,
}

impl Teams {
    /// An empty directory. A team is created when something is added to it.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a member, or changes their role.
    pub fn set_member(&self, actor: &Actor, role: Role) {
        self.change(actor.team(), |team| {
            team.members.insert(actor.member().to_owned(), role)
        });
    }

    /// Removes a member.
    pub fn remove_member(&self, actor: &Actor) {
        self.change(actor.team(), |team| team.members.remove(actor.member()));
    }

    /// Adds a project.
    pub fn add_project(&self, team: &str, project: &str) {
        self.change(team, |team| team.projects.insert(project.to_owned()));
    }

    /// Removes a project. Its systems become ungrouped, and its grants end for good.
    pub fn remove_project(&self, team: &str, project: &str) {
        self.change(team, |team| {
            team.projects.remove(project);
            team.deleted_projects
                .insert(project.to_owned(), SystemTime::now());
            let apis = team.apis.values_mut().map(|api| &mut api.system);
            let inboxes = team.inboxes.values_mut().map(|inbox| &mut inbox.system);
            for system in apis.chain(inboxes) {
                if system.project.as_deref() == Some(project) {
                    system.project = None;
                }
            }
        });
    }

    /// Shows a sandbox as a test API, under the sandbox's id. Its project is added if it is
    /// new.
    pub fn add_sandbox(&self, team: &str, project: Option<&str>, name: &str, sandbox: &Sandbox) {
        let system = System::new(sandbox.id(), name, project, &sandbox.url());
        self.change(team, |team| {
            team.projects.extend(system.project.clone());
            let sandbox = sandbox.clone();
            team.apis
                .insert(system.id.clone(), TestApi { system, sandbox });
        });
    }

    /// Adds an empty inbox. Its project is added if it is new.
    pub fn add_inbox(&self, team: &str, inbox: System) {
        self.change(team, |team| {
            team.projects.extend(inbox.project.clone());
            let inbox = Inbox {
                system: inbox,
                emails: VecDeque::new(),
            };
            team.inboxes.insert(inbox.system.id.clone(), inbox);
        });
    }

    /// Removes the test API or inbox with this id.
    pub fn remove_system(&self, team: &str, id: &str) {
        self.change(team, |team| {
            team.apis.remove(id);
            team.inboxes.remove(id);
        });
    }

    /// Puts an email into an inbox, which keeps the latest 1,000.
    ///
    /// # Errors
    ///
    /// If the team has no such inbox.
    pub fn deliver(&self, team: &str, inbox: &str, email: Email) -> Result<(), Error> {
        self.change(team, |team| {
            let inbox = team
                .inboxes
                .get_mut(inbox)
                .ok_or_else(|| Error::NotFound("No such inbox".to_owned()))?;
            inbox.emails.push_front(email);
            inbox.emails.truncate(MAX_EMAILS);
            Ok(())
        })
    }

    /// Changes a team, which is created if it is new.
    fn change<T>(&self, team: &str, change: impl FnOnce(&mut Team) -> T) -> T {
        change(self.0.lock().entry(team.to_owned()).or_default())
    }

    /// Reads from a team. An unknown team gives the default value.
    fn read<T: Default>(&self, team: &str, read: impl FnOnce(&Team) -> T) -> T {
        self.0.lock().get(team).map(read).unwrap_or_default()
    }

    fn sandbox(&self, team: &str, api: &str) -> Result<Sandbox, Error> {
        self.read(team, |team| {
            team.apis.get(api).map(|api| api.sandbox.clone())
        })
        .ok_or_else(|| Error::NotFound("No such test API".to_owned()))
    }
}

#[async_trait]
impl Directory for Teams {
    async fn role(&self, actor: &Actor) -> Result<Option<Role>, Error> {
        Ok(self.read(actor.team(), |team| {
            team.members.get(actor.member()).copied()
        }))
    }

    async fn has_project(&self, team: &str, project: &str) -> Result<bool, Error> {
        Ok(self.read(team, |team| team.projects.contains(project)))
    }

    async fn project_deleted_at(
        &self,
        team: &str,
        project: &str,
    ) -> Result<Option<SystemTime>, Error> {
        Ok(self.read(team, |team| team.deleted_projects.get(project).copied()))
    }

    async fn test_apis(&self, team: &str) -> Result<Vec<System>, Error> {
        Ok(self.read(team, |team| {
            team.apis.values().map(|api| api.system.clone()).collect()
        }))
    }

    async fn inboxes(&self, team: &str) -> Result<Vec<System>, Error> {
        Ok(self.read(team, |team| {
            team.inboxes
                .values()
                .map(|inbox| inbox.system.clone())
                .collect()
        }))
    }

    async fn api_calls(&self, team: &str, api: &str, most: usize) -> Result<Vec<Capture>, Error> {
        self.sandbox(team, api)?.captures(most).await
    }

    async fn emails(&self, team: &str, inbox: &str, most: usize) -> Result<Vec<Email>, Error> {
        Ok(self.read(team, |team| match team.inboxes.get(inbox) {
            Some(inbox) => inbox.emails.iter().take(most).cloned().collect(),
            None => Vec::new(),
        }))
    }

    async fn set_failure(&self, team: &str, api: &str, failure: FailureMode) -> Result<(), Error> {
        self.sandbox(team, api)?.set_failure(failure).await
    }
}
