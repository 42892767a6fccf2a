//! Breaks the first two calls in different ways, to see that a retry loop gets through.

use mcp_testkit_client::Client;
use mcp_testkit_listener::{Fault, Listener, Mock, Reply};

#[tokio::main]
async fn main() {
    let server = Listener::start().unwrap();
    server.mount(
        Mock::tool("forecast")
            .respond(Fault::rate_limit())
            .then(Reply::text("sunny").with_fault(Fault::cut_after(20)))
            .then(Reply::text("sunny"))
            .expect(3),
    );

    let client = Client::connect(server.url()).await.unwrap();
    for attempt in 1..=5 {
        match client.call_tool("forecast", ()).await {
            Ok(result) => return println!("attempt {attempt}: {}", result.text()),
            Err(error) => println!("attempt {attempt}: {error}"),
        }
    }
}
