//! What is measured, and its target.

use clap::ValueEnum;

use super::{
    check, name,
    process::{CommandLine, Launcher, Server, figure, figures, with_descriptors, with_server},
    replay,
    table::{
        Unit::{Kibibytes, Microseconds},
        print_against_itself, print_against_rmcp,
    },
};
use crate::{
    Result,
    contestants::Contestant::{self, Hyper, Ours, Rmcp},
    meter::{Window, median},
    roles::codec::Operation,
    wire::SMALL,
};

const EVERYONE: [Contestant; 3] = [Ours, Rmcp, Hyper];
const ERAS: [&str; 2] = ["stateless", "handshake"];
const A_THIRD: Option<f64> = Some(1.0 / 3.0);
const MIB: usize = 1 << 20;
const SESSIONS: u32 = 10_000;

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Measure {
    /// Server CPU per small call, in each era
    Server,
    /// Our server's CPU per call at both ends of a minute; once in each era, whatever the flags
    Decay,
    /// Client CPU per small call in each era: against rmcp's server, a slow one and ours
    Clients,
    /// A scenario's step against a bare call
    Scenario,
    /// Replaying from 100,000 recorded calls against 100
    Replay,
    /// Server memory for an idle session with an open stream
    Memory,
    /// Server CPU for 1 MiB, and ours for 10 MiB
    Large,
    /// Starting a server, connecting and getting a first result
    Startup,
    /// 1,000 mounted tools against one
    Tools,
    /// The codecs alone
    Codecs,
    /// CPU per small call over HTTP+SSE
    Sse,
    /// CPU per small call over stdio
    Stdio,
    /// The time that `check` takes for twenty quick tools
    Check,
}

pub(super) struct Bench {
    pub(super) launcher: Launcher,
    pub(super) rounds: u8,
    pub(super) seconds: f64,
}

impl Bench {
    pub(super) fn run(&self, measure: Measure) -> Result {
        match measure {
            Measure::Server => ERAS.into_iter().try_for_each(|era| self.server(era)),
            Measure::Decay => ERAS.into_iter().try_for_each(|era| self.decay(era)),
            Measure::Clients => ERAS.into_iter().try_for_each(|era| self.clients(era)),
            Measure::Scenario => self.scenario(),
            Measure::Replay => self.replay(),
            Measure::Memory => self.memory(),
            Measure::Large => self.large(),
            Measure::Startup => self.startup(),
            Measure::Tools => self.tools(),
            Measure::Codecs => Operation::value_variants()
                .iter()
                .try_for_each(|operation| self.codec(*operation)),
            Measure::Sse => self.sse(),
            Measure::Stdio => self.stdio(),
            Measure::Check => check::run(self.launcher.command(), self.rounds),
        }
    }

    fn server(&self, era: &str) -> Result {
        let cpu = self.medians(EVERYONE, |who| {
            self.drive(&self.launcher.server(who, ""), &format!("--era {era}"))
        })?;
        print_against_rmcp(
            &format!("Server CPU per small call, {era} era"),
            Microseconds,
            &cpu,
            Some(if era == "stateless" { 0.28 } else { 0.25 }),
        );
        Ok(())
    }

    fn decay(&self, era: &str) -> Result {
        let server = Server::start(&self.launcher.server(Ours, ""))?;
        let driver = self.launcher.driver(&format!(
            "drive {} --era {era} --seconds 10 --windows 6",
            server.flags()
        ));
        let cpu = figures(&driver)?
            .into_iter()
            .map(server_cpu)
            .collect::<Result<Vec<_>>>()?;
        let label =
            format!("Server CPU per call, last 10 s of a minute against the first, {era} era");
        // A tenth is within the noise between two windows.
        print_against_itself(&label, cpu[cpu.len() - 1], cpu[0], 1.1);
        Ok(())
    }

    fn clients(&self, era: &str) -> Result {
        for (name_of_server, who, flags, target) in [
            ("rmcp's server", Rmcp, "", Some(0.33)),
            ("a server that takes 5 ms", Rmcp, "--delay-ms 5", None),
            ("our server", Ours, "", None),
        ] {
            let server = self.launcher.server(who, flags);
            let cpu = self.medians(EVERYONE, |who| {
                self.call(&server, &format!("{} --era {era}", name(&who)))
            })?;
            let label = format!("Client CPU per small call to {name_of_server}, {era} era");
            print_against_rmcp(&label, Microseconds, &cpu, target);
        }
        Ok(())
    }

    fn scenario(&self) -> Result {
        let server = self.launcher.server(Ours, "");
        let [step, bare] = self.medians(["ours --scenario", "ours"], |client| {
            self.call(&server, client)
        })?;
        let label = "Client CPU for a scenario's step with a capture and an expectation, against a bare call";
        print_against_itself(label, step, bare, 1.5);
        Ok(())
    }

    fn replay(&self) -> Result {
        let [many, few] =
            [100_000, 100].map(|calls| replay::write_recording(self.launcher.command(), calls));
        let [many, few] = self.medians([&many?, &few?], |file| {
            self.drive(&self.launcher.replaying(file), "")
        })?;
        print_against_itself(
            "Server CPU per call from 100,000 recorded calls, against 100",
            many,
            few,
            2.0,
        );
        Ok(())
    }

