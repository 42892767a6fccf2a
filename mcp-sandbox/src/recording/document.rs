//! The mocks file in memory, while it is being recorded. What a person wrote in it is kept.

use std::{collections::BTreeMap, path::Path};

use mcp_testkit_client::Client;
use mcp_testkit_core::{
    Masker, RawJson,
    json::{FileError, Node, ObjectWriter},
    model::{Capabilities, Task},
};
use serde_json::{Value, json};

use super::{
    calls::Calls,
    capabilities,
    definitions::Definitions,
    disk::{has_content, read_checked},
    layout,
    list_kind::ListKind,
    request::Request,
    secrets::Secrets,
};

/// What a recording does with the file's calls that are not made again.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    /// It keeps them.
    Extend,
    /// It drops them once it has ended well.
    Replace,
    /// It is the first. The file is marked incomplete until it has ended well. Calls that the file
    /// has all the same are kept, as they may be those of a test that runs beside this one.
    First,
}

/// The content of a mocks file that is being recorded.
pub(super) struct Document {
    pub(super) mode: Mode,
    /// Whether any client has used the proxy.
    was_used: bool,
    /// The top-level members that a recording copies unchanged.
    other_members: Vec<(String, RawJson)>,
    server: BTreeMap<String, RawJson>,
    client_capabilities: Capabilities,
    /// The JSON Pointers into arguments that do not tell calls apart.
    ignored: Vec<String>,
    lists: BTreeMap<ListKind, Definitions>,
    pub(super) calls: Calls,
}

impl Document {
    /// Reads the file at `path`. One that is missing or empty gives an empty document.
    pub(super) fn open(
        path: &Path,
        also_ignored: &[String],
        mode: Mode,
    ) -> Result<Self, FileError> {
        let root = if has_content(path) {
            read_checked(path)?
        } else {
            Node::parse("", "{}")?
        };
        let mut ignored: Vec<String> = Vec::new();
        let in_file = root
            .each("ignore")
            .iter()
            .filter_map(|pointer| pointer.text().ok());
        for pointer in in_file.chain(also_ignored.iter().map(String::as_str)) {
            if !ignored.iter().any(|known| known == pointer) {
                ignored.push(pointer.to_owned());
            }
        }
        let mut document = Self {
            mode,
            was_used: false,
            other_members: Vec::new(),
            server: BTreeMap::new(),
            client_capabilities: capabilities::recorded_in(&root)?,
            calls: Calls::read(&root, &ignored),
            ignored,
            lists: BTreeMap::new(),
        };
        for kind in ListKind::ALL {
            let list = document.lists.entry(kind).or_default();
            for definition in root.each(kind.list_key()) {
                list.add_from_file(kind, definition.to_raw());
            }
        }
        for (key, value) in root.members()? {
            document.read_member(key, value)?;
        }
        Ok(document)
    }

    /// Keeps a top-level member, unless it is one that `open` reads by itself.
    fn read_member(&mut self, key: &str, value: &Node) -> Result<(), FileError> {
        match key {
            "version" | "recordedWith" | "ignore" | "mocks" => {}
            _ if ListKind::ALL.iter().any(|kind| kind.list_key() == key) => {}
            "server" => {
                for (key, value) in value.members()? {
                    self.server.insert(key.to_owned(), value.to_raw());
                }
            }
            _ => self.other_members.push((key.to_owned(), value.to_raw())),
        }
        Ok(())
    }

    /// Reads the file again, which somebody else has changed, and adds what has been recorded.
    pub(super) fn reopen(&mut self, path: &Path) -> Result<(), FileError> {
        let changed = Self::open(path, &self.ignored, self.mode)?;
        let ours = std::mem::replace(self, changed);
        self.was_used = ours.was_used;
        self.client_capabilities =
            capabilities::merged(&self.client_capabilities, &ours.client_capabilities);
        for key in ["info", "instructions", "capabilities", "extensions"] {
            if let Some(value) = ours.server.get(key) {
                self.server
                    .entry(key.to_owned())
                    .or_insert_with(|| value.clone());
            }
        }
        for (kind, list) in ours.lists {
            self.lists.entry(kind).or_default().carry_over(list);
        }
        self.calls.carry_over(ours.calls);
        Ok(())
    }

    pub(super) fn client_capabilities(&self) -> &Capabilities {
        &self.client_capabilities
    }

    /// Notes that a client with these capabilities has used the proxy.
    pub(super) fn add_client(&mut self, declared: &Capabilities, secrets: &Secrets) {
        self.was_used = true;
        let masked = secrets.mask_and_sort(&declared.clone().into());
        self.client_capabilities = capabilities::merged(
            &masked.decode().unwrap_or_default(),
            &self.client_capabilities,
        );
    }

