//! `content_field` picks the part of a response that holds the rows, and `json_field` zips a list
//! for each column into rows.

use rtunnel_json_path::{Document, Matches, Node, Path, Value};
use rtunnel_sdk::formats::{json, quote};
use rtunnel_sdk::{Fault, Result, Table, fault};

use super::{Page, syntax};
use crate::source::options::{ALLOW_GAPS, Options};

pub struct Paths {
    content: Option<Path>,
    /// A column's name and path. These start from the content, if that has a path too.
    columns: Vec<(String, Path)>,
    allow_gaps: bool,
}

impl Paths {
    /// None if the job has no paths.
    pub fn new(
        options: &Options,
        table: &Table,
        warnings: &mut Vec<Fault>,
    ) -> Result<Option<Self>> {
        let written = match (&options.content_field, &options.json_field) {
            (Some(_), _) => "content_field",
            (None, Some(columns)) if !columns.is_empty() => "json_field",
            (None, _) => return Ok(None),
        };
        if options.schema.is_none() {
            return Err(fault!("`{written}` needs a `schema` and `format = json`").at(written));
        }
        let content = options.content_field.as_deref().map(Path::new).transpose();
        let content = content.map_err(|fault| fault.at("content_field"))?;
        let mut columns = Vec::new();
        for (name, path) in options.json_field.iter().flatten() {
            let locate = |fault: Fault| fault.at(name).at("json_field");
            if table.fields.iter().all(|field| field.name != *name) {
                warnings.push(locate(fault!("`schema` has no column {}", quote(name))));
            }
            columns.push((name.clone(), Path::new(path.as_str().unwrap_or("")).map_err(locate)?));
        }
        for field in table.fields.iter().filter(|_| !columns.is_empty()) {
            if columns.iter().all(|column| column.0 != field.name) {
                let warning = fault!("column `{}` has no path, so it is null", field.name);
                warnings.push(warning.at("json_field"));
            }
        }
        Ok(Some(Self { content, columns, allow_gaps: options.allow_gaps }))
    }

    /// A failure adds nothing.
    pub fn cut(&self, text: &str, page: &mut Page) -> Result<()> {
        let mut document = Document::default();
        let root = syntax::parse(text, &mut document)?;
        let Some(path) = &self.content else { return self.zip(root, page) };
        if self.columns.is_empty() {
            let matches = path.select_each(root)?;
            return matches.map_or_else(|| self.absent(path), |found| add(path, &found, page));
        }
        match path.select(root)?.map(|content| content.to_string()).as_deref() {
            None => self.absent(path),
            Some("null") => Ok(()),
            Some(content) => self.zip(document.parse(content)?, page),
        }
    }

    /// An API that reports an error with the status 200 must not pass for one with no more rows.
    fn absent(&self, path: &Path) -> Result<()> {
        if self.allow_gaps {
            return Ok(());
        }
        Err(fault!(
            "there is nothing at {}; correct the path, or if that means no rows, set \
             `{ALLOW_GAPS} = true`",
            quote(path.as_str())
        ))
    }

    fn zip(&self, root: Node, page: &mut Page) -> Result<()> {
        let mut lists = Vec::new();
        for (_, path) in &self.columns {
            let absent = || self.absent(path).map(|()| Matches::new());
            lists.push(path.select_each(root)?.map_or_else(absent, Ok)?);
        }
        let rows = self.count_rows(&lists, page)?;
        for row in 0..rows {
            let mut defect = None;
            for (position, ((name, path), list)) in self.columns.iter().zip(&lists).enumerate() {
                page.data.push(if position == 0 { b'{' } else { b',' });
                json::write_string(name, &mut page.data);
                page.data.push(b':');
                let cell = list.get(row).and_then(Option::as_ref);
                cell.unwrap_or(&Value::Null).write(&mut page.data);
                if cell.is_none() && !self.allow_gaps {
                    let path = quote(path.as_str());
                    defect =
                        Some(format!("it has no {path}; for a null, set `{ALLOW_GAPS} = true`"));
                }
            }
            page.data.push(b'}');
            page.close_item(row + 1, defect);
        }
        Ok(())
    }

    fn count_rows(&self, lists: &[Matches], page: &mut Page) -> Result<usize> {
        let lengths = self.columns.iter().map(|column| &column.0).zip(lists.iter().map(Vec::len));
        let Some((longest, rows)) = lengths.clone().max_by_key(|column| column.1) else {
            return Ok(0);
        };
        for (name, length) in lengths.filter(|column| column.1 < rows) {
            if !self.allow_gaps {
                return Err(fault!(
                    "`json_field` finds {rows} values for `{longest}` but {length} for `{name}`; \
                     correct the paths, or for nulls set `{ALLOW_GAPS} = true`"
                ));
            }
            if length > 0 {
                page.warning = Some(
                    "the lists of `json_field` differ in length and end in nulls, so values may \
                     be in the wrong rows; paths like `$.items[*].name` keep them in line",
                );
            }
        }
        Ok(rows)
    }
}

/// Adds what `content_field` found.
fn add(path: &Path, matches: &Matches, page: &mut Page) -> Result<()> {
    match (path.is_definite(), &matches[..]) {
        (true, [Some(Value::Null)]) => {}
        (true, [Some(Value::Array(elements))]) => {
            for (index, element) in elements.iter().enumerate() {
                element.write(&mut page.data);
                page.close_item(index + 1, None);
            }
        }
        (true, [Some(object @ Value::Object(_))]) => {
            object.write(&mut page.data);
            page.close_item(0, None);
        }
        (true, _) => {
            return Err(fault!("{} is neither an object nor an array", quote(path.as_str())));
        }
        (false, _) => {
            for (index, found) in matches.iter().enumerate() {
                found.as_ref().unwrap_or(&Value::Null).write(&mut page.data);
                let defect = found.is_none().then(|| format!("it has no {}", quote(path.as_str())));
                page.close_item(index + 1, defect);
            }
        }
    }
    Ok(())
}
