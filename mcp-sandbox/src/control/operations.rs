//! The routes of the control API, and what each does.

use std::sync::Arc;

use mcp_testkit_core::{RawJson, json::Node, model::Change};
use mcp_testkit_listener::{
    Bytes, MocksFile,
    http::{HeaderValue, Method, Response, StatusCode, header, request::Parts},
};
use percent_encoding::percent_decode_str;
use serde_json::json;

use super::{
    calls::Query,
    mocks::{self, Files},
    refused::{Refused, json_response, no_content, verdict},
    servers::{self, Server, Servers},
};

pub(super) const PREFIX: &str = "/_testkit/servers";

#[derive(Clone, Copy)]
enum Operation {
    Create,
    Delete,
    AddMocks,
    ListMocks,
    RemoveMock,
    Calls,
    Verify,
    Reset,
    Notify,
    ExpireSessions,
}

/// Each route's path below [`PREFIX`]. A segment in braces stands for any.
const ROUTES: [(Method, &str, Operation); 10] = [
    (Method::POST, "", Operation::Create),
    (Method::DELETE, "/{id}", Operation::Delete),
    (Method::POST, "/{id}/mocks", Operation::AddMocks),
    (Method::GET, "/{id}/mocks", Operation::ListMocks),
    (Method::DELETE, "/{id}/mocks/{mock}", Operation::RemoveMock),
    (Method::GET, "/{id}/calls", Operation::Calls),
    (Method::GET, "/{id}/verify", Operation::Verify),
    (Method::POST, "/{id}/reset", Operation::Reset),
    (Method::POST, "/{id}/notify", Operation::Notify),
    (
        Method::POST,
        "/{id}/expire-sessions",
        Operation::ExpireSessions,
    ),
];

/// One request that has shown the token.
pub(super) struct ApiRequest<'a> {
    pub(super) servers: &'a Arc<Servers>,
    /// The scheme and authority under which its sender reaches us.
    pub(super) base_url: String,
    pub(super) head: &'a Parts,
    pub(super) body: Bytes,
}

impl ApiRequest<'_> {
    pub(super) async fn answer(&self) -> Response<Bytes> {
        let path = self
            .head
            .uri
            .path()
            .split_once(PREFIX)
            .unwrap_or_default()
            .1;
        let segments: Vec<_> = path.trim_end_matches('/').split('/').collect();
        let fits = |pattern: &str| {
            let parts: Vec<_> = pattern.split('/').collect();
            parts.len() == segments.len()
                && parts
                    .iter()
                    .zip(&segments)
                    .all(|(part, it)| part == it || part.starts_with('{'))
        };
        let of_path: Vec<_> = ROUTES
            .into_iter()
            .filter(|(_, pattern, _)| fits(pattern))
            .collect();
        if let Some((_, _, operation)) = of_path
            .iter()
            .find(|(method, ..)| method == self.head.method)
        {
            let outcome = self.carry_out(*operation, &segments).await;
            return outcome.unwrap_or_else(Refused::into_response);
        }
        if of_path.is_empty() {
            let all = ROUTES.map(|(method, pattern, _)| format!("{method} {PREFIX}{pattern}"));
            let message = format!("there is no such route; the routes are {}", all.join(", "));
            return Refused::not_found(message).into_response();
        }
        let allowed = Vec::from_iter(of_path.iter().map(|(method, ..)| method.as_str())).join(", ");
        let refused = Refused::new(
            StatusCode::METHOD_NOT_ALLOWED,
            format_args!("use {allowed} here"),
        );
        let mut response = refused.into_response();
        response
            .headers_mut()
            .extend(HeaderValue::try_from(allowed).map(|it| (header::ALLOW, it)));
        response
    }

    async fn carry_out(
        &self,
        operation: Operation,
        segments: &[&str],
    ) -> Result<Response<Bytes>, Refused> {
        let segment = |index: usize| segments.get(index).copied().unwrap_or_default();
        let server = || self.servers.get(segment(1));
        match operation {
            Operation::Create => self.create(),
            Operation::Delete => self.servers.delete(segment(1)).map(|()| no_content()),
            Operation::AddMocks => self.add_mocks(&*server()?),
            Operation::ListMocks => Ok(json_response(
                StatusCode::OK,
                mocks::describe(&server()?.endpoint.mocks()),
            )),
            Operation::RemoveMock => {
                let (server, mock) = (
                    server()?,
                    percent_decode_str(segment(3)).decode_utf8_lossy(),
                );
                let verified = server.files.lock().remove(&server.endpoint, &mock)?;
                Ok(verdict(verified, &server.endpoint))
            }
            Operation::Calls => self.calls(&*server()?).await,
            Operation::Verify => {
                let endpoint = &server()?.endpoint;
                Ok(verdict(endpoint.verify(), endpoint))
            }
            Operation::Reset => {
                let server = server()?;
                let mut files = server.files.lock();
                server.endpoint.reset();
                *files = Files::default();
                Ok(no_content())
            }
            Operation::Notify => {
                let (server, change) = (server()?, read_change(&self.json()?)?);
                Ok(json_response(
                    StatusCode::OK,
                    json!({ "notified": server.endpoint.notify(&change) }),
                ))
            }
            Operation::ExpireSessions => {
                server()?.endpoint.expire_sessions();
                Ok(no_content())
            }
        }
    }

    fn json(&self) -> Result<Node, Refused> {
        mocks::read_body(self.head, &self.body)
    }

    fn create(&self) -> Result<Response<Bytes>, Refused> {
        let mut file = None;
        if !self.body.trim_ascii().is_empty() {
            file = Some((MocksFile::from_json(&self.json()?)?, self.body.len()));
        }
        let id = self.servers.create(file)?;
        let base = format!("{}{}", self.base_url, servers::prefix_of(&id));
        let created =
            json!({ "id": id, "url": format!("{base}/mcp"), "sseUrl": format!("{base}/sse") });
        Ok(json_response(StatusCode::CREATED, created))
    }

    fn add_mocks(&self, server: &Server) -> Result<Response<Bytes>, Refused> {
        let json = self.json()?;
        let file = MocksFile::from_json(&json)?;
        mocks::refuse_server_options(&json)?;
        let added = server
            .files
            .lock()
            .add(&server.endpoint, file, self.body.len())?;
        Ok(json_response(StatusCode::CREATED, mocks::describe(&added)))
    }

    async fn calls(&self, server: &Server) -> Result<Response<Bytes>, Refused> {
        let query = Query::parse(self.head.uri.query().unwrap_or_default())?;
        let calls = tokio::select! {
            calls = query.run(&server.endpoint) => calls?,
            () = server.deleted() => return Err(Refused::not_found("the server has been deleted")),
        };
        let calls = RawJson::encode(&calls)
            .map_err(|error| Refused::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
        let mut response = json_response(StatusCode::OK, calls);
        let dropped = server.endpoint.journal().dropped();
        response
            .headers_mut()
            .insert("dropped-entries", dropped.into());
        Ok(response)
    }
}

/// A change is written as under `notify` in a mocks file.
fn read_change(json: &Node) -> Result<Change, Refused> {
    match (json.as_str(), json.get("resource")) {
        (Some("tools"), _) => Ok(Change::Tools),
        (Some("prompts"), _) => Ok(Change::Prompts),
        (Some("resources"), _) => Ok(Change::Resources),
        (_, Some(uri)) => Ok(Change::resource(uri.text()?)),
        _ => {
            let expected = r#"expected "tools", "prompts", "resources" or { "resource": URI }"#;
            Err(json.error(expected).into())
        }
    }
}
