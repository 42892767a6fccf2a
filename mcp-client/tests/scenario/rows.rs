//! Rows from CSV files as spreadsheets save them, and the types of their cells.

use mcp_testkit_client::{
    FileError,
    scenario::{Report, Scenario},
};
use serde_json::{Value, json};

use super::{arguments_of, assert_says, folder_of, outcomes, server};

/// Runs `step` for each row of `csv`, and gives the report and the arguments that were sent.
async fn run_rows(csv: &[u8], step: &str) -> Result<(Report, Vec<Value>), FileError> {
    let text =
        format!("tests: {{ name: row, rows: data/rows.csv, steps: {{ tool: echo, {step} }} }}");
    let folder = folder_of(&[("s.yaml", &text), ("data/rows.csv", "")]);
    std::fs::write(folder.path().join("data/rows.csv"), csv).unwrap();
    let server = server();
    let report = Scenario::load(folder.path().join("s.yaml"))?
        .server(server.url())
        .run()
        .await;
    Ok((report, arguments_of(&server, "echo")))
}

const STEP: &str = "arguments: { text: '{{full_name}}', price: '{{price}}', flag: '{{paid}}' }";

#[tokio::test]
async fn each_way_to_save_a_table_gives_the_same_rows() {
    let clean = "full_name,price,paid\nZoë,1234.5,true\n\"Lovelace, Ada\",2,false\n";
    let utf16 = format!(
        "\u{feff}{}",
        clean
            .replace(",1234.5,", "\t1234.5\t")
            .replace(",2,", "\t2\t")
            .replace(",price,", "\tprice\t")
    );
    let utf16 = Vec::from_iter(utf16.encode_utf16().flat_map(u16::to_le_bytes));
    let texts = [
        clean.to_owned(),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        clean.replace('\n', "\r"),
        clean.trim_end().to_owned(),
        clean.replace('\n', ",,\n\n,,,,\n"),
        format!("Prices, 2026\n\n{clean}full_name,price,paid\n"),
        "sep=;\nFull Name;PRICE;Paid \nZoë;1.234,50;TRUE\nLovelace, Ada;2,00;FALSE".to_owned(),
        ",paid, price, full_name\n0, yes, \"1234.50\", Zoë\n1, no, +2,\"Lovelace, Ada\"".to_owned(),
        "full_name,price,paid,note\nZoë,\"1,234.50\",True\n\"Lovelace, Ada\",02,False,\"a\nb\""
            .to_owned(),
    ];
    for csv in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        let (_, sent) = run_rows(&csv, STEP).await.unwrap();
        let expected = [
            json!({ "text": "Zoë", "price": 1234.5, "flag": true }),
            json!({ "text": "Lovelace, Ada", "price": 2, "flag": false }),
        ];
        assert_eq!(sent, expected, "{}", String::from_utf8_lossy(&csv));
    }
}

#[tokio::test]
async fn a_cell_takes_the_type_of_its_place_in_the_schema() {
    let step = "arguments: { text: '{{a}}', count: '{{a}}', limit: '{{a}}', items: [{ zip: '{{a}}', size: '{{a}}' }], other: '{{a}}' }, expect: { error: { optional: true } }";
    let (_, sent) = run_rows(b"a,b\n75001,\n007,\n,x\nmany,\n\" 3.0\",", step)
        .await
        .unwrap();
    let all = |text: &str, number: Value, other: Value| json!({ "text": text, "count": number, "limit": number, "items": [{ "zip": text, "size": number }], "other": other });
    let empty = json!({ "text": "", "limit": null, "items": [{ "zip": "" }], "other": "" });
    let expected = [
        all("75001", json!(75001), json!(75001)),
        all("007", json!(7), json!("007")),
        empty,
        all("many", json!("many"), json!("many")),
        all(" 3.0", json!(3), json!(3.0)),
    ];
    assert_eq!(sent, expected);
}

