//! Starts a recording or a replay.

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use mcp_testkit_client::{Client, ClientBuilder, Masker, Target};
use mcp_testkit_core::model::Task;
use mcp_testkit_listener::{Listener, ListenerBuilder, MocksFile};

use super::{
    capabilities, disk,
    document::{Document, Mode},
    forwarder::{Forwarder, WORKERS},
    handle::Recording,
    list_kind,
    saver::Saver,
    secrets::Secrets,
    upstream::{self, UpstreamPool},
    warnings::{OnWarning, Warnings},
};
use crate::error::Error;

impl Recording {
    /// Replays the file. It never opens a connection.
    ///
    /// # Errors
    ///
    /// If the file cannot be read or has a mistake, or no port is free.
    pub fn replay(file: impl AsRef<Path>) -> Result<Self, Error> {
        Self::builder(file).replay()
    }

    /// Replays the file if it exists, and records `target` into it if not. A first recording that a
    /// panic or an unreachable server cut short is made again.
    ///
    /// # Errors
    ///
    /// If the server cannot be reached, the file cannot be read or written, or no port is free.
    pub async fn record_once(
        file: impl AsRef<Path>,
        target: impl Into<Target>,
    ) -> Result<Self, Error> {
        Self::builder(file).record_once(target).await
    }

    /// Records `target` anew. The file's earlier calls stay in it until this recording has ended
    /// well.
    ///
    /// # Errors
    ///
    /// If the server cannot be reached, the file cannot be read or written, or no port is free.
    pub async fn record_again(
        file: impl AsRef<Path>,
        target: impl Into<Target>,
    ) -> Result<Self, Error> {
        Self::builder(file).record_again(target).await
    }

    /// Records `target`, and keeps the file's other calls. A call that it already has gets the new
    /// replies.
    ///
    /// # Errors
    ///
    /// If the server cannot be reached, the file cannot be read or written, or no port is free.
    pub async fn record_more(
        file: impl AsRef<Path>,
        target: impl Into<Target>,
    ) -> Result<Self, Error> {
        Self::builder(file).record_more(target).await
    }

    /// Options for recording and replaying.
    pub fn builder(file: impl AsRef<Path>) -> RecordingBuilder {
        RecordingBuilder::new(file.as_ref())
    }
}

/// Options for a [`Recording`].
///
/// ```no_run
/// use mcp_testkit_sandbox::{client::{Client, Masker}, recording::Recording};
///
/// # async fn example(token: &str) {
/// let server = Recording::builder("tests/bank.json")
///     .client(Client::builder().bearer(token))
///     .masker(Masker::new().with_key("iban"))
///     .ignore("/requestedAt")
///     .record_once("https://bank.example/mcp")
///     .await
///     .unwrap();
/// # }
/// ```
#[derive(Clone)]
#[must_use]
pub struct RecordingBuilder {
    file: PathBuf,
    client: ClientBuilder,
    listener: ListenerBuilder,
    masker: Masker,
    ignored: Vec<String>,
    on_warning: Option<OnWarning>,
}

impl RecordingBuilder {
    fn new(file: &Path) -> Self {
        Self {
            file: file.to_owned(),
            client: Client::builder(),
            listener: Listener::builder(),
            masker: Masker::new(),
            ignored: Vec::new(),
            on_warning: None,
        }
    }

    /// Sets how to connect to the real server. Its credentials never reach the file.
    pub fn client(self, client: ClientBuilder) -> Self {
        Self { client, ..self }
    }

    /// Sets the listener's own options. Its mocks are tried before the recording.
    pub fn listener(self, listener: ListenerBuilder) -> Self {
        Self { listener, ..self }
    }

    /// Also masks what `masker` does in the file.
    pub fn masker(self, masker: Masker) -> Self {
        Self {
            masker: self.masker.and(&masker),
            ..self
        }
    }

    /// Lets calls match whatever stands at this JSON Pointer of their arguments, in which `*` is
    /// any key or index. A recording writes it into the file's `ignore`.
    pub fn ignore(mut self, pointer: &str) -> Self {
        let steps = pointer.strip_prefix('/').unwrap_or(pointer);
        self.ignored.push(format!("/{steps}"));
        self
    }

