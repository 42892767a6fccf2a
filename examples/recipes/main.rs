//! The recipes of `docs/recipes.md`, as the tests that they are.

mod rmcp_agent;
mod rmcp_server;
mod stateful_fake;

#[test]
fn the_manual_shows_each_recipe_as_it_runs() {
    let page = include_str!("../../docs/recipes.md");
    let recipes = [
        ("rmcp_agent.rs", include_str!("rmcp_agent.rs")),
        ("rmcp_server.rs", include_str!("rmcp_server.rs")),
        ("stateful_fake.rs", include_str!("stateful_fake.rs")),
    ];
    for (name, code) in recipes {
        assert!(page.contains(code), "copy {name} into docs/recipes.md");
    }
}
