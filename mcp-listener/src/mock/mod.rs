//! Mocks: what they are, where they are kept, and how they are checked.

mod active;
mod definitions;
mod fixture;
mod index;
mod mounted;
mod mounted_mock;
mod nearest;
mod registry;
mod responder;
pub mod responders;
#[cfg(feature = "schema")]
mod schema_cache;
mod subject;
mod times;
mod verify;

use std::{any::Any, fmt, panic::Location, sync::Arc};

use mcp_testkit_core::{
    Masker, method,
    model::{Prompt, Resource, ResourceTemplate, TaskSupport, Tool},
};

pub(crate) use active::ActiveMock;
pub(crate) use definitions::Definitions;
pub use fixture::Fixture;
pub use mounted::{Mounted, Scoped};
pub use mounted_mock::MountedMock;
pub(crate) use nearest::explain_miss;
pub(crate) use registry::Registry;
pub use responder::Responder;
use subject::Subject;
pub use times::Times;

use crate::{
    call::Call,
    matchers::{Matcher, UriTemplate},
    reply::{Gate, Reply},
};

/// Which calls to answer, how to answer them, and how many to expect.
///
/// A call goes to the first mock that matches: by priority, then in the order of mounting. A mock
/// with no responder counts the call and [passes](crate::Reply::pass) it on.
///
/// ```
/// use mcp_testkit_listener::{Mock, Reply, matchers::arg};
///
/// // Fails twice, then succeeds.
/// let mock = Mock::tool("book")
///     .when(arg("city", "Paris"))
///     .respond(Reply::tool_error("busy"))
///     .times(2)
///     .then(Reply::text("booked"))
///     .expect(3);
/// ```
#[derive(Clone)]
#[must_use = "a mock does nothing until it is mounted"]
pub struct Mock {
    pub(crate) subject: Subject,
    matchers: Vec<Arc<dyn Matcher>>,
    sequence: Vec<Turn>,
    /// Whether `times` was set with no responder after it.
    pub(crate) ends_with_times: bool,
    /// Whether `times` was set with no responder before it.
    begins_with_times: bool,
    /// The gates that its fixed replies wait at.
    gates: Vec<Gate>,
    /// What its replies need its tool to say about tasks, as far as they can be looked into.
    pub(crate) task_support: Option<TaskSupport>,
    per_session: bool,
    priority: Option<i32>,
    up_to: Option<u64>,
    on_call: Vec<u64>,
    chance: Option<f64>,
    expected: Option<Times>,
    pub(crate) label: Option<String>,
    /// The file and line where the user wrote it.
    pub(crate) origin: String,
}

/// One responder of a mock's sequence.
#[derive(Clone)]
struct Turn {
    responder: Arc<dyn Responder>,
    /// How many calls it answers before the next one's turn.
    calls: u64,
}

impl Mock {
    /// Answers `tools/call` for a tool, and lists it. Give a name or a whole [`Tool`].
    #[track_caller]
    pub fn tool(tool: impl Into<Tool>) -> Self {
        Self::new(Subject::Tool(tool.into()))
    }

    /// Answers `resources/read` for a resource, and lists it. Give a URI or a whole [`Resource`].
    #[track_caller]
    pub fn resource(resource: impl Into<Resource>) -> Self {
        Self::new(Subject::Resource(resource.into()))
    }

    /// Answers `resources/read` for the URIs that fit a template, and lists the template.
    #[track_caller]
    pub fn resource_template(template: impl Into<ResourceTemplate>) -> Self {
        let definition = template.into();
        let pattern = UriTemplate::new(definition.uri_template());
        Self::new(Subject::Template {
            pattern,
            definition,
        })
    }

    /// Answers `prompts/get` for a prompt, and lists it. Give a name or a whole [`Prompt`].
    #[track_caller]
    pub fn prompt(prompt: impl Into<Prompt>) -> Self {
        Self::new(Subject::Prompt(prompt.into()))
    }

    /// Answers any method, the handshake and the lists included, or counts a notification.
    #[track_caller]
    pub fn method(method: &str) -> Self {
        Self::new(Subject::Method(method.to_owned()))
    }

    /// Answers every request, the handshake included.
    #[track_caller]
    pub fn any() -> Self {
        Self::new(Subject::Any)
    }

    #[track_caller]
    fn new(subject: Subject) -> Self {
        let location = Location::caller();
        Self {
            subject,
            matchers: Vec::new(),
            sequence: Vec::new(),
            ends_with_times: false,
            begins_with_times: false,
            gates: Vec::new(),
            task_support: None,
            per_session: false,
            priority: None,
            up_to: None,
            on_call: Vec::new(),
            chance: None,
            expected: None,
            label: None,
            origin: format!("{}:{}", location.file(), location.line()),
        }
    }

    /// Takes only the calls that `matcher` wants. With several, all must match.
    ///
    /// A closure must name its parameter's type, as in `.when(|call: &Call| ..)`, or be given to
    /// [`when_fn`](Self::when_fn).
    pub fn when(mut self, matcher: impl Matcher) -> Self {
        self.matchers.push(Arc::new(matcher));
        self
    }

