//! A server that follows a script, as lines on a socket or over HTTP, and the client that meets it.

use std::sync::{Arc, Mutex};

use mcp_testkit_client::{Client, ClientBuilder, Deviation, Error, Observer, journal::Event};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    sync::watch,
};

use crate::http_servers::server::{JSON, PATIENCE, Server, Step, builder, closed, events, reply};

pub(super) const STATELESS: &str = "2026-07-28";
pub(super) const CALL: &str = "tools/call";
pub(super) const LIST: &str = "tools/list";
pub(super) const LISTEN: &str = "subscriptions/listen";
pub(super) const TAG: &str = "io.modelcontextprotocol/subscriptionId";
pub(super) const LEVEL: &str = "io.modelcontextprotocol/logLevel";
/// Stands for the id of the request that is being answered.
pub(super) const ID: &str = "$ID";

/// A response. It gets what every stateless result needs, unless it has that already.
pub(super) fn result(mut value: Value) -> Value {
    let needed = json!({ "resultType": "complete", "ttlMs": 0, "cacheScope": "private" });
    for (key, default) in needed.as_object().unwrap() {
        let members = value.as_object_mut().unwrap();
        members.entry(key).or_insert(default.clone());
    }
    json!({ "jsonrpc": "2.0", "id": ID, "result": value })
}

pub(super) fn ok() -> Value {
    result(json!({ "content": [] }))
}

pub(super) fn error(code: i64) -> Value {
    json!({ "jsonrpc": "2.0", "id": ID, "error": { "code": code, "message": "no" } })
}

pub(super) fn note(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "method": format!("notifications/{method}"), "params": params })
}

pub(super) fn ask(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": "q", "method": method, "params": params })
}

pub(super) fn progress(token: impl Into<Value>, value: u32) -> Value {
    note(
        "progress",
        json!({ "progressToken": token.into(), "progress": value }),
    )
}

pub(super) fn log(level: &str) -> Value {
    note("message", json!({ "level": level, "data": "x" }))
}

pub(super) fn acknowledged() -> Value {
    note(
        "subscriptions/acknowledged",
        json!({ "_meta": { TAG: ID }, "notifications": {} }),
    )
}

pub(super) fn tagged(method: &str) -> Value {
    note(method, json!({ "_meta": { TAG: ID } }))
}

pub(super) fn ended() -> Value {
    result(json!({ "_meta": { TAG: ID } }))
}

/// A list of the one tool `t`, with `schema` under `key`.
pub(super) fn tool_with(key: &str, schema: Value) -> Value {
    let mut tool = json!({ "name": "t", "inputSchema": { "type": "object" } });
    tool[key] = schema;
    result(json!({ "tools": [tool] }))
}

pub(super) fn page(name: &str, cursor: Option<&str>) -> Value {
    let mut page = tool_with("name", name.into());
    if let Some(cursor) = cursor {
        page["result"]["nextCursor"] = cursor.into();
    }
    page
}

/// `message` as it is sent, with `$ID` left bare for the server to fill in.
pub(super) fn text(message: &Value) -> String {
    match message.as_str() {
        Some(line) => line.to_owned(),
        None => message.to_string().replace("\"$ID\"", ID),
    }
}

