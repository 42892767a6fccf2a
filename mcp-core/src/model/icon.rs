//! Icons, which a program and everything in a list can have since 2025-11-25.

use serde_json::Value;

use super::{Implementation, Prompt, Resource, ResourceTemplate, Tool, object};

object! {
    /// A picture that a host may show beside a name.
    ///
    /// ```
    /// use mcp_testkit_core::model::{Icon, Tool};
    ///
    /// let icon = Icon::new("https://example.com/sun.png").with_size("48x48").with_theme("dark");
    /// let tool = Tool::new("weather").with_icon(icon);
    /// assert_eq!(tool.icons()[0].sizes(), ["48x48"]);
    /// ```
    Icon, "src" is_string
}

impl Icon {
    /// The picture at an HTTPS URL or in a `data:` URI.
    pub fn new(src: impl Into<String>) -> Self {
        Self::empty().with("src", src.into())
    }

    /// Where the picture is.
    pub fn src(&self) -> &str {
        object::text(&self.0, "src")
    }

    text_fields! {
        /// Its media type.
        mime_type, with_mime_type = "mimeType";
        /// The background that it is made for: `light` or `dark`.
        theme, with_theme = "theme";
    }

    /// The sizes that it suits, such as `48x48` or `any`.
    pub fn sizes(&self) -> Vec<&str> {
        let sizes = self.get("sizes").and_then(Value::as_array);
        sizes
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
            .collect()
    }

    /// Adds a size.
    #[must_use]
    pub fn with_size(mut self, size: &str) -> Self {
        object::push(&mut self.0, "sizes", size.into());
        self
    }
}

macro_rules! with_icons {
    ($($name:ty),*) => {$(
        impl $name {
            /// Its icons.
            pub fn icons(&self) -> Vec<Icon> {
                object::objects(&self.0, "icons").cloned().map(Icon).collect()
            }

            /// Adds an icon.
            #[must_use]
            pub fn with_icon(mut self, icon: Icon) -> Self {
                object::push(&mut self.0, "icons", icon.into());
                self
            }
        }
    )*};
}

with_icons!(Implementation, Prompt, Resource, ResourceTemplate, Tool);
