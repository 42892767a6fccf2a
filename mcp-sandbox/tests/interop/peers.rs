//! Starts the outside peers. Their contracts are at the top of the scripts in `.ci/peers`.

use std::{
    fs,
    net::{Ipv4Addr, TcpListener},
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
    time::Duration,
};

use mcp_testkit_client::{Client, ClientBuilder, Revision, Target, TransportKind, journal::Event};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
    process::{Child, Command},
    time::{sleep, timeout},
};

/// Generous, since interpreters start slowly on a busy machine.
pub(crate) const PATIENCE: Duration = Duration::from_secs(90);

pub(crate) fn installed(file: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../target/peers")
        .join(file);
    assert!(
        path.exists(),
        "{} is missing; run .ci/install-peers",
        path.display()
    );
    path
}

/// Our client, with time for a peer to start.
pub(crate) fn patient_client() -> ClientBuilder {
    Client::builder().connect_timeout(PATIENCE)
}

/// Collects the deviations of clients whose journals a test cannot reach.
#[derive(Default)]
pub(crate) struct Deviations(Arc<Mutex<Vec<String>>>);

impl Deviations {
    pub(crate) fn patient_client(&self) -> ClientBuilder {
        let seen = self.0.clone();
        patient_client().observer(move |event: &Event<'_>| {
            if let Event::Deviation(deviation) = event {
                seen.lock().push(deviation.to_string());
            }
        })
    }

    #[track_caller]
    pub(crate) fn assert_none(&self) {
        assert_eq!(*self.0.lock(), [""; 0]);
    }
}

/// An official SDK.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sdk {
    TypeScript,
    Python,
}

/// What an SDK's client saw.
#[derive(Debug, Deserialize)]
pub(crate) struct Report {
    pub(crate) revision: Revision,
    /// For each step, `result` and `progress`, or `error`.
    pub(crate) steps: Vec<Value>,
}

impl Sdk {
    /// The interpreter and the script for `role`.
    fn script(self, role: &str) -> [PathBuf; 2] {
        match self {
            Self::TypeScript => [installed("bin/node"), installed(&format!("{role}.ts"))],
            Self::Python => [
                installed("venv/bin/python"),
                installed(&format!("{role}.py")),
            ],
        }
    }

    /// Runs the client through `steps`. `options` has at least `--era`; `target` is a URL or a
    /// command.
    pub(crate) async fn run_client(
        self,
        transport: TransportKind,
        options: &[&str],
        target: &[&str],
        steps: &Value,
    ) -> Report {
        let mut command = piped(self.script("client"));
        command
            .args(["--transport", transport.as_str()])
            .args(options)
            .arg("--")
            .args(target);
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        child
            .stdin
            .take()
            .unwrap()
            .write_all(steps.to_string().as_bytes())
            .await
            .unwrap();
        let output = timeout(PATIENCE, child.wait_with_output())
            .await
            .expect("the client finishes")
            .unwrap();
        assert!(
            output.status.success(),
            "the {self:?} client failed: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        serde_json::from_slice(&output.stdout).expect("the client prints a report")
    }

    /// Runs a script that takes a URL, and gives the JSON that it prints.
    pub(crate) async fn run_script(self, name: &str, url: &str) -> Value {
        let output = timeout(PATIENCE, piped(self.script(name)).arg(url).output()).await;
        let output = output.expect("the script finishes").unwrap();
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
    }

    /// Starts the server. `era` is `both` or `stateless`.
    pub(crate) async fn server(self, transport: TransportKind, era: &str) -> Server {
        let arguments = ["--transport", transport.as_str(), "--era", era];
        Server::start(self.script("server"), transport, &arguments).await
    }

    /// The interpreter and the server's script for the older release: 1.24 of the TypeScript SDK,
    /// or 1.30 of the Python one.
    pub(crate) fn older_script(self) -> [PathBuf; 2] {
        match self {
            Self::TypeScript => ["bin/node", "older_server.ts"].map(installed),
            Self::Python => ["venv-older/bin/python", "older_server.py"].map(installed),
        }
    }

    /// Starts the server of the older release.
    pub(crate) async fn older_server(self, transport: TransportKind) -> Server {
        let arguments = ["--transport", transport.as_str()];
        Server::start(self.older_script(), transport, &arguments).await
    }
}

/// A server to connect to, until it is dropped. On stdio, each connection starts its own process.
pub(crate) struct Server {
    target: Target,
    _process: Option<Child>,
}

impl Server {
    async fn start(script: [PathBuf; 2], transport: TransportKind, arguments: &[&str]) -> Self {
        if transport == TransportKind::Stdio {
            return Self::on_stdio(script, arguments);
        }
        let mut child = piped(script).args(arguments).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines();
        let url = timeout(PATIENCE, lines.next_line())
            .await
            .expect("the server starts")
            .unwrap();
        Self {
            target: url.expect("the server prints its URL").into(),
            _process: Some(child),
        }
    }

    /// Starts the TypeScript server whose tools are tasks.
    pub(crate) async fn with_tasks(transport: TransportKind) -> Self {
        let arguments = ["--transport", transport.as_str()];
        Self::start(Sdk::TypeScript.script("task_server"), transport, &arguments).await
    }

    /// Starts the reference server. Never call its `gzip-file-as-resource`, which fetches an
    /// outside URL, or its `get-env`.
    pub(crate) async fn everything(transport: TransportKind) -> Self {
        assert_only_loopback();
        let script = [
            installed("bin/node"),
            installed("node_modules/.bin/mcp-server-everything"),
        ];
        let (mode, path) = match transport {
            TransportKind::Http => ("streamableHttp", "mcp"),
            TransportKind::Sse => ("sse", "sse"),
            _ => return Self::on_stdio(script, &["stdio"]),
        };
        // It cannot report a port of its own choosing.
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
            .unwrap()
            .local_addr()
            .unwrap();
        let mut command = piped(script);
        command
            .arg(mode)
            .env("PORT", address.port().to_string())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let mut child = command.spawn().unwrap();
        let listening = async {
            while TcpStream::connect(address).await.is_err() {
                assert_eq!(child.try_wait().unwrap(), None, "server-everything exited");
                sleep(Duration::from_millis(25)).await;
            }
        };
        timeout(PATIENCE, listening)
            .await
            .expect("server-everything listens");
        Self {
            target: format!("http://{address}/{path}").into(),
            _process: Some(child),
        }
    }

    pub(crate) fn target(&self) -> Target {
        self.target.clone()
    }

    fn on_stdio([interpreter, script]: [PathBuf; 2], arguments: &[&str]) -> Self {
        let command = mcp_testkit_client::Command::new(interpreter)
            .arg(script)
            .args(arguments);
        Self {
            target: command.into(),
            _process: None,
        }
    }
}

fn piped([interpreter, script]: [PathBuf; 2]) -> Command {
    let mut command = Command::new(interpreter);
    command
        .arg(script)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .kill_on_drop(true);
    command
}

/// Guards peers that bind every interface. Routes tell, since even a new network can have idle
/// tunnel devices.
pub(crate) fn assert_only_loopback() {
    let table = |name| fs::read_to_string(format!("/proc/net/{name}"));
    let (v4, v6) = (
        table("route").expect("the routing table"),
        table("ipv6_route").unwrap_or_default(),
    );
    let v4 = v4
        .lines()
        .skip(1)
        .filter_map(|route| route.split_whitespace().next());
    let v6 = v6
        .lines()
        .filter_map(|route| route.split_whitespace().last());
    assert!(
        v4.chain(v6).all(|interface| interface == "lo"),
        "this peer binds every interface; run it as .ci/run does"
    );
}
