//! YAML, read into the tree that JSON has.
#![cfg(feature = "yaml")]

use mcp_testkit_core::json::Node;
use proptest::prelude::*;

fn json(yaml: &str) -> String {
    Node::parse("f.yaml", yaml).unwrap().to_raw().to_string()
}

fn error(yaml: &str) -> String {
    Node::parse("f.yaml", yaml).unwrap_err().to_string()
}

#[test]
fn scalars_keep_their_digits_and_doubtful_ones_stay_text() {
    assert_eq!(
        json("[1.50, 12345678901234567890123, -1e3, True, ~, '1', !!str 2]"),
        r#"[1.50,12345678901234567890123,-1e3,true,null,"1","2"]"#
    );
    assert_eq!(
        json("[no, on, 01234, +4912, 0x1f, 2025-11-25, 12:30, 1_000, .inf]"),
        r#"["no","on","01234","+4912","0x1f","2025-11-25","12:30","1_000",".inf"]"#
    );
}

#[test]
fn a_value_knows_its_line_however_the_file_was_saved() {
    let clean = "# note\n---\na:\n  - x\n  - b: |\n      one\n      two\n    c:\n      5\n...\n";
    for text in [
        clean.to_owned(),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
    ] {
        let file = Node::parse("F.YML", &text).unwrap();
        assert_eq!(
            file.to_raw().as_str(),
            r#"{"a":["x",{"b":"one\ntwo\n","c":5}]}"#
        );
        let place = file.each("a")[1].require("c").unwrap().error("here");
        assert_eq!(place.to_string(), "F.YML:8: a[1].c: here");
    }
}

#[test]
fn json_with_comments_is_read_under_a_yaml_name() {
    assert_eq!(json("// note\n{\"a\": 1,}"), r#"{"a":1}"#);
}

#[test]
fn aliases_and_merges_are_expanded() {
    assert_eq!(
        json("a: &a {x: 1, y: 1}\nb: *a\nc: {<<: [*a, {x: 3, z: 3}], y: 2}"),
        r#"{"a":{"x":1,"y":1},"b":{"x":1,"y":1},"c":{"y":2,"x":1,"z":3}}"#
    );
}

#[test]
fn aliases_are_bounded_in_size_and_in_depth() {
    let mut wide = "a0: &a0 [x, x]\n".to_owned();
    let mut deep = "a0: &a0 x\n".to_owned();
    for level in 1..60 {
        let before = level - 1;
        wide += &format!("a{level}: &a{level} [*a{before}, *a{before}]\n");
        deep += &format!("a{level}: &a{level} [[[*a{before}]]]\n");
    }
    assert!(error(&wide).contains("the limit of 32 MiB"));
    assert!(error(&deep).contains("the limit of 128 levels"));
    assert!(error(&"- ".repeat(200)).contains("the limit of 128 levels"));
    assert!(error("&a [*a]").contains("within its own anchor"));
}

#[test]
fn a_mistake_says_how_to_mend_it() {
    for (yaml, line, advice) in [
        ("a: 1\nb: {{name}}", 2, "needs quotes"),
        ("a: 1\nb: {{name}} and more", 2, "needs quotes"),
        ("a: {b: x {{name}}}", 1, "needs quotes"),
        ("a: {$.b[0]: 1}", 1, "JSONPath, needs quotes"),
        ("a:\n\tb: 1", 2, "not with tabs"),
        ("a: 1\na: 2", 2, "stands twice"),
        ("a: “b”", 1, "curly quotes"),
        ("a: !include b", 1, "only tag"),
        ("a: 1\n---\nb: 2", 3, "second document"),
    ] {
        let error = error(yaml);
        let place = format!("f.yaml:{line}: ");
        assert!(
            error.starts_with(&place) && error.contains(advice),
            "{yaml}: {error}"
        );
    }
    assert_eq!(error("# nothing\n"), "f.yaml: is empty");
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn whatever_is_read_is_valid_json(text in r#"[-a1:,&*<!|'"\[\]{} \n\\é]{0,24}"#) {
        if let Ok(node) = Node::parse("f.yaml", &text) {
            prop_assert!(serde_json::from_str::<serde_json::Value>(node.to_raw().as_str()).is_ok());
        }
    }
}
