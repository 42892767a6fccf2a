//! Work that is done although its reply is lost, and a server that goes and comes back.

use std::{io::ErrorKind, net::TcpStream, time::Duration};

use mcp_testkit_client::{Client, Revision};
use mcp_testkit_listener::{Fault, Gate, Listener, Mock, MocksFile, Reply};

async fn connect(url: String, revision: Revision) -> Client {
    Client::builder()
        .revision(revision)
        .connect(url)
        .await
        .unwrap()
}

#[tokio::test]
async fn a_fault_in_place_of_the_response_reaches_the_next_mock_only_if_it_is_after_the_responder()
{
    let faults = [
        Fault::hang(),
        Fault::endless_progress(Duration::from_millis(10)),
        Fault::reset(),
        Fault::end_stream(),
        Fault::server_error(),
        Fault::expired_session(),
    ];
    for fault in faults {
        for (fault, payments) in [(fault.clone(), 0), (fault.after_responder(), 1)] {
            let server = Listener::start().unwrap();
            let pay = server.mount(Mock::tool("pay").respond(Reply::text("paid")));
            let faulty = server.mount(Mock::tool("pay").on_call(1).respond(fault.clone()));
            let client = connect(server.url(), Revision::LATEST_HANDSHAKE).await;
            let impatient = client.with_timeout(Duration::from_millis(200));

            assert!(impatient.call_tool("pay", ()).await.is_err(), "{fault:?}");
            faulty.wait_for(1).await.unwrap();
            pay.wait_for(payments).await.unwrap();
            assert_eq!(pay.call_count(), payments, "{fault:?}");
        }
    }
}

#[tokio::test]
async fn a_file_puts_a_fault_after_the_responder() {
    let text = r#"{ "version": 1, "mocks": [
        { "tool": "pay", "reply": "paid", "expect": 2 },
        { "tool": "pay", "onCall": 1, "reply": { "fault": { "afterResponder": { "status": 504 } } } }
    ] }"#;
    let server = Listener::builder()
        .mount(MocksFile::parse("f", text).unwrap())
        .start()
        .unwrap();
    let client = Client::connect(server.url()).await.unwrap();
    assert!(
        client
            .call_tool("pay", ())
            .await
            .unwrap_err()
            .to_string()
            .contains("504")
    );
    assert_eq!(client.call_tool("pay", ()).await.unwrap().text(), "paid");
}

#[tokio::test]
async fn a_stopped_listener_breaks_its_calls_and_comes_back_with_its_mocks_and_journal() {
    for start in [Listener::start, Listener::start_local] {
        for revision in [Revision::LATEST_HANDSHAKE, Revision::LATEST] {
            let (server, gate) = (start().unwrap(), Gate::new());
            let held = Reply::text("never").after_gate(&gate);
            server.mount(
                Mock::tool("t")
                    .respond(held)
                    .then(Reply::text("back"))
                    .expect(2),
            );
            let client = connect(server.url(), revision).await;

            let stop = async {
                gate.wait_for(1).await.unwrap();
                server.stop();
            };
            let (broken, ()) = tokio::join!(client.call_tool("t", ()), stop);
            assert!(!broken.unwrap_err().to_string().contains("timed out"));
            assert_eq!(
                TcpStream::connect(server.address()).unwrap_err().kind(),
                ErrorKind::ConnectionRefused
            );
            assert_eq!(server.session_count(), 0);

            server.restart().unwrap();
            let client = connect(server.url(), revision).await;
            assert_eq!(client.call_tool("t", ()).await.unwrap().text(), "back");
            assert_eq!(server.journal().exchanges_of("tools/call").len(), 2);
        }
    }
}

#[tokio::test]
async fn a_restart_loses_the_sessions_of_nested_endpoints_too() {
    let (server, nested) = (Listener::start().unwrap(), Listener::builder().endpoint());
    server.nest("/team", &nested);
    let _client = connect(server.base_url() + "/team/mcp", Revision::LATEST_HANDSHAKE).await;
    assert_eq!(nested.session_count(), 1);
    for _ in 0..20 {
        server.restart().unwrap();
    }
    assert_eq!(nested.session_count(), 0);
    connect(server.base_url() + "/team/mcp", Revision::LATEST).await;
}
