//! Cuts a response into items, each of which becomes a row or a bad row.
//!
//! [`syntax`] checks that it is JSON, and [`paths`] applies `content_field` and `json_field`.

mod paths;
mod syntax;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use paths::Paths;
use rtunnel_sdk::{Fault, Result, Table, fault};
pub use syntax::parse;

use super::options::Options;

#[derive(Default)]
pub struct Page {
    /// The items' texts, one after the other.
    data: Vec<u8>,
    pub items: Vec<Item>,
    /// What was doubtful about it.
    pub warning: Option<&'static str>,
    /// The line that is being cut.
    line: usize,
}

pub struct Item {
    range: Range<usize>,
    /// From 1; 0 unless each line is a response.
    pub line: usize,
    /// From 1; 0 unless the item is one of a list.
    pub position: usize,
    /// Why it cannot be a row.
    pub defect: Option<String>,
}

impl Page {
    pub fn data(&self, item: &Item) -> &[u8] {
        &self.data[item.range.clone()]
    }

    /// Covers the items alone, since what surrounds them often has a time or a request's number.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.data.hash(&mut hasher);
        hasher.finish()
    }

    /// Makes an item of the data that was added since the last one.
    fn close_item(&mut self, position: usize, defect: Option<String>) {
        let start = self.items.last().map_or(0, |item| item.range.end);
        self.items.push(Item { range: start..self.data.len(), line: self.line, position, defect });
    }

    fn add_item(&mut self, text: &str, position: usize, defect: Option<String>) {
        self.data.extend_from_slice(text.as_bytes());
        self.close_item(position, defect);
    }
}

/// Where in a response the rows are.
pub struct Layout {
    by_line: bool,
    shape: Shape,
}

enum Shape {
    Text,
    Json,
    Paths(Paths),
}

impl Layout {
    pub fn new(options: &Options, table: &Table, warnings: &mut Vec<Fault>) -> Result<Self> {
        let shape = match (options.schema.is_some(), Paths::new(options, table, warnings)?) {
            (false, _) => Shape::Text,
            (true, None) => Shape::Json,
            (true, Some(paths)) => Shape::Paths(paths),
        };
        Ok(Self { by_line: options.enable_multi_lines, shape })
    }

    /// Whether an item is a JSON row, rather than the text of `content`.
    pub fn is_json(&self) -> bool {
        !matches!(self.shape, Shape::Text)
    }

    /// The part of a response that may hold the cursor.
    pub fn last_part<'a>(&self, response: &'a str) -> &'a str {
        let response = response.trim_ascii();
        if self.by_line { response.lines().next_back().unwrap_or_default() } else { response }
    }

    /// A response that cannot be cut is a fault and no bad row: nobody knows how many it held.
    pub fn cut(&self, response: &str) -> Result<Page> {
        let mut page = Page::default();
        if !self.by_line {
            return self.cut_part(response, &mut page).map(|()| page);
        }
        for line in response.lines() {
            page.line += 1;
            if let Err(fault) = self.cut_part(line, &mut page) {
                page.add_item(line, 0, Some(fault.message));
            }
        }
        Ok(page)
    }

    /// A failure adds nothing.
    fn cut_part(&self, text: &str, page: &mut Page) -> Result<()> {
        match (&self.shape, text.trim_ascii()) {
            (Shape::Text, _) if text.is_empty() => {}
            (Shape::Text, _) => page.add_item(text, 0, None),
            (_, "" | "null") => {}
            (Shape::Paths(paths), json) => paths.cut(json, page)?,
            (Shape::Json, json) if json.starts_with('[') => {
                for (index, range) in syntax::elements(json)?.into_iter().enumerate() {
                    page.add_item(&json[range], index + 1, None);
                }
            }
            (Shape::Json, json) => {
                syntax::check(json)?;
                if !json.starts_with('{') {
                    return Err(fault!("the JSON is neither an object nor an array"));
                }
                page.add_item(json, 0, None);
            }
        }
        Ok(())
    }
}
