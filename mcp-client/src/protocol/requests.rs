//! Where the client's requests and notifications enter the protocol.

use std::sync::Arc;

use mcp_testkit_core::{RawJson, RpcError, method, model::LogLevel};
use serde_json::json;

use super::{
    call::Call, call_options::CallOptions, connection::Connection, handshake::live_session, lists,
    outgoing, tool_calls,
};
use crate::{error::Error, time_limit::within};

/// Sends a request, and gives its final result. Its timeout counts from now.
///
/// This is no `async fn`, whose future would hold the arguments besides the call that has them.
pub(crate) fn request<'a>(
    connection: &'a Arc<Connection>,
    method: &'a str,
    params: Option<RawJson>,
    options: &'a Arc<CallOptions>,
) -> impl Future<Output = Result<RawJson, Error>> + Send + 'a {
    let mut call = Call::new(connection, method, params, options);
    async move {
        let is_tool_call = call.method() == method::CALL_TOOL;
        // The rare steps are boxed, so that an ordinary call does not carry their futures.
        if is_tool_call && tool_calls::needs_list_first(&call) {
            Box::pin(tool_calls::list_first(&mut call)).await;
        }
        let result = match call.run().await {
            Err(error) if is_tool_call && error.code() == Some(RpcError::HEADER_MISMATCH) => {
                Box::pin(tool_calls::retry_with_new_tools(&mut call, error)).await?
            }
            outcome => outcome?,
        };
        if call.method() == method::LIST_TOOLS {
            lists::take_tools(&call, &result)?;
        }
        #[cfg(feature = "schema")]
        if is_tool_call && tool_calls::may_have_output_schema(&call) {
            Box::pin(tool_calls::check_output(&call, &result)).await?;
        }
        Ok(result)
    }
}

/// Sends a notification.
pub(crate) async fn notify(
    connection: &Arc<Connection>,
    method: &str,
    params: Option<&RawJson>,
    options: &CallOptions,
) -> Result<(), Error> {
    let send = async {
        let session = live_session(connection).await?;
        outgoing::notify(connection, &session, method, params).await
    };
    let waiting_for = || format!("the server to take {method}");
    within(options.timeout, waiting_for, send).await
}

/// Asks for log messages of `level` and above. In the stateless era each request then does so.
pub(crate) async fn set_log_level(
    connection: &Arc<Connection>,
    level: LogLevel,
    options: &Arc<CallOptions>,
) -> Result<(), Error> {
    if !connection.session().is_stateless() {
        let params = json!({ "level": level }).into();
        request(connection, method::SET_LOG_LEVEL, Some(params), options).await?;
    }
    connection.current_session().set_log_level(level);
    Ok(())
}