    /// Like [`when`](Self::when), for a closure whose parameter has no type: `.when_fn(|call| ..)`.
    pub fn when_fn(self, accept: impl Fn(&Call) -> bool + Send + Sync + 'static) -> Self {
        self.when(accept)
    }

    /// Sets the responder, in place of any that it had.
    pub fn respond(mut self, responder: impl Responder) -> Self {
        self.sequence.clear();
        self.task_support = None;
        self.then(responder)
    }

    /// Adds a responder to the sequence. The last one answers all remaining calls.
    pub fn then(mut self, responder: impl Responder) -> Self {
        if let Some(reply) = (&responder as &dyn Any).downcast_ref::<Reply>() {
            self.gates.extend(reply.gates().cloned());
            self.task_support = self.task_support.max(reply.task_support());
        }
        if (&responder as &dyn Any).is::<responders::InTask>() {
            self.task_support = Some(TaskSupport::Required);
        }
        self.ends_with_times = false;
        self.sequence.push(Turn {
            responder: Arc::new(responder),
            calls: 1,
        });
        self
    }

    /// Gives the responder just added this many calls before the next one's turn.
    ///
    /// With no next one it has no effect, and mounting the mock warns of that. To stop answering
    /// use [`up_to`](Self::up_to), and to check a count use [`expect`](Self::expect).
    pub fn times(mut self, calls: u64) -> Self {
        match self.sequence.last_mut() {
            Some(turn) => {
                turn.calls = calls;
                self.ends_with_times = true;
            }
            None => self.begins_with_times = true,
        }
        self
    }

    /// Starts the sequence anew for each session.
    pub fn per_session(mut self) -> Self {
        self.per_session = true;
        self
    }

    /// Stops matching after this many calls.
    pub fn up_to(mut self, calls: u64) -> Self {
        self.up_to = Some(calls);
        self
    }

    /// Of the calls that match, takes only the nth, counted from 1. Repeat it to take several.
    pub fn on_call(mut self, nth: u64) -> Self {
        self.on_call.push(nth);
        self
    }

    /// Of the calls that match, takes this share, from 0 to 1, drawn from the listener's seed.
    pub fn by_chance(mut self, probability: f64) -> Self {
        self.chance = Some(probability);
        self
    }

    /// Higher priorities are tried first. The default is 0, or 1 for a mock that takes only some
    /// calls with [`on_call`](Self::on_call) or [`by_chance`](Self::by_chance).
    pub fn priority(mut self, priority: i32) -> Self {
        self.priority = Some(priority);
        self
    }

    /// Fails verification unless it takes this many calls: a number, or a range such as `1..`.
    ///
    /// A mock gets only the calls that no earlier one has answered. To forbid a call that another
    /// would answer, write `.expect(0).priority(1)`.
    pub fn expect(mut self, times: impl Into<Times>) -> Self {
        self.expected = Some(times.into());
        self
    }

    /// Names the mock in failure messages.
    pub fn named(mut self, label: &str) -> Self {
        self.label = Some(label.to_owned());
        self
    }

    fn matches(&self, call: &Call) -> bool {
        self.subject.covers(call) && self.matchers.iter().all(|matcher| matcher.matches(call))
    }

    /// What is likely a mistake in how it is written.
    fn warning(&self) -> Option<&'static str> {
        if self.begins_with_times {
            Some("`times` has no effect before a responder")
        } else if self.ends_with_times {
            Some("`times` has no effect on the last responder, which answers all remaining calls")
        } else if self.task_support.is_some() && !self.subject.allows_method(method::CALL_TOOL) {
            Some("only the call of a tool can be a task, so this answers directly")
        } else {
            None
        }
    }

    /// Whether it answers every call of its subject.
    fn takes_all(&self) -> bool {
        let is_selective =
            self.up_to.is_some() || self.chance.is_some() || !self.on_call.is_empty();
        self.matchers.is_empty() && !self.sequence.is_empty() && !is_selective
    }

    fn effective_priority(&self) -> i32 {
        let takes_only_some = self.chance.is_some() || !self.on_call.is_empty();
        match self.priority {
            Some(priority) => priority,
            None if takes_only_some => 1,
            None => 0,
        }
    }

    /// The responder whose turn it is after the mock has taken this many calls.
    fn responder_after(&self, mut calls: u64) -> Option<&Arc<dyn Responder>> {
        for turn in &self.sequence {
            if calls < turn.calls {
                return Some(&turn.responder);
            }
            calls -= turn.calls;
        }
        Some(&self.sequence.last()?.responder)
    }

    /// The mock as a message names it, with what `masker` knows masked.
    fn describe(&self, masker: &Masker) -> String {
        let mut text = match &self.label {
            Some(label) => format!("{label:?}: {}", self.subject),
            None => self.subject.to_string(),
        };
        for (index, matcher) in self.matchers.iter().enumerate() {
            let joiner = if index == 0 { "when" } else { "and" };
            text += &format!(" {joiner} {}", matcher.describe_masked(masker));
        }
        format!("{} (at {})", masker.mask_known(&text), self.origin)
    }
}

impl fmt::Display for Mock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.describe(&Masker::new()))
    }
}

impl fmt::Debug for Mock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Mock({self})")
    }
}