#[tokio::test]
async fn an_expected_cell_takes_the_type_of_what_it_is_compared_with() {
    let step = "arguments: { text: '{{a}}', count: '{{a}}' },
        expect: { json: { text: '{{b}}', count: '{{b}}' }, at: { $.json.count: { min: '{{b}}' } } }";
    let (report, _) = run_rows(b"a,b\n5,5\n\n5,6", step).await.unwrap();
    assert_eq!(
        outcomes(&report),
        ["Passed row (row 1)", "Failed row (row 2)"]
    );
    assert_says(
        report,
        &["expected: 6\n", "rows.csv:4: {\"a\":\"5\",\"b\":\"6\"}"],
    );
}

#[tokio::test]
async fn an_empty_cell_expects_no_value_and_is_not_found_in_any_text() {
    for (expect, passes) in [
        ("json: { other: '{{a}}' }", true),
        ("json: { count: '{{a}}' }", false),
        ("text: { contains: '{{a}}' }", false),
    ] {
        let step = format!("arguments: {{ count: 1 }}, expect: {{ {expect} }}");
        let (report, _) = run_rows(b"a\n\"\"\n", &step).await.unwrap();
        assert_eq!(
            (report.tests.len(), report.passed()),
            (1, passes),
            "{expect}"
        );
    }
}

#[tokio::test]
async fn a_row_is_not_taken_for_the_header() {
    let step = "arguments: { text: '{{word}} {{user}}' }";
    let (_, sent) = run_rows(b"word,kind\nmilk,a\nword,user\ntea,b", step)
        .await
        .unwrap();
    assert_eq!(sent.len(), 3);
}

#[tokio::test]
async fn a_number_that_could_be_two_is_read_as_the_files_others_or_not_at_all() {
    for (rows, price) in [
        ("A;1.200;no\nB;0,5;no", Some(1200.0)),
        ("A;1,200;no\nB;0,5;no", Some(1.2)),
        ("A;1,200;no\nB;0.5;no", Some(1200.0)),
        ("A;1.200;no\nB;0.5;no", Some(1.2)),
        ("A,1.200,no", Some(1.2)),
        ("A;1.200;no", None),
        ("A;1,200;no", None),
        ("A,\"1,200\",no", None),
    ] {
        let header = "full_name,price,paid\n".replace(',', &rows[1..2]);
        let (report, sent) = run_rows((header + rows).as_bytes(), STEP).await.unwrap();
        assert_eq!(
            sent.first().and_then(|it| it["price"].as_f64()),
            price,
            "{rows}"
        );
        if price.is_none() {
            assert_says(
                report,
                &[
                    "of {{price}} could have thousands or decimals",
                    "rows.csv:2",
                ],
            );
        }
    }
}

#[tokio::test]
async fn a_cell_of_the_wrong_type_is_not_laid_at_the_server() {
    let (report, sent) = run_rows(b"full_name,price,paid\nAda,$5,no", STEP)
        .await
        .unwrap();
    assert_says(
        report,
        &[r#"the value "$5" of {{price}} is not of the type number"#],
    );
    assert!(sent.is_empty());
}

#[tokio::test]
async fn a_broken_table_is_refused_with_its_line() {
    for (csv, says) in [
        (
            &b"full_name,price,paid\nLovelace, Ada,2,no"[..],
            "rows.csv:2: has 4 cells",
        ),
        (
            b"full_name,price,paid\nAda,1,\"no\nBob,2,no\n",
            "rows.csv:2: a quote is opened",
        ),
        (
            b"full_name,price,paid,Price\nAda,1,no,2",
            "rows.csv:1: the column \"price\" stands twice",
        ),
        (
            b"full_name,prize,paid\nAda,1,no",
            "the nearest is \"prize\"",
        ),
        (b"full_name,price,paid\n", "has no rows"),
        (
            b"full_name,price,paid\n\"5 inch,1,no\n\"6 inch,2,no",
            "rows.csv:2: a quote is opened",
        ),
        (
            b"full_name,price,paid\nAda,1,no\nExported today",
            "rows.csv:3: has no ','",
        ),
        (b"full_name,price,paid\nZo\xeb,1,no", "save it as UTF-8"),
    ] {
        assert_says(run_rows(csv, STEP).await.unwrap_err(), &[says]);
    }
}