    /// Has `on_warning` told at once when the real server dies or does not answer, when the file
    /// cannot be saved, and when masking makes two calls alike. These also go to `tracing`.
    pub fn on_warning(self, on_warning: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self {
            on_warning: Some(Arc::new(on_warning)),
            ..self
        }
    }

    /// See [`Recording::replay`].
    ///
    /// # Errors
    ///
    /// If the file cannot be read or has a mistake, or no port is free.
    pub fn replay(self) -> Result<Recording, Error> {
        let file = MocksFile::load_ignoring(&self.file, &self.ignored)?;
        let listener = file
            .configure(self.listener.masker(self.masker))
            .start()
            .map_err(Error::backend)?;
        Ok(Recording::new(listener, None))
    }

    /// See [`Recording::record_once`].
    ///
    /// # Errors
    ///
    /// If the server cannot be reached, the file cannot be read or written, or no port is free.
    pub async fn record_once(self, target: impl Into<Target>) -> Result<Recording, Error> {
        if disk::has_content(&self.file) && !disk::is_marked_incomplete(&self.file) {
            return self.replay();
        }
        self.record(target.into(), Mode::First).await
    }

    /// See [`Recording::record_again`].
    ///
    /// # Errors
    ///
    /// If the server cannot be reached, the file cannot be read or written, or no port is free.
    pub async fn record_again(self, target: impl Into<Target>) -> Result<Recording, Error> {
        self.record(target.into(), Mode::Replace).await
    }

    /// See [`Recording::record_more`].
    ///
    /// # Errors
    ///
    /// If the server cannot be reached, the file cannot be read or written, or no port is free.
    pub async fn record_more(self, target: impl Into<Target>) -> Result<Recording, Error> {
        self.record(target.into(), Mode::Extend).await
    }

    async fn record(self, target: Target, mode: Mode) -> Result<Recording, Error> {
        // If the file is changed after this, the first save notices that.
        let content = std::fs::read(&self.file).unwrap_or_default();
        let mut document = Document::open(&self.file, &self.ignored, mode)?;
        let secrets = Arc::new(Secrets::new(self.masker));
        let builder = secrets.learn_tokens_of(self.client);

        // This connection lives on the caller's runtime, which code under test may block. The proxy
        // opens its own, on the listener's thread.
        let client = upstream::connect(&builder, &target, document.client_capabilities()).await?;
        secrets.add(client.journal().masker());
        let lists = list_kind::fetch_all(&client).await;
        client.close().await;
        document.describe_server(&client, &secrets);
        for list in lists? {
            document.update_list(list.kind, &list.items, &secrets);
        }

        let listener = imitate_server(self.listener, &client)
            .workers(WORKERS)
            .masker(secrets.masker());
        let warnings = Arc::new(Warnings::new(self.on_warning, secrets.masker()));
        let saver = Saver::new(
            self.file,
            document,
            content,
            secrets.clone(),
            warnings.clone(),
        );
        let upstreams = UpstreamPool::new(builder, target);
        let proxy = Forwarder::new(upstreams, Some(saver.clone()), warnings, secrets.clone());
        let listener = listener
            .fallback(proxy.clone())
            .start()
            .map_err(Error::backend)?;
        secrets.add(listener.journal().masker());
        saver.begin()?;
        Ok(Recording::new(listener, Some(proxy)))
    }
}

/// Makes `listener` introduce itself as the server that `client` connected to.
pub(super) fn imitate_server(mut listener: ListenerBuilder, client: &Client) -> ListenerBuilder {
    if let Some(info) = client.server_info() {
        listener = listener.server_info(info);
    }
    if let Some(instructions) = client.instructions() {
        listener = listener.instructions(instructions);
    }
    if capabilities::has_tasks(client) {
        listener = listener.extension(Task::EXTENSION, serde_json::json!({}));
    }
    listener.capabilities(capabilities::passed_on(&client.server_capabilities()))
}

impl fmt::Debug for RecordingBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RecordingBuilder")
            .field("file", &self.file)
            .finish_non_exhaustive()
    }
}
