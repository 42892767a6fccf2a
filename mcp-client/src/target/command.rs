//! A server that the client starts as a process.

use std::{ffi::OsString, fmt, io, path::PathBuf, process::Stdio};

use mcp_testkit_core::Masker;
use process_wrap::tokio::{ChildWrapper, CommandWrap};

use super::platform;

/// How much of the command line `Debug` shows.
const MAX_SHOWN_LENGTH: usize = 300;

/// A program that serves MCP on its standard streams. No shell reads its arguments.
///
/// It inherits this process's environment. The client ends it, with all of its process group.
///
/// ```
/// use mcp_testkit_client::Command;
///
/// let server = Command::new("npx")
///     .args(["-y", "some-server"])
///     .env("LOG", "debug")
///     .current_dir("/srv");
/// ```
///
/// A command of `std` or tokio converts into this, with its program, arguments, variables and
/// folder. The rest cannot be read from one, `env_clear` included.
#[derive(Clone, PartialEq, Eq)]
#[must_use]
pub struct Command {
    pub(crate) program: OsString,
    pub(crate) args: Vec<OsString>,
    /// A variable without a value is removed.
    pub(crate) env: Vec<(OsString, Option<OsString>)>,
    pub(crate) folder: Option<PathBuf>,
}

impl Command {
    /// A command that runs `program`, which is a path or a name to look for on `PATH`. On Windows
    /// it may lack any ending of `PATHEXT`, so that `npx` finds `npx.cmd`.
    pub fn new(program: impl Into<OsString>) -> Self {
        Self {
            program: program.into(),
            args: Vec::new(),
            env: Vec::new(),
            folder: None,
        }
    }

    /// Adds an argument.
    pub fn arg(self, argument: impl Into<OsString>) -> Self {
        self.args([argument])
    }

    /// Adds arguments.
    pub fn args(mut self, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.args.extend(arguments.into_iter().map(Into::into));
        self
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), Some(value.into())));
        self
    }

    /// Keeps an environment variable from the program.
    pub fn env_remove(mut self, name: impl Into<OsString>) -> Self {
        self.env.push((name.into(), None));
        self
    }

    /// Sets the working folder.
    pub fn current_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.folder = Some(folder.into());
        self
    }

    /// Starts it with its output piped, so that killing the child also kills all that it has started.
    #[doc(hidden)]
    pub fn spawn_tree(&self, input: Stdio) -> io::Result<Box<dyn ChildWrapper>> {
        let mut command = self.to_tokio();
        command
            .stdin(input)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut command = CommandWrap::from(command);
        platform::lead_a_tree(&mut command);
        command.spawn()
    }

    fn to_tokio(&self) -> tokio::process::Command {
        let program = platform::find_program(&self.program, &self.env, self.folder.as_deref());
        let mut command = tokio::process::Command::new(program);
        command.args(&self.args);
        for (name, value) in &self.env {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        if let Some(folder) = &self.folder {
            command.current_dir(folder);
        }
        command
    }

    /// Adds the secrets among the variables, and among the arguments that follow a flag.
    pub(super) fn add_secrets(&self, mut masker: Masker) -> Masker {
        for (name, value) in &self.env {
            if let Some(value) = value {
                masker = masker.with_named(&name.to_string_lossy(), &value.to_string_lossy());
            }
        }
        for argument in &self.args {
            // This is `--token=…`, or a header as `mcp-remote` takes it.
            if let Some((name, value)) = argument.to_string_lossy().split_once(['=', ':']) {
                masker = masker.with_named(name, value);
            }
        }
        for pair in self.args.windows(2) {
            let flag = pair[0].to_string_lossy();
            if flag.starts_with('-') && !flag.contains('=') {
                masker = masker.with_named(&flag, &pair[1].to_string_lossy());
            }
        }
        masker
    }
}

impl From<&std::process::Command> for Command {
    fn from(command: &std::process::Command) -> Self {
        let variables = command.get_envs();
        Self {
            program: command.get_program().into(),
            args: command.get_args().map(Into::into).collect(),
            env: variables
                .map(|(name, value)| (name.into(), value.map(Into::into)))
                .collect(),
            folder: command.get_current_dir().map(Into::into),
        }
    }
}

impl From<&tokio::process::Command> for Command {
    fn from(command: &tokio::process::Command) -> Self {
        command.as_std().into()
    }
}

/// Implements `From` for a command itself, and for the `&mut` that its builder methods give.
macro_rules! from_owned_and_mutable {
    ($($kind:ty),*) => {$(
        impl From<$kind> for Command {
            fn from(command: $kind) -> Self {
                Self::from(&command)
            }
        }

        impl From<&mut $kind> for Command {
            fn from(command: &mut $kind) -> Self {
                Self::from(&*command)
            }
        }
    )*};
}

from_owned_and_mutable!(std::process::Command, tokio::process::Command);

/// Shows the command line with its secrets masked. The variables are left out.
impl fmt::Debug for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut line = self.program.to_string_lossy().into_owned();
        for argument in &self.args {
            line.push(' ');
            line.push_str(&argument.to_string_lossy());
        }
        let masker = self.add_secrets(Masker::new());
        write!(f, "`{}`", masker.excerpt(line.as_bytes(), MAX_SHOWN_LENGTH))
    }
}
