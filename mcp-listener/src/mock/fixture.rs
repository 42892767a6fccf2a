//! Several mocks as one value.

use mcp_testkit_core::model::{Prompt, Resource, ResourceTemplate, Tool};

use super::{Mock, subject::Subject};

/// Mocks that are mounted together. It is a plain value, so one can serve many tests.
///
/// ```
/// use mcp_testkit_listener::{Fixture, Mock, Reply};
///
/// fn calendar() -> Fixture {
///     Fixture::new()
///         .with(Mock::tool("today").respond(Reply::text("Monday")))
///         .with(Mock::resource("calendar://holidays").respond(Reply::text("none")))
/// }
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Fixture {
    pub(crate) mocks: Vec<Mock>,
    /// What the lists show although no mock answers it.
    pub(super) listed: Vec<Subject>,
    /// Each is a list of indexes into `mocks`, in the order in which those must first be called.
    pub(crate) orders: Vec<Vec<usize>>,
}

impl Fixture {
    /// No mocks.
    pub fn new() -> Self {
        Self::default()
    }

    /// How many mocks it has.
    pub fn mock_count(&self) -> usize {
        self.mocks.len()
    }

    /// Adds a mock, or all of another fixture.
    pub fn with(mut self, more: impl Into<Self>) -> Self {
        let more = more.into();
        let offset = self.mocks.len();
        for order in more.orders {
            self.orders
                .push(order.iter().map(|index| index + offset).collect());
        }
        self.mocks.extend(more.mocks);
        self.listed.extend(more.listed);
        self
    }

    /// Lists a tool without answering its calls.
    pub fn listing_tool(self, tool: impl Into<Tool>) -> Self {
        self.listing(Mock::tool(tool))
    }

    /// Lists a resource without answering its reads.
    pub fn listing_resource(self, resource: impl Into<Resource>) -> Self {
        self.listing(Mock::resource(resource))
    }

    /// Lists a resource template without answering its reads.
    pub fn listing_resource_template(self, template: impl Into<ResourceTemplate>) -> Self {
        self.listing(Mock::resource_template(template))
    }

    /// Lists a prompt without answering its calls.
    pub fn listing_prompt(self, prompt: impl Into<Prompt>) -> Self {
        self.listing(Mock::prompt(prompt))
    }

    fn listing(mut self, mock: Mock) -> Self {
        self.listed.push(mock.subject);
        self
    }
}

impl From<Mock> for Fixture {
    fn from(mock: Mock) -> Self {
        Self::from_iter([mock])
    }
}

impl FromIterator<Mock> for Fixture {
    fn from_iter<I: IntoIterator<Item = Mock>>(mocks: I) -> Self {
        Self {
            mocks: mocks.into_iter().collect(),
            ..Self::default()
        }
    }
}
