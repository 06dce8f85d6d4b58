//! What a database lacks for logging a block's tables, gathered so that it is told all at once.

use indexmap::IndexMap;
use rtunnel_job::diagnostics::{eprint_line, printable, shortened};

use crate::capability::sql::Trouble;

/// What a message has room for beside the list.
const FRAME_BYTES: usize = 300;

/// Each cause, with the statements that mend it.
#[derive(Default)]
pub struct Unmet(IndexMap<String, Vec<String>>);

impl Unmet {
    /// For a cause that no statement mends, and that says what to do.
    pub fn add(&mut self, cause: impl Into<String>) {
        self.0.entry(cause.into()).or_default();
    }

    /// The statements for one cause are listed together.
    pub fn mend(&mut self, cause: impl Into<String>, statement: impl Into<String>) {
        self.0.entry(cause.into()).or_default().push(statement.into());
    }

    pub fn into_result(self) -> Result<(), Trouble> {
        if self.0.is_empty() {
            return Ok(());
        }
        let mut list = String::new();
        for (cause, statements) in &self.0 {
            list += &format!("\n- {cause}{}", if statements.is_empty() { "" } else { ":" });
            list.extend(statements.iter().map(|statement| format!("\n    {statement};")));
        }
        let heading = "the changes cannot be followed until this is mended";
        let framed = format!("{list}{:FRAME_BYTES$}", "");
        if shortened(&framed).len() == framed.len() {
            return Err(Trouble::Unusable(format!("{heading}:{list}")));
        }
        eprint_line(&printable(list.trim_start()));
        Err(Trouble::Unusable(format!("{heading}; see the list above")))
    }
}
