//! The command as a worker of a stock Locust master.

use std::{process::Stdio, time::Duration};

use mcp_testkit_client::load::{Workload, locust::Worker};
use mcp_testkit_listener::{Listener, Mock, Reply};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, BufReader, Lines},
    process::{Child, ChildStdout, Command},
    time::timeout,
};

use crate::peers::{PATIENCE, installed};

/// More calls than any test makes.
const NEVER: u64 = 1_000_000;

/// Its contract is at the top of `.ci/peers/locustfile.py`.
struct Master {
    process: Child,
    lines: Lines<BufReader<ChildStdout>>,
    address: String,
}

impl Master {
    async fn start(workers: usize, calls: u64) -> Self {
        Self::start_with(workers, calls, &[]).await
    }

    async fn start_with(workers: usize, calls: u64, flags: &[&str]) -> Self {
        let mut command = Command::new(installed("venv/bin/locust"));
        command.arg("--locustfile").arg(installed("locustfile.py"));
        command.args([
            "--master",
            "--master-bind-host=127.0.0.1",
            "--master-bind-port=0",
            "--headless",
        ]);
        command.args([
            "--users=4",
            "--spawn-rate=100",
            "--run-time=120s",
            "--only-summary",
            "--loglevel=WARNING",
        ]);
        command.args([
            format!("--expect-workers={workers}"),
            format!("--calls={calls}"),
        ]);
        let mut process = command
            .args(flags)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let mut master = Self {
            process,
            lines,
            address: String::new(),
        };
        master.address = master.line().await.replace("ready ", "127.0.0.1:");
        master
    }

    async fn line(&mut self) -> String {
        timeout(PATIENCE, self.lines.next_line())
            .await
            .expect("the master speaks")
            .unwrap()
            .expect("the master runs")
    }

    fn worker(&self, work: &[&str]) -> Child {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mcp-testkit"));
        command
            .args(["load", "--locust", &self.address, "--think-time=10ms"])
            .args(work);
        command
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap()
    }
}

