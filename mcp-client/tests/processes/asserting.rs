//! What a test can read from a server's process.

use std::time::Duration;

use mcp_testkit_client::{Client, Command};

use super::{PATIENCE, assert_says, call, connect};

#[tokio::test]
async fn standard_error_and_the_exit_status_can_be_asserted_on() {
    let client = connect("echo first >&2; seq 5000 >&2; serve; echo bye >&2; exit 3").await;
    let process = client.process().unwrap();

    process.wait_for_stderr("\n5000\n", PATIENCE).await.unwrap();
    let too_early = process
        .wait_for_stderr("bye", Duration::from_millis(10))
        .await;
    assert_says(&too_early.unwrap_err(), &["timed out", "\"bye\"", "5000"]);
    client.close().await;
    assert_eq!(
        process.wait_for_exit(PATIENCE).await.unwrap().code(),
        Some(3)
    );
    let whole = process.whole_stderr();
    assert!(whole.starts_with("first\n1\n") && whole.ends_with("bye\n"));
    let never = process.wait_for_stderr("more", PATIENCE).await;
    assert_says(&never.unwrap_err(), &["ended without writing"]);
}

#[tokio::test]
async fn a_panic_s_message_survives_its_backtrace() {
    let script = r#"call() {
        { echo "thread 'main' (7) panicked at src/main.rs:9:5:"; echo 'no such row'
          echo 'stack backtrace:'; seq -f '%g: some::frame' 900; } >&2
        exit 101
    }; serve"#;
    let error = call(&connect(script).await).await.unwrap_err();

    assert_says(
        &error,
        &["src/main.rs:9:5:\n  no such row\n  …\n", "900: some::frame"],
    );
    assert_eq!(error.exit_status().unwrap().code(), Some(101));
}

#[tokio::test]
async fn the_commands_of_std_and_tokio_keep_their_parts() {
    let ours = Command::new("sh")
        .arg("-c")
        .env("A", "1")
        .env_remove("B")
        .current_dir("/");
    let mut standard = std::process::Command::new("sh");
    assert_eq!(
        Command::from(
            standard
                .arg("-c")
                .env("A", "1")
                .env_remove("B")
                .current_dir("/")
        ),
        ours
    );
    assert_eq!(Command::from(tokio::process::Command::from(standard)), ours);

    let mut failing = tokio::process::Command::new("sh");
    let error = Client::connect(failing.args(["-c", "exit 4"]))
        .await
        .unwrap_err();
    assert_eq!(error.exit_status().unwrap().code(), Some(4));
}

#[tokio::test]
async fn the_connect_action_passes_variables_on() {
    use mcp_testkit_client::actions::{Actions, Context};

    let script = format!(
        "SCRIPT={}\ncall() {{ text $id \"$WORD\"; }}; serve",
        super::PRELUDE
    );
    let connect = |variable| {
        let words = [("arguments", "-c"), ("arguments", r#"eval "$SCRIPT""#)];
        let variables = [("env", script.as_str()), ("env", variable)];
        [[("type", "stdio"), ("command", "sh")], words, variables].concat()
    };
    let (actions, mut context) = (Actions::new(), Context::new());

    let sample = actions
        .run("MCP_CONNECT", &mut context, connect("WORD=a=b"))
        .await;
    assert!(sample.is_success(), "{sample:?}");
    assert_eq!(call(context.client().unwrap()).await.unwrap(), "a=b");
    let sample = actions
        .run("MCP_CONNECT", &mut context, connect("hunter2"))
        .await;
    assert_eq!(
        sample.content(),
        "A value of \"env\" is not written as NAME=value."
    );
}
