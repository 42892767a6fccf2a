//! The `rows` of a test: a list, or a file.

use std::{collections::BTreeSet, path::PathBuf, sync::Arc};

use mcp_testkit_core::{
    json::{FileError, Node, is_yaml_name, read_text},
    text,
};

use super::{csv_file, reader::Reader};
use crate::scenario::{
    plan::{Row, Rows},
    values::scope::Variable,
};

impl Reader<'_> {
    /// Reads the rows, whose columns are known from then on. `used` has the names of the test's
    /// placeholders, and a file that is read is added to `files`.
    pub(super) fn rows(
        &mut self,
        node: &Node,
        used: &BTreeSet<String>,
        files: &mut Vec<PathBuf>,
    ) -> Result<Rows, FileError> {
        let (file, rows) = match node.as_str() {
            None => (node.file().to_owned(), self.listed_rows(node)?),
            Some(written) => {
                let path = self.source.folder().join(written);
                let text = read_text(&path).map_err(|error| node.error(error))?;
                let file = path.display().to_string();
                files.push(path);
                let rows = if is_yaml_name(&file) || file.to_lowercase().ends_with(".json") {
                    self.listed_rows(&Node::parse(&file, &text)?)?
                } else {
                    let is_needed = |name: &&String| {
                        self.names.admit(name, node).is_err()
                            && !self.names.captured_anywhere.contains(*name)
                    };
                    let needed = used.iter().filter(is_needed).cloned().collect();
                    csv_file::parse(&file, &text, used, &needed)?
                };
                (file, rows)
            }
        };
        let Some(first) = rows.first() else {
            return Err(node.error("has no rows, so the test would not run"));
        };
        let columns = first.cells.iter().map(|(name, _)| name.to_string());
        self.names.later.extend(columns);
        Ok(Rows { file, rows })
    }

    /// Each row must have the keys of the first, apart from those that a variable stands in for.
    fn listed_rows(&self, node: &Node) -> Result<Vec<Row>, FileError> {
        let Some(items) = node.items() else {
            return Err(node.error("expected a list of objects, or the name of a CSV file"));
        };
        let mut rows: Vec<Row> = Vec::new();
        for item in items {
            let cell =
                |(name, value): (&str, &Node)| (Arc::from(name), Variable::typed(value.to_raw()));
            let cells = Vec::from_iter(item.members()?.map(cell));
            let columns = rows.first().map_or(&cells, |first| &first.cells);
            let columns = Vec::from_iter(columns.iter().map(|(name, _)| &**name));
            let has_default = |name: &str| self.names.variables.contains(name);
            for (name, value) in item.members()? {
                if !columns.contains(&name) && !has_default(name) {
                    let choices = text::choices(name, "its keys", columns);
                    return Err(
                        value.error(format_args!("the first row has no such key; {choices}"))
                    );
                }
            }
            for name in columns.into_iter().filter(|name| !has_default(name)) {
                item.require(name)?;
            }
            rows.push(Row {
                line: item.line(),
                cells,
            });
        }
        Ok(rows)
    }
}
