//! Each module imports only those before it in these lists.

#[path = "../../mcp-core/tests/core/layer_order.rs"]
mod layer_order;

use layer_order::assert_layers;

/// Takes the layers as one text, bottom first, because the lists are long.
#[track_caller]
fn assert_order(parent: &str, layers: &str) {
    assert_layers(parent, &Vec::from_iter(layers.split_whitespace()));
}

#[test]
fn the_systems_import_only_downwards() {
    assert_order(
        "",
        "error token snippet platform fixtures sandbox gateway inspector recording drift control",
    );
}

#[test]
fn the_files_of_each_system_import_only_downwards() {
    assert_order(
        "platform",
        "clock store memory sqlite systems directory audit",
    );
    assert_order(
        "fixtures::everything",
        "helpers media resources content forms notifications prompts questions schemas tasks",
    );
    assert_order(
        "sandbox",
        "controls options state hooks site handle sandboxes",
    );
    assert_order(
        "gateway",
        "grant rate_limit state tools run admission calls teams",
    );
    assert_order(
        "inspector",
        "address guard traffic operation connection cipher discovery",
    );
    assert_order(
        "recording",
        "layout secrets list_kind capabilities request replies order calls definitions disk \
         document warnings saver upstream transcript forward forwarder handle builder proxy",
    );
    assert_order("drift", "report lists calls");
    assert_order("control", "refused mocks calls servers operations api");
}