    /// Notes what the server that `client` is connected to says of itself.
    pub(super) fn describe_server(&mut self, client: &Client, secrets: &Secrets) {
        let in_file = self
            .server
            .get("capabilities")
            .and_then(|json| json.decode().ok());
        let live = capabilities::passed_on(&client.server_capabilities());
        let declared = capabilities::merged(&in_file.unwrap_or_default(), &live);
        let described = [
            ("info", client.server_info().map(Value::from)),
            ("instructions", client.instructions().map(Value::from)),
            ("capabilities", Some(declared.into())),
        ];
        if capabilities::has_tasks(client) {
            let others = self
                .server
                .get("extensions")
                .cloned()
                .unwrap_or(RawJson::EMPTY_OBJECT);
            let extensions = ObjectWriter::new()
                .extend_without(&others, &[Task::EXTENSION])
                .raw(Task::EXTENSION, &RawJson::EMPTY_OBJECT);
            self.server
                .insert("extensions".to_owned(), extensions.finish());
        }
        for (key, value) in described {
            if let Some(value) = value {
                self.server
                    .insert(key.to_owned(), secrets.mask_and_sort(&value.into()));
            }
        }
    }

    /// Takes in a list that the server gave. Gives the size of the items that are new.
    pub(super) fn update_list(
        &mut self,
        kind: ListKind,
        items: &[RawJson],
        secrets: &Secrets,
    ) -> usize {
        let list = self.lists.entry(kind).or_default();
        let mut masked = Vec::new();
        let mut new_bytes = 0;
        for item in items {
            secrets.learn_choices(item);
            let item = secrets.mask_and_sort(item);
            if !list.contains(&kind.name_of(&item)) {
                new_bytes += item.as_str().len();
            }
            masked.push(item);
        }
        list.update(kind, masked);
        new_bytes
    }

    /// Masks the secrets that were learned only after they had been recorded under another name.
    /// Gives a request that has thereby become like another.
    pub(super) fn mask_again(&mut self, secrets: &Secrets) -> Option<Request> {
        let mask = |json: &RawJson| secrets.mask_again(json);
        if let Some(instructions) = self.server.get_mut("instructions") {
            *instructions = mask(instructions);
        }
        for (kind, list) in &mut self.lists {
            list.mask_again(*kind, mask);
        }
        self.calls.mask_again(mask)
    }

    /// Drops the replies and definitions that this recording has outdated.
    ///
    /// This happens only at the end, so that a crash loses nothing.
    pub(super) fn drop_outdated(&mut self) {
        // A test that returned early with an error must not empty the file or mark it complete.
        if !self.was_used && self.mode != Mode::Extend {
            return;
        }
        let needed = self.calls.drop_outdated(self.mode == Mode::Replace);
        for (kind, list) in &mut self.lists {
            list.remove_stale(|name| needed.contains(&(*kind, name.to_owned())));
        }
        self.mode = Mode::Extend;
    }

    /// The text of the file.
    pub(super) fn render(&self) -> String {
        let mut members = vec![
            ("version", json!(1).into()),
            ("server", self.render_server()),
            ("recordedWith", self.render_recorded_with()),
            ("ignore", json!(self.ignored).into()),
        ];
        for (key, value) in &self.other_members {
            members.push((key, value.clone()));
        }
        for (kind, list) in &self.lists {
            members.push((kind.list_key(), list.to_json()));
        }
        members.retain(|(_, value)| layout::non_empty(value).is_some());
        let is_listed = |kind, name: &str| {
            self.lists
                .get(&kind)
                .is_some_and(|list| list.contains(name))
        };
        members.push(("mocks", self.calls.to_json(is_listed)));
        layout::pretty(&layout::object(members))
    }

    /// The capabilities in a file replace those that its mocks imply, so they must cover the
    /// handwritten ones too.
    fn render_server(&self) -> RawJson {
        let mut server = self.server.clone();
        if let Some(written) = server.get_mut("capabilities") {
            let mut implied = Capabilities::new();
            for (kind, _) in &self.calls.handwritten_items {
                implied = implied.with(kind.capability(), json!({}));
            }
            let all = capabilities::merged(&implied, &written.decode().unwrap_or_default());
            *written = layout::sorted(&all.into(), &Masker::default());
        }
        layout::object(server)
    }

    fn render_recorded_with(&self) -> RawJson {
        let declared = layout::sorted(&self.client_capabilities.clone().into(), &Masker::default());
        let mut writer = ObjectWriter::new().optional("capabilities", layout::non_empty(&declared));
        if self.mode == Mode::First {
            writer = writer.raw("incomplete", &json!(true).into());
        }
        writer
            .optional("order", layout::non_empty(&self.calls.order().to_json()))
            .finish()
    }
}