/// What a server says, and what the client does.
#[derive(Clone)]
pub(super) struct Script {
    revision: &'static str,
    capabilities: Value,
    is_http: bool,
    /// The messages for each request. The answers to one method are used in turn, the last for ever.
    answers: Vec<(&'static str, Vec<Value>)>,
    http_answers: Vec<(&'static str, Vec<Step>)>,
    /// The requests that the client sends. With none, it calls the tool `t`.
    requests: Vec<(&'static str, Value)>,
    builder: ClientBuilder,
}

pub(super) fn server(revision: &'static str) -> Script {
    let changing = json!({ "listChanged": true, "subscribe": true });
    Script {
        revision,
        capabilities: json!({ "tools": changing, "resources": changing, "logging": {} }),
        is_http: false,
        answers: Vec::new(),
        http_answers: Vec::new(),
        requests: Vec::new(),
        builder: builder(),
    }
}

pub(super) fn session() -> Script {
    server("2025-11-25")
}

pub(super) fn stateless() -> Script {
    server(STATELESS)
}

impl Script {
    pub(super) fn declaring(self, capabilities: Value) -> Self {
        Self {
            capabilities,
            ..self
        }
    }

    pub(super) fn over_http(self) -> Self {
        Self {
            is_http: true,
            ..self
        }
    }

    pub(super) fn on(mut self, method: &'static str, messages: impl Into<Vec<Value>>) -> Self {
        self.answers.push((method, messages.into()));
        self
    }

    pub(super) fn on_http(mut self, what: &'static str, steps: Vec<Step>) -> Self {
        self.http_answers.push((what, steps));
        self.over_http()
    }

    /// With null for `params`, the client fetches all pages of the tools.
    pub(super) fn sending(mut self, method: &'static str, params: Value) -> Self {
        self.requests.push((method, params));
        self
    }

    pub(super) fn listing(self) -> Self {
        self.sending(LIST, Value::Null)
    }

    pub(super) fn calling_with(self, meta: Value) -> Self {
        self.sending(CALL, json!({ "name": "t", "_meta": meta }))
    }

    pub(super) fn listening(self) -> Self {
        self.sending(
            LISTEN,
            json!({ "notifications": { "toolsListChanged": true } }),
        )
    }

    pub(super) fn client(mut self, change: impl FnOnce(ClientBuilder) -> ClientBuilder) -> Self {
        self.builder = change(self.builder);
        self
    }

    fn messages_for(&self, method: &str, earlier: usize) -> Vec<String> {
        let messages = in_turn(&self.answers, method, earlier).unwrap_or_else(|| {
            let mut greeting = json!({
                "protocolVersion": self.revision,
                "supportedVersions": [self.revision],
                "serverInfo": { "name": "scripted", "version": "1" },
            });
            greeting["capabilities"] = self.capabilities.clone();
            vec![match method {
                "server/discover" if self.revision != STATELESS => error(-32601),
                "server/discover" | "initialize" => result(greeting),
                LIST => page("t", None),
                _ => ok(),
            }]
        });
        messages.iter().map(text).collect()
    }

    async fn serve_lines(self, socket: TcpStream, seen: Seen) {
        let (reader, mut writer) = socket.into_split();
        let mut lines = BufReader::new(reader).lines();
        while let Ok(Some(line)) = lines.next_line().await {
            let message: Value = serde_json::from_str(&line).unwrap();
            let earlier = seen.add(&message);
            if let (Some(method), Some(id)) = (message["method"].as_str(), message.get("id")) {
                let lines = self.messages_for(method, earlier).join("\n") + "\n";
                // The character stands for a byte that UTF-8 does not have.
                let lines = lines.replace(ID, &id.to_string()).into_bytes();
                let bytes = Vec::from_iter(lines.iter().map(|&b| if b == b'~' { 0xff } else { b }));
                _ = writer
                    .write_all(bytes.strip_prefix(b"\n").unwrap_or(&bytes))
                    .await;
            }
        }
    }

    fn steps_for(&self, what: &str, body: &Value, earlier: usize) -> Vec<Step> {
        if let Some(steps) = in_turn(&self.http_answers, what, earlier) {
            return steps;
        }
        if what == "GET" {
            return reply(405, "", "");
        }
        if body.get("method").is_none() || body.get("id").is_none() {
            return reply(202, "", "");
        }
        match &self.messages_for(what, earlier)[..] {
            [one] => reply(200, JSON, one),
            many => closed(&events(&Vec::from_iter(many.iter().map(String::as_str)))),
        }
    }

    /// Starts the server, and connects to it.
    pub(super) async fn start(&self) -> Meeting {
        let (script, seen) = (self.clone(), Seen::default());
        let (sender, deviations) = watch::channel(Vec::new());
        let builder = self.builder.clone().observer(Collector(sender));
        let mut http = None;
        let client = if self.is_http {
            let server = Server::start(move |request, log| {
                let earlier = log.iter().filter(|other| other.what() == request.what());
                script.steps_for(request.what(), &request.body, earlier.count())
            });
            builder.connect(http.insert(server.await).url()).await
        } else {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let socket = TcpStream::connect(listener.local_addr().unwrap()).await;
            tokio::spawn(script.serve_lines(listener.accept().await.unwrap().0, seen.clone()));
            builder.connect_stream(socket.unwrap()).await
        };
        Meeting {
            client,
            deviations,
            seen,
            http,
        }
    }

    /// Connects and sends the requests. Gives the first error.
    pub(super) async fn run(&self) -> (Meeting, Result<(), Error>) {
        let meeting = self.start().await;
        let outcome = async {
            let client = meeting.client.clone()?;
            if self.requests.is_empty() {
                client.call_tool("t", ()).await?;
            }
            for (method, params) in &self.requests {
                match params {
                    Value::Null => drop(client.list_tools().await?),
                    params => drop(client.request(method, params).await?),
                }
            }
            // Once this is answered, all that the server wrote before has been judged.
            client.request("test/last", ()).await.map(drop)
        };
        let outcome = outcome.await;
        (meeting, outcome)
    }
}

fn in_turn<T: Clone>(answers: &[(&str, T)], what: &str, earlier: usize) -> Option<T> {
    let matching = answers.iter().filter(|(method, _)| *method == what);
    Some(matching.take(earlier + 1).last()?.1.clone())
}

/// The lines that a server has read.
#[derive(Clone, Default)]
pub(super) struct Seen(Arc<Mutex<Vec<Value>>>);

impl Seen {
    /// Gives the number of earlier messages with the same method.
    fn add(&self, message: &Value) -> usize {
        let earlier = self.of(&message["method"]).len();
        self.0.lock().unwrap().push(message.clone());
        earlier
    }

    pub(super) fn of(&self, method: &Value) -> Vec<Value> {
        let mut messages = self.0.lock().unwrap().clone();
        messages.retain(|message| message["method"] == *method);
        messages
    }
}

/// Hears of deviations also where connecting fails, and so gives no journal.
struct Collector(watch::Sender<Vec<Deviation>>);

impl Observer for Collector {
    fn observe(&self, event: &Event<'_>) {
        if let Event::Deviation(deviation) = event {
            self.0.send_modify(|all| all.push((*deviation).clone()));
        }
    }
}

pub(super) struct Meeting {
    client: Result<Client, Error>,
    deviations: watch::Receiver<Vec<Deviation>>,
    pub(super) seen: Seen,
    pub(super) http: Option<Server>,
}

impl Meeting {
    pub(super) fn client(&self) -> &Client {
        self.client.as_ref().unwrap()
    }

    pub(super) fn deviations(&self) -> Vec<Deviation> {
        self.deviations.borrow().clone()
    }

    /// Waits until there is a deviation, and gives all.
    pub(super) async fn some_deviations(&mut self) -> Vec<Deviation> {
        let some = self.deviations.wait_for(|all| !all.is_empty());
        _ = tokio::time::timeout(PATIENCE, some).await;
        self.deviations()
    }
}

pub(super) const GET_TASK: &str = "tasks/get";

/// The state of the task `1`, as both designs can read it.
pub(super) fn task(status: &str) -> Value {
    let time = "2026-01-01T00:00:00Z";
    json!({
        "taskId": "1", "status": status, "createdAt": time, "lastUpdatedAt": time,
        "ttl": null, "ttlMs": null, "pollInterval": 1, "pollIntervalMs": 1,
    })
}

/// A result that is that state, with `value` under `key`.
pub(super) fn task_with(status: &str, key: &str, value: Value) -> Value {
    let mut task = task(status);
    task[key] = value;
    result(task)
}

pub(super) fn core_tasks() -> Script {
    let tasks = json!({ "cancel": {}, "requests": { "tools": { "call": {} } } });
    session().declaring(json!({ "tools": {}, "tasks": tasks }))
}

/// A server with the extension, whose tool begins a task.
pub(super) fn extension_tasks() -> Script {
    stateless()
        .declaring(json!({ "tools": {}, "extensions": { "io.modelcontextprotocol/tasks": {} } }))
        .on(CALL, [task_with("working", "resultType", json!("task"))])
}
