//! Mocks that are written with the user's own types.

use std::sync::Arc;

use mcp_testkit_client::{Client, RpcError};
use mcp_testkit_listener::{
    CallBuilder, Listener, Matcher, Mock, Reply,
    matchers::{arg, arg_eq, args_eq, args_including, args_where, call_where, not},
    responders::{from_async, typed, typed_async},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{clients, said};

#[derive(Serialize, Deserialize, schemars::JsonSchema, PartialEq, Debug)]
struct Booking {
    nights: u32,
    rate: Option<f32>,
}

#[tokio::test]
async fn a_typed_result_takes_the_shape_that_fits_it() {
    let server = Listener::start().unwrap();
    server.mount(Mock::tool("same").respond(typed(|booking: Booking| Ok(booking))));
    server.mount(Mock::tool("text").respond(typed(|_: Value| Ok("a \"word\""))));
    server.mount(Mock::tool("count").respond(typed(|booking: Booking| Ok(booking.nights))));
    server.mount(Mock::tool("nothing").respond(typed(|_: Value| Ok(()))));

    for client in clients(&server, Client::builder()).await {
        let booking = Booking {
            nights: 2,
            rate: Some(0.1),
        };
        let same: Booking = client.call_tool_as("same", &booking).await.unwrap();
        assert_eq!(same, booking);
        assert_eq!(
            client.call_tool_as::<u8>("count", &booking).await.unwrap(),
            2
        );
        assert_eq!(
            client.call_tool_as::<String>("text", ()).await.unwrap(),
            "a \"word\""
        );
        assert!(
            client
                .call_tool("nothing", ())
                .await
                .unwrap()
                .content()
                .is_empty()
        );
        client.journal().assert_conformant();
    }
}

#[tokio::test]
async fn arguments_that_a_typed_responder_cannot_decode_fail_verification_once() {
    let server = Listener::builder().verify_arguments().start().unwrap();
    let book = typed_async(async |booking: Booking| Ok(booking.nights));
    server.mount(Mock::tool("book").respond(book));
    let client = Client::connect(server.url()).await.unwrap();

    let error = client
        .call_tool("book", json!({ "night": 2 }))
        .await
        .unwrap_err();
    assert_eq!(error.code(), Some(RpcError::INVALID_PARAMS));
    assert_eq!(
        server.verify().unwrap_err().problems(),
        [
            "a responder could not decode tools/call book {\"night\":2}\n  \
          Invalid arguments: missing field `nights`"
        ]
    );
}

#[tokio::test]
async fn other_responders_fail_verification_over_arguments_only_on_request() {
    for (builder, fails) in [
        (Listener::builder(), false),
        (Listener::builder().verify_arguments(), true),
    ] {
        let server = builder.start().unwrap();
        server.mount(Mock::tool("book").respond(from_async(async |call| {
            Ok(Reply::structured(call.arguments::<Booking>()?))
        })));
        let client = Client::connect(server.url()).await.unwrap();
        client.call_tool("book", ()).await.unwrap_err();
        assert_eq!(server.verify().is_err(), fails);
    }
}

#[tokio::test]
async fn an_async_closure_keeps_its_state_between_calls() {
    let server = Listener::start().unwrap();
    let total = Arc::new(tokio::sync::Mutex::new(0));
    let add = typed_async(async move |booking: Booking| {
        let mut total = total.lock().await;
        *total += booking.nights;
        Ok(*total)
    });
    server.mount(
        Mock::tool("add")
            .when_fn(|call| call.round() == 0)
            .respond(add),
    );
    let client = Client::connect(server.url()).await.unwrap();

    assert_eq!(said(&client, "add", json!({ "nights": 2 })).await, "2");
    assert_eq!(said(&client, "add", json!({ "nights": 3 })).await, "5");
}

#[test]
fn matchers_take_any_type_and_can_be_cloned() {
    let arguments = json!({ "nights": 2, "rate": 0.1, "pets": true });
    let call = CallBuilder::tool("book").arguments(arguments).build();
    let booking = Booking {
        nights: 2,
        rate: Some(0.1),
    };

    assert!(args_including(&booking).matches(&call));
    assert!(!args_eq(&booking).matches(&call));
    assert!(arg_eq("rate", booking.rate).matches(&call));
    let is_long = args_where(|booking: Booking| booking.nights > 7);
    assert_eq!(
        is_long.explain(&call),
        ["/arguments: the predicate is not met"]
    );
    let either = is_long
        .clone()
        .or(arg("pets", true))
        .and(not(call_where(|call| call.round() > 0)));
    assert!(either.clone().matches(&call) && !is_long.matches(&call));

    let empty = CallBuilder::tool("book").build();
    assert!(is_long.explain(&empty)[0].ends_with("Booking: missing field `nights`"));
    assert!(!either.matches(&empty));
}

#[cfg(all(feature = "schemars", feature = "schema"))]
#[tokio::test]
async fn schemas_from_types_are_listed_and_enforced() {
    let tool = mcp_testkit_listener::model::Tool::new("book")
        .with_input_type::<Booking>()
        .with_output_type::<Booking>();
    // An `Option` may be left out of the arguments, but is always written in a result.
    assert_eq!(tool.input_schema().unwrap()["required"], json!(["nights"]));
    assert_eq!(
        tool.output_schema().unwrap()["required"],
        json!(["nights", "rate"])
    );
    let server = Listener::builder().check_schemas().start().unwrap();
    server.mount(Mock::tool(tool).respond(typed(|booking: Booking| Ok(booking))));
    let client = Client::connect(server.url()).await.unwrap();

    client
        .call_tool("book", json!({ "nights": 1 }))
        .await
        .unwrap();
    client.journal().assert_conformant();
    server.verify().unwrap();
    client
        .call_tool("book", json!({ "nights": -1 }))
        .await
        .unwrap_err();
    server.verify().unwrap_err();
}

#[tokio::test]
async fn a_secret_of_the_wrong_type_is_not_quoted() {
    #[derive(Deserialize)]
    struct LogIn {
        password: bool,
    }
    let server = Listener::start().unwrap();
    server.mount(Mock::tool("typed").respond(typed(|it: LogIn| Ok(it.password))));
    server.mount(Mock::tool("matched").when(args_where(|it: LogIn| it.password)));
    let client = Client::connect(server.url()).await.unwrap();

    for password in [json!("correct-horse-1"), json!(912_345_678)] {
        for tool in ["typed", "matched"] {
            said(&client, tool, json!({ "password": password })).await;
        }
    }
    let shown = server.verify().unwrap_err().to_string();
    assert!(shown.contains("expected a boolean"), "{shown}");
    assert!(
        !shown.contains("horse") && !shown.contains("2345"),
        "{shown}"
    );
}

#[cfg(feature = "schemars")]
#[test]
fn an_enum_s_schema_is_of_an_object_only_if_each_variant_is() {
    #[derive(schemars::JsonSchema, Serialize)]
    #[serde(tag = "kind")]
    enum Tagged {
        Empty,
        Full { size: u8 },
    }
    #[derive(schemars::JsonSchema, Serialize)]
    enum Mixed {
        Empty,
        Full(u8),
    }
    let tool = || mcp_testkit_listener::model::Tool::new("t");

    assert!(json!([Tagged::Empty, Tagged::Full { size: 1 }])[0].is_object());
    assert_eq!(
        tool().with_output_type::<Tagged>().output_schema().unwrap()["type"],
        "object"
    );
    assert!(json!([Mixed::Empty, Mixed::Full(1)])[0].is_string());
    assert!(tool().with_output_type::<Mixed>().output_schema().unwrap()["type"].is_null());
}
