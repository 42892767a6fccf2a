//! Putting a scenario's files together into a plan.

use std::{collections::BTreeSet, sync::Arc};

use mcp_testkit_core::{
    Masker, Rule,
    json::{
        FileError, Node,
        tree::{Tree, TreeValue},
    },
    text,
};

use super::{
    documents::{Document, STEPS_BELONG_TO_A_TEST, filled, list, members},
    reader::{Extensions, KnownNames, Reader},
    survey, variables,
};
use crate::{
    actions::Path,
    scenario::{
        plan::{DEFAULT_SERVER, Plan, Server, Strictness, Test},
        values::scope::Variable,
    },
};

const TEST_KEYS: &[&str] = &[
    "name",
    "description",
    "steps",
    "rows",
    "weight",
    "protocol",
    "strict",
];
const SERVER_KEYS: &[&str] = &[
    "url",
    "serverUrl",
    "httpUrl",
    "headers",
    "command",
    "args",
    "env",
    "environment",
    "envFile",
    "cwd",
    "type",
    "transport",
    "transportType",
    // Editors keep these in an entry too, and they mean nothing here.
    "description",
    "disabled",
    "enabled",
    "autoApprove",
    "alwaysAllow",
];
const MAX_WEIGHT: f64 = 1e9;

/// What a host or a command line adds to the files.
#[derive(Clone, Default)]
pub(in crate::scenario) struct Additions {
    pub(in crate::scenario) extensions: Extensions,
    pub(in crate::scenario) variables: Vec<(String, Variable)>,
    pub(in crate::scenario) masker: Masker,
}

/// The plan of `main` and the files that it includes, and the variables that they define or use.
pub(in crate::scenario) fn read(
    main: Document,
    additions: &Additions,
) -> Result<(Plan, BTreeSet<String>), FileError> {
    if main.is_path() {
        return Ok((read_path(&main, additions)?, BTreeSet::new()));
    }
    let mut plan = Plan {
        file: main.root.file().to_owned(),
        actions: additions.extensions.actions.clone(),
        masker: additions.masker.clone(),
        ..Plan::default()
    };
    let documents = main.with_included()?;
    let mut used = BTreeSet::new();
    let mut captured = BTreeSet::new();
    for document in &documents {
        used.extend(survey::placeholder_names(&document.root));
        captured.extend(captured_names(&document.root));
        plan.masker = survey::add_secrets(plan.masker, &document.root, None);
        plan.files.push(document.identity.clone());
    }
    // What a secret variable is made of is a secret too, and so is what that is made of.
    for document in documents.iter().chain(&documents) {
        if let Some(variables) = document.root.get("variables") {
            plan.masker = survey::add_secrets(plan.masker, variables, None);
        }
    }
    let mut names = variables::read(&documents, &additions.variables, &used, &mut plan)?;
    names.captured_anywhere = Arc::new(captured);
    plan.masker = plan.scope.add_fixed_secrets(plan.masker);
    plan.servers = read_servers(&documents, &names)?;
    read_steps(&documents, names, additions, &mut plan)?;
    plan.mask_step_names();
    if plan.tests.is_empty() {
        return Err(FileError::new(
            &plan.file,
            "has no tests; they are listed under \"tests\"",
        ));
    }
    let wholes = Vec::from_iter(
        used.iter()
            .filter_map(|name| Some(name.split_once('.')?.0.to_owned())),
    );
    used.extend(wholes);
    for document in &documents {
        let defined = members(&document.root, "variables")?;
        used.extend(defined.into_iter().map(|(name, _)| name.to_owned()));
    }
    Ok((plan, used))
}

fn read_path(main: &Document, additions: &Additions) -> Result<Plan, FileError> {
    if let Some(step) = main
        .root
        .each("steps")
        .iter()
        .find(|it| it.get("action").is_none())
    {
        return Err(step.error(format_args!(
            "the key \"action\" is missing; other {STEPS_BELONG_TO_A_TEST}"
        )));
    }
    let path = Path::read(&main.root)?.with_actions(additions.extensions.actions.clone());
    for key in ["setup", "steps", "teardown"] {
        for step in main.root.each(key) {
            path.check_entry(step)?;
        }
    }
    Ok(Plan {
        files: vec![main.identity.clone()],
        masker: additions.masker.clone(),
        ..Plan::of_path(path, main.root.file())
    })
}

fn captured_names(root: &Node) -> impl Iterator<Item = String> {
    let of_tests = list(root, "tests")
        .iter()
        .flat_map(|test| list(test, "steps"));
    let steps = list(root, "setup")
        .iter()
        .chain(of_tests)
        .chain(list(root, "teardown"));
    let captures = steps.flat_map(|step| members(step, "capture").unwrap_or_default());
    captures.map(|(name, _)| name.to_owned())
}

