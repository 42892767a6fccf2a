//! The ways in which the command fails, and their exit statuses.

use std::{fmt::Display, process::ExitCode};

use mcp_testkit_client::{Error, FileError};

use crate::notes;

pub(crate) const EXIT_STATUS: &str = "Exit status: 0 success; \
    1 a tool error, a JSON-RPC error or a failed check; \
    2 wrong usage or a bad file; 3 the exchange could not be completed.";

/// Why the command did not succeed: its exit status, and the message for standard error.
pub(crate) struct Failure {
    status: u8,
    message: String,
}

impl Failure {
    /// The server answered with an error, or a check failed.
    pub(crate) fn check(message: impl Display) -> Self {
        Self {
            status: 1,
            message: message.to_string(),
        }
    }

    /// The flags or a file are wrong.
    pub(crate) fn usage(message: impl Display) -> Self {
        Self {
            status: 2,
            message: message.to_string(),
        }
    }

    /// The exchange could not be completed, so there is no verdict.
    pub(crate) fn incomplete(message: impl Display) -> Self {
        Self {
            status: 3,
            message: message.to_string(),
        }
    }

    /// A failed check whose message is followed by this one's.
    pub(crate) fn after_failed_check(self, message: impl Display) -> Self {
        Self::check(format_args!("{message}\nerror: {}", self.message))
    }

    /// Prints the message, and gives the exit status.
    pub(crate) fn report(self) -> ExitCode {
        notes::print_always(format_args!("error: {}", self.message));
        self.status.into()
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Tool(_) | Error::Rpc(_) | Error::TaskCancelled(_) => Self::check(error),
            Error::Usage(_) => Self::usage(error),
            _ => Self::incomplete(error),
        }
    }
}

impl From<mcp_testkit_sandbox::Error> for Failure {
    fn from(error: mcp_testkit_sandbox::Error) -> Self {
        match error {
            mcp_testkit_sandbox::Error::Client(error) => error.into(),
            error => Self::usage(error),
        }
    }
}

impl From<FileError> for Failure {
    fn from(error: FileError) -> Self {
        Self::usage(error)
    }
}
