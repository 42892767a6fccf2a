//! Starts servers on one core, and their drivers on another.

use std::{
    ffi::OsString,
    io::{BufRead, BufReader},
    path::PathBuf,
    process::{Child, Command, Stdio},
};

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::name;
use crate::{Result, contestants::Contestant, procfs};

pub(super) type CommandLine = Vec<OsString>;

/// Makes the command lines that pin each process to its core.
pub(super) struct Launcher {
    command: PathBuf,
    this: PathBuf,
    server_core: u32,
    driver_core: u32,
}

impl Launcher {
    pub(super) fn new(command: PathBuf) -> Result<Self> {
        let [server_core, .., driver_core] = procfs::cores()?[..] else {
            return Err("two cores are needed".into());
        };
        Ok(Self {
            command,
            this: std::env::current_exe()?,
            server_core,
            driver_core,
        })
    }

    pub(super) fn command(&self) -> &std::path::Path {
        &self.command
    }

    /// A contestant's server, with more flags. Ours is the command as users run it.
    pub(super) fn server(&self, who: Contestant, flags: &str) -> CommandLine {
        match who {
            Contestant::Ours => pinned(
                self.server_core,
                &self.command,
                &format!("serve --fixture tools --no-auth {flags}"),
            ),
            _ => self.server_role(&format!("serve {} {flags}", name(&who))),
        }
    }

    /// Our server, replaying `file`.
    pub(super) fn replaying(&self, file: &std::path::Path) -> CommandLine {
        let mut line = pinned(self.server_core, &self.command, "serve --no-auth --mocks");
        line.push(file.into());
        line
    }

    pub(super) fn server_role(&self, words: &str) -> CommandLine {
        pinned(self.server_core, &self.this, words)
    }

    pub(super) fn driver(&self, words: &str) -> CommandLine {
        pinned(self.driver_core, &self.this, words)
    }
}

/// `taskset` and `prlimit` become their program, so the child's id is the program's.
fn pinned(core: u32, program: &std::path::Path, words: &str) -> CommandLine {
    let taskset = [
        "taskset".into(),
        "-c".into(),
        core.to_string().into(),
        program.into(),
    ];
    taskset
        .into_iter()
        .chain(words.split_whitespace().map(OsString::from))
        .collect()
}

pub(super) fn with_descriptors(count: u32, line: CommandLine) -> CommandLine {
    [
        vec!["prlimit".into(), format!("--nofile={count}:").into()],
        line,
    ]
    .concat()
}

/// Gives a driver the stdio server to start.
pub(super) fn with_server(driver: CommandLine, server: CommandLine) -> CommandLine {
    [driver, vec!["--".into()], server].concat()
}

/// A child that is killed on drop.
struct Process(Child);

impl Process {
    fn spawn(line: &CommandLine, errors: Stdio) -> Result<Self> {
        let child = Command::new(&line[0])
            .args(&line[1..])
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(errors)
            .spawn();
        Ok(Self(child.map_err(|error| {
            format!("cannot start {}: {error}", line[0].display())
        })?))
    }

    fn lines(&mut self) -> impl Iterator<Item = std::io::Result<String>> {
        self.0
            .stdout
            .iter_mut()
            .flat_map(|output| BufReader::new(output).lines())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// Runs a role to its end, and gives the figures that it printed: at least one.
pub(super) fn figures<T: DeserializeOwned>(line: &CommandLine) -> Result<Vec<T>> {
    let mut role = Process::spawn(line, Stdio::inherit())?;
    let figures = role
        .lines()
        .map(|line| Ok(serde_json::from_str(&line?)?))
        .collect::<Result<Vec<T>>>()?;
    if !role.0.wait()?.success() || figures.is_empty() {
        return Err(format!("{} failed", shown(line)).into());
    }
    Ok(figures)
}

pub(super) fn figure<T: DeserializeOwned>(line: &CommandLine) -> Result<T> {
    Ok(figures(line)?.swap_remove(0))
}

pub(super) struct Server {
    process: Process,
    pub(super) url: String,
}

impl Server {
    pub(super) fn start(line: &CommandLine) -> Result<Self> {
        // The command greets on standard error, which would break up the table.
        let mut process = Process::spawn(line, Stdio::null())?;
        let first = process
            .lines()
            .next()
            .ok_or_else(|| format!("{} failed; run it to see why", shown(line)))??;
        let snippet: Value = serde_json::from_str(&first).unwrap_or_default();
        let url = snippet["mcpServers"]["mcp-testkit"]["url"]
            .as_str()
            .unwrap_or(&first)
            .to_owned();
        Ok(Self { process, url })
    }

    pub(super) fn pid(&self) -> u32 {
        self.process.0.id()
    }

    /// The flags that aim a driver at this server.
    pub(super) fn flags(&self) -> String {
        format!("--url {} --pid {}", self.url, self.pid())
    }
}

fn shown(line: &CommandLine) -> String {
    format!("`{}`", line.join(" ".as_ref()).display())
}
