//! How starting a program differs between Unix and Windows.

use std::{
    ffi::{OsStr, OsString},
    path::Path,
};

use process_wrap::tokio::CommandWrap;

/// The variables that a command sets or removes, in order.
type Variables = [(OsString, Option<OsString>)];

/// Unix looks for the program itself, with the command's own `PATH` and from its folder.
#[cfg(unix)]
pub(super) fn find_program(program: &OsStr, _: &Variables, _: Option<&Path>) -> OsString {
    program.to_owned()
}

/// Windows looks only for an `.exe`, while `npx` and its like are `.cmd` files. It also takes a
/// relative path from our folder, not from the command's.
///
/// The standard library runs a `.cmd` file through `cmd.exe`, and refuses an argument that it cannot
/// quote for that.
#[cfg(windows)]
pub(super) fn find_program(
    program: &OsStr,
    variables: &Variables,
    folder: Option<&Path>,
) -> OsString {
    let own_path = variables
        .iter()
        .rfind(|(name, _)| name.eq_ignore_ascii_case("PATH"));
    let path = own_path.map_or_else(|| std::env::var_os("PATH"), |(_, value)| value.clone());
    let found = std::path::absolute(folder.unwrap_or(Path::new(".")))
        .ok()
        .and_then(|folder| which::which_in(program, path, folder).ok());
    found.map_or_else(|| program.to_owned(), Into::into)
}

/// The child leads a process group, which Ctrl-C in our terminal does not reach.
#[cfg(unix)]
pub(super) fn lead_a_tree(command: &mut CommandWrap) {
    command.wrap(process_wrap::tokio::ProcessGroup::leader());
}

/// The child and its descendants are in a job, which Windows ends even if we are killed. Ctrl-C must
/// not reach them, or a server that it has ended would be blamed for a crash.
#[cfg(windows)]
pub(super) fn lead_a_tree(command: &mut CommandWrap) {
    use process_wrap::tokio::{CreationFlags, JobObject, KillOnDrop};

    const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
    let mut flags = CreationFlags(Default::default());
    flags.0.0 = CREATE_NEW_PROCESS_GROUP;
    command.wrap(flags).wrap(KillOnDrop).wrap(JobObject);
}
