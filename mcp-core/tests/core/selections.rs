//! The digests by which a mock is found among many.

use mcp_testkit_core::{
    Masker, RawJson,
    json::{Comparison, Selection},
};
use proptest::prelude::*;

use crate::seeded;

/// One value in two spellings, or two values that are nearly the same.
fn pair() -> impl Strategy<Value = (String, String)> {
    let masked = format!("\"{}\"", Masker::MASK);
    let partly_masked = format!("\"a{}\"", Masker::MASK);
    let leaves = [
        ("1", "1.0"),
        ("100", "1e2"),
        ("0", "-0.0"),
        ("0.1", "0.10000000000000001"),
        ("1", "2"),
        ("null", "null"),
        (r#""a""#, r#""\u0061""#),
        (r#""\ud800""#, r#""\ud800""#),
        (&masked, "[7]"),
        (&partly_masked, r#""abc""#),
        (r#""{\"a\":1}""#, r#""{ \"a\": 2 }""#),
    ];
    let leaves = leaves.map(|(left, right)| (left.to_owned(), right.to_owned()));
    prop::sample::select(leaves.to_vec()).prop_recursive(3, 12, 2, |inner| {
        (inner.clone(), inner, 0..6).prop_map(|((a, other_a), (b, other_b), form)| match form {
            0 => (format!("[{a},{b}]"), format!("[ {other_a}, {other_b} ]")),
            1 => (format!("[{a}]"), format!("[{other_a},{other_b}]")),
            2 => (
                format!(r#"{{"a":{a},"b":{b}}}"#),
                format!(r#"{{"b":{other_b},"a":{other_a}}}"#),
            ),
            3 => (
                format!(r#"{{"b":{b}}}"#),
                format!(r#"{{"a":{other_a},"b":{other_b}}}"#),
            ),
            4 => (
                format!(r#"{{"a":{a},"b":{b}}}"#),
                format!(r#"{{"b":{other_b}}}"#),
            ),
            _ => (
                format!(r#"{{"a":{a}}}"#),
                format!(r#"{{"a":{b},"a":{other_a}}}"#),
            ),
        })
    })
}

fn comparisons() -> Vec<Comparison> {
    let mut all = Vec::new();
    for plain in [Comparison::exact(), Comparison::subset()] {
        for kind in [plain.clone(), plain.clone().masked(), plain.rounded()] {
            all.extend(["a", "1", "*/a", "b/1"].map(|pointer| kind.clone().ignoring(pointer)));
            all.push(kind);
        }
    }
    all
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, ..seeded() })]

    #[test]
    fn what_a_comparison_accepts_has_the_expected_digest((expected, actual) in pair()) {
        let (expected, actual): (RawJson, RawJson) = (expected.parse()?, actual.parse()?);
        for comparison in comparisons() {
            if comparison.accepts(&expected, &actual) {
                let selection = Selection::new(&comparison, &expected);
                prop_assert_eq!(selection.digest(&actual), selection.digest(&expected), "{:?}", comparison);
            }
        }
    }
}

#[test]
fn values_of_one_shape_share_a_selection_and_differ_in_their_digests() {
    let value = |id: u32| -> RawJson {
        format!(r#"{{"a":{id},"b":{{"id":{id},"key":"{}"}}}}"#, Masker::MASK)
            .parse()
            .unwrap()
    };
    for comparison in comparisons() {
        let selection = Selection::new(&comparison, &value(1));
        assert_eq!(selection, Selection::new(&comparison, &value(2)));
        assert_ne!(
            selection.digest(&value(1)),
            selection.digest(&value(2)),
            "{comparison:?}"
        );
    }
}