/// A file's own servers replace those of the same names in the files that it includes.
fn read_servers(documents: &[Document], names: &KnownNames) -> Result<Vec<Server>, FileError> {
    let mut servers = vec![Server::default()];
    for document in documents {
        if let Some(entry) = filled(&document.root, "server") {
            servers[DEFAULT_SERVER] = read_server(entry, document, names)?;
        }
        for (name, entry) in members(&document.root, "servers")? {
            servers.retain(|server| server.name.as_deref() != Some(name));
            servers.push(Server {
                name: Some(name.to_owned()),
                ..read_server(entry, document, names)?
            });
        }
    }
    // The only server is the default one, whether it has a name or not.
    if servers.len() == 2 && servers[DEFAULT_SERVER].entry.is_none() {
        servers.remove(DEFAULT_SERVER);
    }
    Ok(servers)
}

fn read_server(entry: &Node, document: &Document, names: &KnownNames) -> Result<Server, FileError> {
    let variables = Vec::from_iter(survey::placeholder_names(entry));
    let mistake = variables
        .iter()
        .find_map(|name| names.admit(name, entry).err());
    let entry = match entry.as_str() {
        // A text is short for an entry with a URL.
        Some(url) => {
            let line = entry.line();
            let url = Tree {
                line,
                value: TreeValue::String(url.to_owned()),
            };
            let value = TreeValue::Object(vec![("url".to_owned(), url)]);
            Tree { line, value }.into_root(entry.file())
        }
        None => entry.clone(),
    };
    entry.allow_only(SERVER_KEYS)?;
    let folder = std::path::absolute(document.source.folder().join("."));
    Ok(Server {
        name: None,
        entry: Some((entry.clone(), folder.map_err(|error| entry.error(error))?)),
        variables,
        mistake,
    })
}

/// Reads all setups, then all tests, and then the teardowns in the opposite order.
fn read_steps(
    documents: &[Document],
    mut names: KnownNames,
    additions: &Additions,
    plan: &mut Plan,
) -> Result<(), FileError> {
    let servers = Vec::from_iter(plan.servers.iter().map(|server| server.name.clone()));
    let reader = |position: usize, names: &KnownNames| Reader {
        source: &documents[position].source,
        extensions: &additions.extensions,
        servers: &servers,
        names: names.clone(),
        is_literal: false,
    };
    for (position, Document { root, .. }) in documents.iter().enumerate() {
        let mut reader = reader(position, &names);
        if let Some(answers) = filled(root, "answers") {
            plan.answers = reader.answers(answers)?;
        }
        if let Some(strict) = filled(root, "strict") {
            plan.strictness = read_strictness(strict)?;
        }
        plan.revision = root.optional("protocol")?.or(plan.revision);
        plan.setup.extend(reader.steps(root, "setup")?);
        names = reader.names;
    }
    for (position, Document { root, .. }) in documents.iter().enumerate() {
        for node in list(root, "tests") {
            let test = read_test(node, reader(position, &names), plan)?;
            plan.tests.push(test);
        }
    }
    for (position, Document { root, .. }) in documents.iter().enumerate().rev() {
        plan.teardown
            .extend(reader(position, &names).steps(root, "teardown")?);
    }
    Ok(())
}

fn read_test(node: &Node, mut reader: Reader<'_>, plan: &mut Plan) -> Result<Test, FileError> {
    node.allow_only(TEST_KEYS)?;
    let mut rows = None;
    if let Some(written) = node.get("rows") {
        let used = survey::placeholder_names(node);
        rows = Some(reader.rows(written, &used, &mut plan.files)?);
    }
    let name = reader.text_template(node.require("name")?)?;
    let steps = reader.steps(node, "steps")?;
    if steps.is_empty() {
        return Err(node.error("needs at least one entry in \"steps\""));
    }
    let weight = node.optional("weight")?.unwrap_or(1.0);
    if !(0.0..=MAX_WEIGHT).contains(&weight) {
        return Err(node
            .require("weight")?
            .error("must be from 0 to 1000000000"));
    }
    let strictness = filled(node, "strict").map(read_strictness).transpose()?;
    let revisions = list(node, "protocol").iter().map(Node::decode);
    Ok(Test {
        revisions: revisions.collect::<Result<_, _>>()?,
        name,
        location: reader.source.locate(node),
        steps,
        rows,
        weight,
        strictness: strictness.unwrap_or_default(),
        keeps_going: false,
    })
}

/// Reads `true`, or the names of rules.
fn read_strictness(node: &Node) -> Result<Strictness, FileError> {
    let mut strictness = Strictness::default();
    if let Ok(all_rules) = node.decode() {
        strictness.all_rules = all_rules;
        return Ok(strictness);
    }
    for item in node.items().unwrap_or(std::slice::from_ref(node)) {
        let name = item.text()?;
        let rule = name.parse::<Rule>().map_err(|_| {
            let choices = text::choices(name, "the rules", Rule::all().map(Rule::name));
            item.error(format_args!(
                "expected true or the name of a rule; {choices}"
            ))
        })?;
        strictness.rules.push(rule.name());
    }
    Ok(strictness)
}
