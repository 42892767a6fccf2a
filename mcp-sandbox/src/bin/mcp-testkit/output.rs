//! Writes results to standard output and to files.

use std::{
    fmt::Display,
    fs::{self, File},
    io::{self, IsTerminal, Write},
    path::{Path, PathBuf},
};

use mcp_testkit_client::RawJson;
use mcp_testkit_core::text;

use crate::failure::Failure;

/// What lies deeper stays on one line.
const MAX_INDENTED_DEPTH: usize = 20;

/// Writes a result on one line, with the characters that could steer a terminal escaped.
pub(crate) fn print_json(result: RawJson) -> Result<(), Failure> {
    print_text(text::printable(result.on_one_line().as_str()))
}

/// Like [`print_json`], but indented if a person is reading.
pub(crate) fn print_readable_json(result: RawJson) -> Result<(), Failure> {
    if !io::stdout().is_terminal() {
        return print_json(result);
    }
    let mut lines = String::new();
    write_indented(&result, 0, &mut lines);
    print_text(lines)
}

/// Works on the text, so that numbers and the order of keys stay as the server wrote them.
fn write_indented(json: &RawJson, depth: usize, lines: &mut String) {
    let members = json
        .members()
        .map(|(key, value)| (format!("{}: ", serde_json::Value::from(key)), value));
    let mut children = members
        .chain(json.items().map(|item| (String::new(), item)))
        .peekable();
    if children.peek().is_none() || depth == MAX_INDENTED_DEPTH {
        return lines.push_str(&text::printable(json.clone().on_one_line().as_str()));
    }
    let (opening, closing) = if json.is_object() {
        ('{', '}')
    } else {
        ('[', ']')
    };
    let indent = "  ".repeat(depth);
    lines.push(opening);
    while let Some((key, child)) = children.next() {
        lines.push_str(&format!("\n{indent}  {}", text::printable(&key)));
        write_indented(&child, depth + 1, lines);
        if children.peek().is_some() {
            lines.push(',');
        }
    }
    lines.push_str(&format!("\n{indent}{closing}"));
}

/// Writes a result that is already safe for a terminal.
pub(crate) fn print_text(result: impl Display) -> Result<(), Failure> {
    match writeln!(io::stdout(), "{result}") {
        Ok(()) => Ok(()),
        // A reader such as `head` may stop early, which is no failure.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        Err(error) => Err(Failure::incomplete(format_args!(
            "cannot write the result: {error}"
        ))),
    }
}

/// Fails if a file cannot be written at `path`. Nothing there is changed.
pub(crate) fn check_writable(path: &Path) -> Result<(), Failure> {
    let outcome = match path.metadata() {
        // Opening a pipe would wait for its reader, and closing it would end that reader.
        Ok(existing) if !existing.is_file() && !existing.is_dir() => Ok(()),
        Ok(_) => File::options().append(true).open(path).map(drop),
        Err(_) => File::create(path).and_then(|_| fs::remove_file(path.canonicalize()?)),
    };
    outcome.map_err(|error| write_failure(path, &error))
}

/// Fails, before a run, if one of its `outputs` would replace another or one of its `inputs`, or
/// cannot be written. Each output comes with its flag.
pub(crate) fn check_outputs<'a>(
    outputs: &[(&str, &'a Option<PathBuf>)],
    inputs: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<(), Failure> {
    let mut taken = Vec::from_iter(inputs);
    for (flag, output) in outputs {
        if let Some(output) = output {
            refuse_overwrite(flag, output, taken.iter().copied())?;
            check_writable(output)?;
            taken.push(output);
        }
    }
    Ok(())
}

/// Writes the file of a flag, if that was given.
pub(crate) fn write_output(
    path: &Option<PathBuf>,
    text: impl FnOnce() -> String,
) -> Result<(), Failure> {
    match path {
        Some(path) => fs::write(path, text()).map_err(|error| write_failure(path, &error)),
        None => Ok(()),
    }
}

pub(crate) fn write_failure(path: &Path, error: &io::Error) -> Failure {
    Failure::usage(format_args!("cannot write {}: {error}", path.display()))
}

/// Fails if the `output` file of `flag` is one of the command's other files.
pub(crate) fn refuse_overwrite<'a>(
    flag: &str,
    output: &Path,
    others: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<(), Failure> {
    for other in others {
        if full_path(output) == full_path(other) {
            return Err(Failure::usage(format_args!(
                "{flag} would overwrite {}; name another file",
                other.display()
            )));
        }
    }
    Ok(())
}

/// The absolute path, with symbolic links resolved if the file exists.
fn full_path(path: &Path) -> Option<PathBuf> {
    path.canonicalize()
        .or_else(|_| std::path::absolute(path))
        .ok()
}
