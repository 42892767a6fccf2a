//! `test`, and `load` with a scenario.

use std::fs;

use serde_json::json;
use tempfile::TempDir;

use super::support::{BIN, Finished, run};

const SERVER: [&str; 6] = ["--", BIN, "serve", "--stdio", "--fixture", "tools"];

const SUITE: &str = "\
variables: { more: 1 }
tests:
  - name: adds to {{n}}
    rows: rows.csv
    steps:
      - tool: sum
        arguments: { numbers: ['{{n}}', '{{more}}'] }
        expect: { text: { contains: '{{sum}}' } }
";

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        fs::write(folder.path("sums.yaml"), SUITE).unwrap();
        fs::write(folder.path("rows.csv"), "n;sum\r\n1;2\r\n40;41\r\n").unwrap();
        folder
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().to_owned()
    }

    async fn test(&self, flags: &[&str]) -> Finished {
        run(&[&["test", &self.path("")], flags, &SERVER].concat()).await
    }

    fn junit(&self) -> (usize, usize) {
        let xml = fs::read_to_string(self.path("report.xml")).unwrap();
        let report = quick_junit::Report::deserialize_from_str(&xml).unwrap();
        (report.tests, report.failures)
    }
}

#[tokio::test]
async fn a_folder_passes_and_fails_with_its_reports() {
    let folder = Folder::new();
    let passed = folder.test(&[]).await;
    assert!(
        passed.status == 0
            && passed
                .stdout
                .starts_with("ok      adds to 1\nok      adds to 40\n\n2 passed"),
        "{passed:?}"
    );

    let junit = folder.path("report.xml");
    let failed = folder
        .test(&[
            "--var",
            "more=5",
            "--filter=40",
            "--junit",
            &junit,
            "--json",
        ])
        .await;
    failed.assert_fails(1, "1 test(s) failed");
    let test = &failed.json()["tests"][0];
    assert_eq!(
        (&test["row"]["line"], &test["failures"][0]["line"]),
        (&json!(3), &json!(8))
    );
    assert_eq!(folder.junit(), (1, 1));

    let all = folder
        .test(&["--protocol", "all", "--strict", "--json"])
        .await;
    assert_eq!(
        (all.status, all.json()["tests"].as_array().unwrap().len()),
        (0, 10)
    );
}

#[tokio::test]
async fn a_run_that_proves_nothing_does_not_pass() {
    let folder = Folder::new();
    let suite = folder.path("sums.yaml");
    folder
        .test(&["--filter=nothing"])
        .await
        .assert_fails(1, "no test ran");
    folder
        .test(&["--var", "mroe=5"])
        .await
        .assert_fails(2, "the nearest is \"more\"");
    folder
        .test(&["--junit", &folder.path("rows.csv")])
        .await
        .assert_fails(2, "would overwrite");
    run(&["test", &suite])
        .await
        .assert_fails(2, "has no server");
    run(&["test", &suite, "--", BIN, "--version"])
        .await
        .assert_fails(3, "did not come to its end");
    run(&["call", "ping", "--protocol=all", "--", BIN])
        .await
        .assert_fails(2, "invalid value 'all'");

    fs::write(folder.path("z.yaml"), SUITE.replace("expect", "expcet")).unwrap();
    let refused = folder.test(&[]).await;
    refused.assert_fails(
        2,
        "z.yaml:8: tests[0].steps[0].expcet: unknown key; the nearest is \"expect\"",
    );
    assert_eq!(refused.stdout, "");
}

#[tokio::test]
async fn the_same_file_runs_under_load() {
    let folder = Folder::new();
    let (suite, junit) = (folder.path("sums.yaml"), folder.path("report.xml"));
    let flags = [
        "load",
        "--path",
        &suite,
        "--users=2",
        "--iterations=5",
        "--json",
        "--junit",
        &junit,
        "--threshold=errors<1",
    ];
    let passed = run(&[&flags[..], &SERVER].concat()).await;
    assert_eq!(
        (passed.status, &passed.json()["calls"], folder.junit()),
        (0, &json!(10), (2, 0))
    );

    let failed = run(&[&flags[..], &["--var=more=5"], &SERVER].concat()).await;
    failed.assert_fails(1, "missed the threshold");
    assert_eq!(
        (&failed.json()["total"]["failed_checks"], folder.junit()),
        (&json!(10), (2, 1))
    );
    run(&flags).await.assert_fails(2, "has no server");

    let rate_only = ["--var=more=5", "--threshold=rate>0"];
    let unjudged = run(&[&flags[..5], &rate_only, &SERVER].concat()).await;
    assert_eq!(unjudged.status, 0);
    assert!(
        unjudged.stderr.contains("the run passed with 10 error(s)"),
        "{}",
        unjudged.stderr
    );
}