async fn status_and_stderr(worker: Child) -> (Option<i32>, String) {
    let output = timeout(PATIENCE, worker.wait_with_output())
        .await
        .expect("the worker ends")
        .unwrap();
    (
        output.status.code(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

async fn signal(process: &Child, name: &str) {
    let id = process.id().unwrap().to_string();
    assert!(
        Command::new("sh")
            .args(["-c", "kill -s \"$0\" \"$1\"", name, &id])
            .status()
            .await
            .unwrap()
            .success()
    );
}

fn patient_listener() -> Listener {
    Listener::builder().wait_timeout(PATIENCE).start().unwrap()
}

#[tokio::test]
#[ignore = "needs the peers; .ci/run runs it"]
async fn the_masters_totals_equal_the_listeners_count() {
    let (server, file) = (patient_listener(), tempfile::NamedTempFile::new().unwrap());
    let good = server.mount(Mock::tool("good").respond(Reply::text("fine")));
    let bad = server.mount(Mock::tool("bad").respond(Reply::tool_error("sold out")));
    let call = |tool| json!({ "action": "MCP_TOOL_CALL", "tool": tool });
    let path = json!({
        "setup": [{ "action": "MCP_CONNECT", "url": server.url() }],
        "steps": [call("good"), call("bad")],
    });
    std::fs::write(&file, path.to_string()).unwrap();

    let mut master = Master::start(2, 1000).await;
    let workers = [(); 2].map(|()| master.worker(&["--path", file.path().to_str().unwrap()]));
    let totals: Value = serde_json::from_str(&master.line().await).unwrap();
    for worker in workers {
        assert_eq!(status_and_stderr(worker).await, (Some(0), String::new()));
    }
    let (good, bad) = (good.call_count(), bad.call_count());
    let rows = json!({
        "MCP_CONNECT MCP_CONNECT": [4, 0],
        "MCP_TOOL_CALL good": [good, 0],
        "MCP_TOOL_CALL bad": [bad, bad],
    });
    assert_eq!(
        totals,
        json!({
            "total": [good + bad, bad],
            "timed": good + bad,
            "rows": rows,
            "errors": { "sold out": bad },
        })
    );
}

#[tokio::test]
#[ignore = "needs the peers; .ci/run runs it"]
async fn a_scenarios_missed_expectations_are_the_masters_failures() {
    let server = patient_listener();
    let mock = server.mount(Mock::tool("work").respond(Reply::text("a")));
    let file = tempfile::NamedTempFile::with_suffix(".yaml").unwrap();
    let steps = "{ tool: work, arguments: { x: '{{x}}' }, expect: { text: '{{x}}' } }";
    let suite = format!("tests: {{ name: a, rows: [{{ x: a }}, {{ x: b }}], steps: {steps} }}");
    std::fs::write(&file, suite).unwrap();

    let mut master = Master::start(1, 100).await;
    let worker = master.worker(&[
        "--path",
        file.path().to_str().unwrap(),
        "--url",
        &server.url(),
    ]);
    let totals: Value = serde_json::from_str(&master.line().await).unwrap();
    assert_eq!(status_and_stderr(worker).await, (Some(0), String::new()));
    let missed = server
        .calls(mcp_testkit_listener::matchers::arg("x", "b"))
        .len();
    assert!(missed > 0);
    assert_eq!(totals["total"], json!([mock.call_count(), missed]));
}

#[tokio::test]
#[ignore = "needs the peers; .ci/run runs it"]
async fn a_worker_whose_master_is_killed_stops_with_an_error() {
    let (server, mut master) = (patient_listener(), Master::start(1, NEVER).await);
    let mock = server.mount(Mock::tool("work"));
    let worker = master.worker(&["work", "--url", &server.url(), "--master-timeout=4s"]);
    mock.wait_for(1).await.unwrap();
    master.process.kill().await.unwrap();
    let (status, stderr) = status_and_stderr(worker).await;
    assert!(
        status == Some(3)
            && stderr.contains(&format!(
                "the Locust master at {} has vanished",
                master.address
            )),
        "{stderr}"
    );
}

#[tokio::test]
#[ignore = "needs the peers; .ci/run runs it"]
async fn a_worker_whose_master_falls_silent_stops_with_an_error() {
    let (server, master) = (patient_listener(), Master::start(1, NEVER).await);
    let mock = server.mount(Mock::tool("work"));
    let worker = Worker::new(Workload::tool(server.url(), "work", &[]).unwrap())
        .think_time(Duration::from_millis(50))
        .master_timeout(Duration::from_secs(4));
    let freeze = async {
        mock.wait_for(1).await.unwrap();
        signal(&master.process, "STOP").await;
    };
    let (ended, ()) = timeout(PATIENCE, async {
        tokio::join!(worker.run(&master.address), freeze)
    })
    .await
    .unwrap();
    let error = ended.unwrap_err().to_string();
    assert!(
        error.contains("has vanished") && error.contains("silent"),
        "{error}"
    );
}

#[tokio::test]
#[ignore = "needs the peers; .ci/run runs it"]
async fn on_ctrl_c_a_worker_takes_its_leave() {
    let (server, mut master) = (patient_listener(), Master::start(1, NEVER).await);
    let mock = server.mount(Mock::tool("work"));
    let worker = master.worker(&["work", "--url", &server.url()]);
    mock.wait_for(1).await.unwrap();
    signal(&worker, "INT").await;
    assert_eq!(status_and_stderr(worker).await, (Some(0), String::new()));
    assert!(
        timeout(PATIENCE, master.process.wait())
            .await
            .expect("the master ends")
            .unwrap()
            .success()
    );
}

#[tokio::test]
#[ignore = "needs the peers; .ci/run runs it"]
async fn calls_in_flight_get_the_masters_stop_timeout() {
    let server = patient_listener();
    // This is longer than the master waits for a heartbeat, and than calls get by default.
    let slow = Reply::text("late").after_delay(Duration::from_secs(6));
    let mock = server.mount(
        Mock::tool("work")
            .respond(Reply::text(""))
            .times(1)
            .then(slow),
    );
    let mut master = Master::start_with(1, 1, &["--stop-timeout=30"]).await;
    let worker = master.worker(&["work", "--url", &server.url()]);
    let totals: Value = serde_json::from_str(&master.line().await).unwrap();
    assert_eq!(status_and_stderr(worker).await, (Some(0), String::new()));
    assert!(mock.call_count() > 1);
    assert_eq!(totals["total"], json!([mock.call_count(), 0]));
}

#[tokio::test]
#[ignore = "needs the peers; .ci/run runs it"]
async fn a_worker_that_is_told_to_reconnect_does_so_and_goes_on() {
    let server = patient_listener();
    let mock = server.mount(Mock::tool("work"));
    let mut master = Master::start_with(1, 1500, &["--reconnect"]).await;

    // The worker goes through a relay, which counts its connections.
    let relay = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let relay_address = relay.local_addr().unwrap().to_string();
    let master_address = std::mem::replace(&mut master.address, relay_address);
    let worker = master.worker(&["work", "--url", &server.url()]);
    for _ in 0..2 {
        let (mut from, _) = timeout(PATIENCE, relay.accept()).await.unwrap().unwrap();
        let mut to = tokio::net::TcpStream::connect(&master_address)
            .await
            .unwrap();
        tokio::spawn(async move { tokio::io::copy_bidirectional(&mut from, &mut to).await });
    }

    let totals: Value = serde_json::from_str(&master.line().await).unwrap();
    assert_eq!(status_and_stderr(worker).await, (Some(0), String::new()));
    assert_eq!(totals["total"], json!([mock.call_count(), 0]));
}
