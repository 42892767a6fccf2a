//! A host's own checks and values, and what is kept out of a report.

use std::sync::Arc;

use mcp_testkit_client::{
    Error, async_trait,
    check::{Argument, Finding, Request, Server, ServerCheck, Trial},
};
use serde_json::{Value, json};

use super::zoo::*;

fn lookup() -> Tool {
    let schema = taking(json!({ "city": { "type": "string" }, "days": { "type": "integer" } }));
    tool("weather", schema, |it, _| match it["days"].as_f64() {
        _ if it["city"] != "Paris" => refusal("not found"),
        days if days > Some(14.0) => text("NaN degrees"),
        _ => ok(),
    })
}

fn no_nan(trial: &Trial) -> Vec<Finding> {
    Vec::from_iter(
        trial
            .text()
            .contains("NaN")
            .then(|| Finding::error("nan", "it says NaN")),
    )
}

#[tokio::test]
async fn what_a_hosts_check_finds_with_a_hosts_values_is_shrunk() {
    let source = |argument: &Argument| {
        Vec::from_iter((argument.pointer() == "/city").then(|| json!("Paris")))
    };
    for check in [
        check().values(Arc::new(source)),
        check().value("weather.city", "Paris"),
    ] {
        let report = Zoo::of([lookup()]).run(check.call_check(no_nan)).await;
        let error = only_error(&report);
        assert_eq!(
            (error.rule(), error.arguments()),
            ("nan", Some(&json!({ "city": "Paris", "days": 15 })))
        );
    }
    let report = Zoo::of([lookup()]).run(check().call_check(no_nan)).await;
    assert!(
        report.passed() && report.tools()[0].successes == 0,
        "{report}"
    );
}

struct OwnMethod;

#[async_trait]
impl ServerCheck for OwnMethod {
    fn name(&self) -> &str {
        "our own method"
    }

    async fn check(&self, server: &mut Server) -> Result<(), Error> {
        let trial = server
            .send(Request::new("acme/health", Value::Null))
            .await?;
        if trial.error().is_some() {
            server.report(Finding::warning("no-health", "it has no health check"));
        }
        server.client().await?.request("acme/reset", ()).await?;
        Ok(())
    }
}

#[tokio::test]
async fn a_hosts_server_check_reports_and_its_crash_is_found() {
    let zoo = Zoo::of([]).with_quirk(|it, _| (it["method"] == "acme/reset").then_some(Act::Crash));
    let report = zoo.run(check().server_check(Box::new(OwnMethod))).await;
    assert_eq!(
        headings(&report),
        ["error[crash] server", "warning[no-health] server"]
    );
    assert!(report.findings()[0].message().contains("our own method"));
}

#[tokio::test]
async fn secrets_and_terminal_commands_stay_out_of_every_form_of_the_report() {
    let login = tool("login", taking(json!({})), |_, _| {
        structured(json!({ "token": "given-by-the-server" }))
    });
    let schema = taking(json!({ "token": { "type": "string" }, "password": { "type": "string" } }));
    let read = tool("read\u{1b}[2J<", schema, |it, _| {
        if it["token"] == "given-by-the-server" && it["password"] == "given-by-the-user" {
            return internal(format!(
                "\u{1b}[31m{} and {} are wrong",
                it["token"], it["password"]
            ));
        }
        refusal("no")
    });
    let check = check()
        .value("password", "given-by-the-user")
        .reproduce_with(["--", "server"]);
    let report = Zoo::of([login, read]).run(check).await;
    assert_eq!(
        only_error(&report).arguments(),
        Some(&json!({ "token": "***", "password": "***" }))
    );
    for shown in [
        report.to_string(),
        format!("{report:?}"),
        report.to_junit(),
        serde_json::to_string(&report).unwrap(),
    ] {
        assert!(
            !shown.contains("given-by") && !shown.contains('\u{1b}'),
            "{shown}"
        );
    }
}

#[tokio::test]
async fn a_server_check_s_own_error_fails_the_run() {
    struct Unready;

    #[async_trait]
    impl ServerCheck for Unready {
        fn name(&self) -> &str {
            "budgets"
        }

        async fn check(&self, _: &mut Server) -> Result<(), Error> {
            Err(Error::other("no budget file"))
        }
    }

    let server = mcp_testkit_listener::Listener::builder()
        .verify_on_drop(false)
        .start()
        .unwrap();
    let report = check()
        .server_check(Unready)
        .run(server.url())
        .await
        .unwrap();
    assert!(!report.passed());
    assert!(
        report
            .to_string()
            .contains("the check of budgets failed: no budget file"),
        "{report}"
    );
}
