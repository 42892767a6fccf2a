//! An `echo` server on the official Rust SDK, tuned: its defaults are two to three times slower.

use std::{sync::Arc, time::Duration};

use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ServerCapabilities,
        ServerConfig,
    },
    service::RequestContext,
    transport::streamable_http_server::{
        StreamableHttpServerConfig, StreamableHttpService, session::local::LocalSessionManager,
    },
};
use serde_json::Value;

use super::http::Server;
use crate::Result;

/// It answers after this long, as a server does that asks a database.
struct Echo(Duration);

impl ServerHandler for Echo {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> std::result::Result<CallToolResponse, ErrorData> {
        if !self.0.is_zero() {
            tokio::time::sleep(self.0).await;
        }
        match (
            &*request.name,
            request
                .arguments
                .and_then(|mut arguments| arguments.remove("message")),
        ) {
            ("echo", Some(Value::String(text))) => {
                Ok(CallToolResult::success(vec![ContentBlock::text(text)]).into())
            }
            _ => Err(ErrorData::invalid_params(
                "expected echo, with a message",
                None,
            )),
        }
    }
}

pub(crate) async fn start(delay: Duration) -> Result<Server> {
    let mut sessions = LocalSessionManager::default();
    sessions.session_config.sse_retry = None;
    sessions.session_config.completed_cache_ttl = Duration::ZERO;
    let mut config = StreamableHttpServerConfig::default();
    config.json_response = true;
    config.sse_retry = None;
    let service = Arc::new(StreamableHttpService::new(
        move || Ok(Echo(delay)),
        Arc::new(sessions),
        config,
    ));
    Server::start(move |request| {
        let service = Arc::clone(&service);
        async move { service.handle(request).await }
    })
    .await
}

pub(crate) async fn serve_stdio() -> Result {
    Echo(Duration::ZERO)
        .serve((tokio::io::stdin(), tokio::io::stdout()))
        .await?
        .waiting()
        .await?;
    Ok(())
}
