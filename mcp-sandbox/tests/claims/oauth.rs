//! The limits of the client's OAuth flow, and of the mock authorization server.
#![cfg(feature = "oauth")]

use mcp_testkit_client::{Client, Error, Url, oauth::OAuth};
use mcp_testkit_listener::{Listener, OAuthServer};
use serde_json::{Value, json};

use crate::{
    scripted_server::{Response, ScriptedServer, head, usual_response},
    support::{IN_MEMORY_URL, KIB, MIB, assert_says, http_client, in_session, seconds, timed},
};

/// Gives the error of signing in where the request for a token gets `token_response`.
async fn sign_in(token_response: impl Fn() -> Response + Send + Sync + 'static) -> Error {
    let json_page = |page: Value| {
        let head = head(200, "content-type: application/json\r\n");
        Response::Closed(format!("{head}{page}"))
    };
    let server = ScriptedServer::new(move |request| match request.route.as_str() {
        "POST /mcp" => Response::Closed(head(401, "www-authenticate: Bearer\r\n")),
        "GET /.well-known/oauth-protected-resource/mcp" => json_page(json!({
            "resource": IN_MEMORY_URL,
            "authorization_servers": ["http://localhost"],
        })),
        "GET /.well-known/oauth-authorization-server" => json_page(json!({
            "issuer": "http://localhost",
            "token_endpoint": "http://localhost/token",
            "authorization_endpoint": "http://localhost/authorize",
        })),
        "POST /token" => token_response(),
        _ => usual_response(request),
    });
    let builder = in_session()
        .connector(server)
        .connect_timeout(None)
        .credentials(OAuth::client_credentials("robot", "open sesame"));
    builder.connect(IN_MEMORY_URL).await.unwrap_err()
}

#[tokio::test(start_paused = true)]
async fn a_request_to_an_authorization_server_may_take_10_seconds() {
    let (error, waited) = timed(sign_in(|| Response::Held(String::new()))).await;
    assert_says(error, "localhost/token");
    assert_eq!(waited, seconds(10));
}

#[tokio::test(start_paused = true)]
async fn a_response_of_an_authorization_server_may_have_1_mib() {
    let error = sign_in(|| Response::Closed(head(200, "") + &" ".repeat(MIB + 1))).await;
    assert_says(error, "more than 1048576 bytes");
}

const REDIRECT_URI: &str = "http://localhost/callback";
/// This pair is the example of RFC 7636.
const CODE_VERIFIER: &str = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk";
const CODE_CHALLENGE: &str = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM";

/// A listener with a mock authorization server, and the steps of a flow with it.
struct Flow {
    authorization: OAuthServer,
    server: Listener,
    http: reqwest::Client,
}

impl Flow {
    fn start() -> Self {
        let authorization = OAuthServer::new();
        let server = Listener::builder().oauth(&authorization).start().unwrap();
        let http = reqwest::Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none());
        Self {
            authorization,
            server,
            http: http.build().unwrap(),
        }
    }

    fn registration() -> String {
        json!({ "redirect_uris": [REDIRECT_URI], "token_endpoint_auth_method": "none" }).to_string()
    }

    async fn register(&self) -> String {
        let request = self.http.post(self.server.base_url() + "/register");
        let response = request.body(Self::registration()).send().await.unwrap();
        let client: Value = serde_json::from_str(&response.text().await.unwrap()).unwrap();
        client["client_id"].as_str().unwrap().to_owned()
    }

    /// Gives a code, unless the client is refused.
    async fn authorize(&self, client_id: &str) -> Option<String> {
        let url = format!(
            "{}/authorize?response_type=code&client_id={client_id}&redirect_uri={REDIRECT_URI}\
             &code_challenge={CODE_CHALLENGE}&code_challenge_method=S256&resource={}",
            self.server.base_url(),
            self.server.url()
        );
        let response = self.http.get(url).send().await.unwrap();
        let location = Url::parse(response.headers().get("location")?.to_str().unwrap()).unwrap();
        let (_, code) = location.query_pairs().find(|(name, _)| name == "code")?;
        Some(code.into_owned())
    }

    async fn redeem(&self, client_id: &str, code: &str) -> reqwest::StatusCode {
        let form = format!(
            "grant_type=authorization_code&client_id={client_id}&code={code}\
             &code_verifier={CODE_VERIFIER}&resource={}",
            self.server.url()
        );
        let request = self.http.post(self.server.base_url() + "/token");
        request.body(form).send().await.unwrap().status()
    }
}

#[tokio::test]
async fn the_mock_remembers_the_newest_1024_clients() {
    let (flow, mut clients) = (Flow::start(), Vec::new());
    for _ in 0..=1_024 {
        clients.push(flow.register().await);
    }
    assert!(flow.authorize(&clients[0]).await.is_none());
    assert!(flow.authorize(&clients[1]).await.is_some());
}

#[tokio::test]
async fn the_mock_remembers_the_newest_1024_codes() {
    let (flow, mut codes) = (Flow::start(), Vec::new());
    let client = flow.register().await;
    for _ in 0..=1_024 {
        codes.push(flow.authorize(&client).await.unwrap());
    }
    assert_eq!(flow.redeem(&client, &codes[0]).await, 400);
    assert_eq!(flow.redeem(&client, &codes[1]).await, 200);
}

#[tokio::test]
async fn the_mock_remembers_the_newest_1024_tokens() {
    let flow = Flow::start();
    let tokens = Vec::from_iter((0..=1_024).map(|_| flow.authorization.issue_token(["read"])));
    let connect = async |token: &str| {
        let builder = Client::builder().bearer(token);
        builder.connect(flow.server.url()).await
    };
    assert_says(connect(&tokens[0]).await.unwrap_err(), "401");
    connect(&tokens[1]).await.unwrap();
}

#[tokio::test]
async fn a_request_to_the_mock_may_have_16_kib() {
    let (flow, registration) = (Flow::start(), Flow::registration());
    for (bytes, status) in [(16 * KIB, 201), (16 * KIB + 1, 400)] {
        let request = http_client().post(flow.server.base_url() + "/register");
        let padded = format!("{registration:bytes$}");
        assert_eq!(request.body(padded).send().await.unwrap().status(), status);
    }
}
