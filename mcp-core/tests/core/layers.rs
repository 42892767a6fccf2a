use crate::layer_order::assert_layers;

#[test]
fn modules_import_only_downwards() {
    assert_layers(
        "",
        &[
            "pointers", "clock", "error", "text", "scan", "mask", "json", "limits", "budget",
            "revision", "method", "wire", "model", "rules", "shape", "findings", "journal",
        ],
    );
    assert_layers(
        "json::schema_changes",
        &["sameness", "inclusion", "outline", "explain"],
    );
    assert_layers(
        "journal",
        &[
            "attachment",
            "entry",
            "exchange",
            "log",
            "observer",
            "json_lines",
            "mermaid",
            "recorder",
        ],
    );
}