    fn memory(&self) -> Result {
        let with_room = |line| with_descriptors(SESSIONS + 100, line);
        let memory = self.medians(EVERYONE, |who| {
            let server = Server::start(&with_room(self.launcher.server(who, "")))?;
            figure(&with_room(self.launcher.driver(&format!(
                "hold {} --sessions {SESSIONS}",
                server.flags()
            ))))
        })?;
        print_against_rmcp(
            "Memory for each of 10,000 idle sessions with a stream (hyper: connection only)",
            Kibibytes,
            &memory,
            A_THIRD,
        );
        Ok(())
    }

    fn large(&self) -> Result {
        let cpu = self.medians(
            [(Ours, MIB), (Rmcp, MIB), (Hyper, MIB), (Ours, 10 * MIB)],
            |(who, bytes)| {
                self.drive(
                    &self.launcher.server(who, ""),
                    &format!("--connections 1 --bytes {bytes}"),
                )
            },
        )?;
        print_against_rmcp(
            "Server CPU for a 1 MiB echo",
            Microseconds,
            &cpu[..3],
            Some(1.0),
        );
        print_against_itself(
            "Server CPU for a 10 MiB echo, against 1 MiB",
            cpu[3],
            cpu[0],
            11.0,
        );
        Ok(())
    }

    fn startup(&self) -> Result {
        let time = self.medians(EVERYONE, |who| {
            figure(&self.launcher.driver(&format!("start {}", name(&who))))
        })?;
        print_against_rmcp(
            "Start a server, connect and get a first result",
            Microseconds,
            &time,
            Some(1.0),
        );
        Ok(())
    }

    fn tools(&self) -> Result {
        let [many, one] = self.medians([1000, 1], |tools| {
            self.drive(
                &self
                    .launcher
                    .server_role(&format!("serve ours --tools {tools}")),
                "",
            )
        })?;
        print_against_itself(
            "Server CPU per call with 1,000 tools, against one",
            many,
            one,
            1.2,
        );
        Ok(())
    }

    fn codec(&self, operation: Operation) -> Result {
        // These loops are steady, and there are ten of them.
        let words = format!(
            "codec {} --seconds {}",
            name(&operation),
            (self.seconds / 5.0).max(0.1)
        );
        let cpu = self.medians([SMALL, MIB], |bytes| {
            figure(&self.launcher.driver(&format!("{words} --bytes {bytes}")))
        })?;
        for (size, cpu) in ["a small call", "1 MiB"].into_iter().zip(cpu) {
            print_against_rmcp(
                &format!("Codec `{}`, {size}", name(&operation)),
                Microseconds,
                &[cpu],
                None,
            );
        }
        Ok(())
    }

    fn sse(&self) -> Result {
        let (mut servers, mut clients) = (Vec::new(), Vec::new());
        for _ in 0..self.rounds {
            let server = Server::start(&self.launcher.server(Ours, ""))?;
            let (url, pid) = (server.url.replace("/mcp", "/sse"), server.pid());
            let window: Window = figure(&self.timed(&format!(
                "client ours --sse --era handshake --url {url} --pid {pid}"
            )))?;
            clients.push(window.own_cpu_us);
            servers.push(server_cpu(window)?);
        }
        print_against_rmcp(
            "Server CPU per small call, HTTP+SSE",
            Microseconds,
            &[median(servers)],
            None,
        );
        print_against_rmcp(
            "Client CPU per small call, HTTP+SSE",
            Microseconds,
            &[median(clients)],
            None,
        );
        Ok(())
    }

    fn stdio(&self) -> Result {
        let run = |driver: &str, who| {
            figure::<Window>(&with_server(
                self.timed(driver),
                self.launcher.server(who, "--stdio"),
            ))
        };
        let cpu = self.medians([Ours, Rmcp], |who| server_cpu(run("pipe", who)?))?;
        print_against_rmcp(
            "Server CPU per small call, stdio, 32 in flight",
            Microseconds,
            &cpu,
            None,
        );
        let cpu = self.medians([Ours, Rmcp], |who| {
            Ok(run(
                &format!("client {} --era handshake --users 1", name(&who)),
                Ours,
            )?
            .own_cpu_us)
        })?;
        print_against_rmcp(
            "Client CPU per small call, stdio, one user",
            Microseconds,
            &cpu,
            None,
        );
        Ok(())
    }

    /// Starts a fresh server, and gives its CPU per call under the bare driver.
    fn drive(&self, server: &CommandLine, flags: &str) -> Result<f64> {
        let server = Server::start(server)?;
        server_cpu(figure(
            &self.timed(&format!("drive {} {flags}", server.flags())),
        )?)
    }

    /// Starts a fresh server, and gives the CPU per call of this `client` of it.
    fn call(&self, server: &CommandLine, client: &str) -> Result<f64> {
        let server = Server::start(server)?;
        let client = self.timed(&format!("client {client} --url {}", server.url));
        Ok(figure::<Window>(&client)?.own_cpu_us)
    }

    fn timed(&self, words: &str) -> CommandLine {
        self.launcher
            .driver(&format!("{words} --seconds {}", self.seconds))
    }

    /// Runs every case in each round, in a rotating order, so that a change in the machine's
    /// speed affects all alike.
    fn medians<T: Copy, const N: usize>(
        &self,
        cases: [T; N],
        run: impl Fn(T) -> Result<f64>,
    ) -> Result<[f64; N]> {
        let mut figures = [const { Vec::new() }; N];
        for round in 0..usize::from(self.rounds) {
            for at in (0..N).map(|turn| (round + turn) % N) {
                figures[at].push(run(cases[at])?);
            }
        }
        Ok(figures.map(median))
    }
}

fn server_cpu(window: Window) -> Result<f64> {
    Ok(window
        .server_cpu_us
        .ok_or("the driver did not watch the server")?)
}
