//! Answering one HTTP request: its guards, its authentication, and then its transport.

use std::{any::Any, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures_util::FutureExt;
use http::{HeaderMap, Method, Request, Response, StatusCode, header};
use http_body_util::BodyExt;
use mcp_testkit_core::{Deviation, text};

use super::{
    guard,
    request::{HttpRequest, RequestBody, method_not_allowed, read_whole},
    route::{Destination, Target},
    sse, streamable,
};
#[cfg(feature = "oauth")]
use crate::hooks::EndpointLayout;
use crate::{
    hooks::{Refusal, Route},
    output::{ResponseBody, SocketControl},
    pipeline::{Engine, judge_authorization},
    reply::Quirk,
};

/// How long we go on reading a body that we have refused, so that its sender gets to see why.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);

/// Answers a request. In a host's own server there is a `host_prefix`, and in ours a `socket`.
pub(crate) async fn serve_request(
    engine: Arc<Engine>,
    host_prefix: Option<Arc<str>>,
    request: Request<impl RequestBody>,
    socket: Option<SocketControl>,
) -> Response<ResponseBody> {
    let (head, mut body) = request.into_parts();
    let host_prefix = host_prefix.as_deref().unwrap_or_default();
    let Destination {
        engine,
        prefix,
        target,
        route,
    } = Destination::find(engine, host_prefix, head.uri.path());
    let mut request = HttpRequest {
        engine,
        head,
        prefix,
        transport: target.transport(),
        has_socket: socket.is_some(),
        caller: None,
    };
    let mut cors_headers = None;
    let outcome = match guard::check(request.options(), &request.head) {
        Ok(()) => {
            cors_headers = guard::cors_headers(&request.head.headers);
            answer(&mut request, target, route, &mut body).await
        }
        Err(refusal) => Err(refusal),
    };
    let mut response = outcome.unwrap_or_else(|refusal| request.refuse(refusal));
    if !body.is_end_stream() {
        request.engine.shared.spawn(drain(body));
    }
    if let Some(cors_headers) = cors_headers {
        response.headers_mut().extend(cors_headers);
    }
    response.body_mut().set_socket(socket);
    response
}

async fn answer(
    request: &mut HttpRequest,
    target: Target,
    route: Option<Arc<dyn Route>>,
    body: &mut impl RequestBody,
) -> Result<Response<ResponseBody>, Refusal> {
    // A browser's preflight carries no credentials.
    if request.head.method == Method::OPTIONS {
        return Ok(request.respond_empty(StatusCode::NO_CONTENT, HeaderMap::new()));
    }
    #[cfg(feature = "oauth")]
    if request.engine.authenticator.is_some() {
        let layout = EndpointLayout::of(request.options(), request.transport);
        request.head.extensions.insert(layout);
    }
    // The rarer futures are boxed, so that a POST to Streamable HTTP does not pay for their size.
    if let Some(route) = route {
        return Box::pin(serve_route(request, &*route, body)).await;
    }
    if target == Target::Other {
        return Box::pin(serve_other_path(request, body)).await;
    }
    if target == Target::Mcp
        && let Some(redirect) = redirect_to_slash(request)
    {
        return Ok(redirect);
    }
    if let Some(authenticator) = &request.engine.authenticator {
        report(
            request,
            judge_authorization::token_in_query(&request.head.uri),
        );
        match AssertUnwindSafe(authenticator.authenticate(&request.head))
            .catch_unwind()
            .await
        {
            Ok(verdict) => request.caller = Some(verdict?),
            Err(panic) => return Err(report_panic(request, "authenticator", &*panic)),
        }
    }
    match (target, request.head.method.as_str()) {
        (Target::Mcp, "POST") => {
            let body = read_whole(body, request.options()).await?;
            Ok(streamable::post(request, body).await)
        }
        (Target::Mcp, "GET") => Box::pin(streamable::get(request)).await,
        (Target::Mcp, "DELETE") => streamable::delete(request),
        (Target::SseStream, "GET") => sse::open(request),
        (Target::SseMessages, "POST") => {
            let body = read_whole(body, request.options()).await?;
            Box::pin(sse::post(request, body)).await
        }
        (Target::SseStream, _) => Err(method_not_allowed("GET")),
        _ => Err(method_not_allowed("POST")),
    }
}

/// Has a host's route admit the request, and then answer it.
async fn serve_route(
    request: &HttpRequest,
    route: &dyn Route,
    body: &mut impl RequestBody,
) -> Result<Response<ResponseBody>, Refusal> {
    let serving = async {
        route.admit(&request.head).await?;
        let body = read_whole(body, request.options()).await?;
        Ok(route
            .serve(&request.head, body)
            .await
            .map(ResponseBody::whole))
    };
    match AssertUnwindSafe(serving).catch_unwind().await {
        Ok(outcome) => outcome,
        Err(panic) => Err(report_panic(request, "route", &*panic)),
    }
}

/// Serves a page of the authenticator's, or a 404.
async fn serve_other_path(
    request: &HttpRequest,
    body: &mut impl RequestBody,
) -> Result<Response<ResponseBody>, Refusal> {
    if let Some(authenticator) = &request.engine.authenticator {
        let body = read_whole(body, request.options()).await?;
        match AssertUnwindSafe(authenticator.serve(&request.head, body))
            .catch_unwind()
            .await
        {
            Ok(Some(page)) => {
                report(
                    request,
                    judge_authorization::omission(page.extensions(), request.options()),
                );
                return Ok(page.map(ResponseBody::whole));
            }
            Ok(None) => {}
            Err(panic) => return Err(report_panic(request, "authenticator", &*panic)),
        }
    }
    let message = format!(
        "Nothing is served here; the MCP endpoint is {}/mcp",
        request.prefix
    );
    Err(Refusal::new(StatusCode::NOT_FOUND, message))
}

/// Journals a fault of authorization. The authenticator decides what becomes of the request, which
/// has no revision yet.
fn report(request: &HttpRequest, deviation: Option<Deviation>) {
    if let Some(&newest) = request.options().revisions.last() {
        request.engine.shared.report_deviations(deviation, newest);
    }
}

fn report_panic(request: &HttpRequest, hook: &str, panic: &dyn Any) -> Refusal {
    let message = text::panic_message(panic);
    request
        .engine
        .shared
        .report_problem(format_args!("the {hook} panicked\n  panic: {message}"));
    Refusal::new(
        StatusCode::INTERNAL_SERVER_ERROR,
        format!("The {hook} panicked"),
    )
}

/// The redirect from `/mcp` to `/mcp/`, if the endpoint has that quirk.
fn redirect_to_slash(request: &HttpRequest) -> Option<Response<ResponseBody>> {
    let status = request.engine.quirks.iter().find_map(|quirk| match quirk {
        Quirk::RedirectToSlash(status) => StatusCode::from_u16(*status).ok(),
        _ => None,
    })?;
    let uri = &request.head.uri;
    if uri.path().ends_with('/') {
        return None;
    }
    let location = match uri.query() {
        Some(query) => format!("{}/mcp/?{query}", request.prefix),
        None => format!("{}/mcp/", request.prefix),
    };
    let headers = HeaderMap::from_iter([(header::LOCATION, location.try_into().ok()?)]);
    Some(request.respond_empty(status, headers))
}

/// Reads and drops the rest of a body, for at most [`DRAIN_TIMEOUT`].
async fn drain(mut body: impl RequestBody) {
    let read_to_end = async { while body.frame().await.is_some_and(|frame| frame.is_ok()) {} };
    _ = tokio::time::timeout(DRAIN_TIMEOUT, read_to_end).await;
}
