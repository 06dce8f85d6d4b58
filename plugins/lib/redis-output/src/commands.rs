//! Rows as commands, in row order. Neighbours share a command where that means the same, which
//! halves the server's work.

use std::ops::Range;

use rtunnel_sdk::formats::quote;
use rtunnel_sdk::redis::{Pipeline, Strings};
use rtunnel_sdk::{Batch, Result, Row, fault, short};

use crate::staging::Staging;
use crate::{Action, Arguments, End, Expiry, Mapping, Replacement};

pub const PIPELINE_BYTES: usize = 1 << 20;
/// A script can pass only a few thousand arguments to a command, and ElastiCache Serverless takes no
/// more than 3,999 anywhere.
const JOINED_ARGUMENTS: usize = 2000;

/// A command that more rows may join.
struct OpenCommand {
    name: &'static str,
    arguments: usize,
    /// To be set right behind it, where the host applies the two together.
    expiry: Expiry,
}

/// A pipeline being put together.
#[derive(Default)]
pub struct Commands {
    pub pipeline: Pipeline,
    /// For each command, the rows that it stands for, counted through the whole pipeline.
    pub spans: Vec<Range<usize>>,
    /// The keys that `replaces_keys` applies to.
    pub replaced: Strings,
    pub staging: Option<Staging>,
    /// Whether strings may be set many at a time.
    may_mset: bool,
    max_value_bytes: usize,
    rows: usize,
    open: Option<OpenCommand>,
    open_key: Vec<u8>,
    key: Vec<u8>,
}

impl Commands {
    pub fn new(staging: Option<Staging>, max_value_bytes: usize) -> Self {
        Self { staging, max_value_bytes, ..Self::default() }
    }

    /// Takes the first of these rows, and the second too if they make an update. Call
    /// [`close`](Self::close) before the mapping changes, and at the end.
    #[inline]
    pub fn add_next(
        &mut self,
        mapping: &impl Mapping,
        batch: &Batch,
        left: &mut Range<usize>,
    ) -> Result<()> {
        let row = batch.row(left.start);
        left.start += 1;
        if !row.is_replaced() || left.start == left.end {
            return self.add(mapping, row);
        }
        left.start += 1;
        self.add_update(mapping, row, batch.row(row.index() + 1))
    }

    #[inline(never)]
    fn add_update(&mut self, mapping: &impl Mapping, removal: Row, write: Row) -> Result<()> {
        let (first, is_pair) = (self.rows, mapping.removes(removal) && !mapping.removes(write));
        match if is_pair { mapping.replacement(removal, write) } else { Replacement::None } {
            Replacement::None => self.add(mapping, removal).and_then(|()| self.add(mapping, write)),
            Replacement::Elsewhere => {
                // A command's rows are a range, so none is shared across the exchange.
                for (row, nth) in [(write, first + 1), (removal, first)] {
                    self.close();
                    self.rows = nth;
                    self.add(mapping, row)?;
                }
                self.close();
                self.rows = first + 2;
                Ok(())
            }
            in_place => {
                self.rows += 1;
                self.add(mapping, write)?;
                if let Some(span) = self.spans.last_mut() {
                    span.start = span.start.min(first);
                }
                let keeps_old_expiry = in_place == Replacement::WholeKey
                    && mapping.settings().action.is_on_collection()
                    && mapping.expiry(write) == Expiry::Never
                    && mapping.expiry(removal) != Expiry::Never;
                if keeps_old_expiry {
                    self.close();
                    self.pipeline.command("PERSIST").arg(&self.key);
                    self.spans.push(first..self.rows);
                }
                Ok(())
            }
        }
    }

    #[inline]
    fn add(&mut self, mapping: &impl Mapping, row: Row) -> Result<()> {
        let (settings, removes) = (mapping.settings(), mapping.removes(row));
        let expiry = if removes { Expiry::Never } else { mapping.expiry(row) };
        let may_mset = self.may_mset && expiry == Expiry::Never;
        let (name, joinable) = command(settings.action, removes, may_mset)?;
        let is_mset = joinable && settings.action == Action::Set;
        self.key.clear();
        mapping.write_key(row, &mut self.key);
        let replaces = settings.replaces_keys && settings.action.is_on_collection();
        if replaces && let Some(staging) = &mut self.staging {
            staging.stage(&mut self.key);
        }

        let joins = self.open.as_ref().is_some_and(|open| {
            joinable
                && short::same(open.name.as_bytes(), name.as_bytes())
                && (is_mset || short::same(&self.open_key, &self.key))
                && open.arguments < JOINED_ARGUMENTS
                && open.expiry == expiry
        });
        if !joins {
            self.start(name, settings.action, expiry);
            if replaces {
                self.replaced.push(&self.key);
            }
        }
        if is_mset || !joins {
            self.pipeline.arg(&self.key);
        }
        if let (Action::Push(end), true) = (settings.action, removes) {
            self.pipeline.arg(if end == End::Left { "1" } else { "-1" });
        }
        if settings.action == Action::AddKeepingScore && !removes && !joins {
            self.pipeline.arg("NX");
        }
        let has_null_fields = self.add_arguments(mapping, row)?;
        if has_null_fields && settings.action == Action::SetFields {
            self.remove_null_fields(mapping, row);
        }
        let (unit, time) = match (settings.action, expiry) {
            (Action::Set, Expiry::After(seconds)) => ("EX", seconds),
            (Action::Set, Expiry::AfterMilliseconds(milliseconds)) => ("PX", milliseconds),
            _ => return Ok(()),
        };
        self.pipeline.arg(unit).arg(itoa::Buffer::new().format(time));
        Ok(())
    }

    #[inline]
    fn start(&mut self, name: &'static str, action: Action, expiry: Expiry) {
        self.close();
        let follows = match (action, expiry) {
            (_, Expiry::Never) | (Action::Publish, _) => false,
            // SET's own EXAT would shut out servers before 6.2.
            (Action::Set, _) => matches!(expiry, Expiry::At(_)),
            _ => true,
        };
        if follows || action != Action::Set {
            self.open_key.clear();
            short::append(&mut self.open_key, &self.key);
        }
        let expiry = if follows { expiry } else { Expiry::Never };
        self.open = Some(OpenCommand { name, arguments: 0, expiry });
        self.pipeline.command(name);
        self.spans.push(self.rows..self.rows);
    }

    /// Behind the write, since a hash that lost its last field first would lose its expiry with it.
    #[inline(never)]
    fn remove_null_fields(&mut self, mapping: &impl Mapping, row: Row) {
        self.close();
        self.pipeline.command("HDEL").arg(&self.key);
        mapping.write_null_fields(row, &mut Arguments::new(&mut self.pipeline));
        self.spans.push(self.rows - 1..self.rows);
    }

    /// Returns whether the row has null fields.
    #[inline]
    fn add_arguments(&mut self, mapping: &impl Mapping, row: Row) -> Result<bool> {
        let size_before = self.pipeline.byte_size();
        let mut arguments = Arguments::new(&mut self.pipeline);
        mapping.write_arguments(row, &mut arguments)?;
        let Arguments { count, has_null_fields, .. } = arguments;
        self.rows += 1;
        if let (Some(open), Some(span)) = (&mut self.open, self.spans.last_mut()) {
            // With MSET, each row brings its key too.
            open.arguments += count + usize::from(self.may_mset);
            span.end = self.rows;
        }
        let (size, limit) = (self.pipeline.byte_size() - size_before, self.max_value_bytes);
        if size > limit {
            return Err(fault!(
                "a row of {size} bytes for the key {} is more than the limit of {limit}; raise `max_value_bytes` to write it",
                quote(&self.key)
            ));
        }
        Ok(has_null_fields)
    }

    /// Ends the last command.
    #[inline]
    pub fn close(&mut self) {
        if let Some(open) = self.open.take().filter(|open| open.expiry != Expiry::Never) {
            open.expiry.add_command(&self.open_key, &mut self.pipeline);
            self.spans.extend(self.spans.last().cloned());
        }
    }

    /// Ends the pipeline. Its keys must then be cleared, as far as they are `replaced`.
    pub fn finish(&mut self) {
        self.close();
        if let Some(staging) = &mut self.staging {
            let added = staging.list(&mut self.pipeline, &mut self.replaced);
            self.spans.extend(std::iter::repeat_n(self.rows..self.rows, added));
        }
    }

    /// Starts another pipeline in the same buffers.
    pub fn restart(&mut self, may_mset: bool) {
        self.pipeline.clear();
        self.spans.clear();
        self.replaced.clear();
        (self.may_mset, self.rows, self.open) = (may_mset, 0, None);
    }
}

/// The command's name, and whether it takes several rows.
#[inline]
fn command(action: Action, removes: bool, may_mset: bool) -> Result<(&'static str, bool)> {
    Ok(match (action, removes) {
        (Action::Set, false) if may_mset => ("MSET", true),
        (Action::Set, false) => ("SET", false),
        (Action::Set, true) => ("DEL", false),
        (Action::Push(End::Left), false) => ("LPUSH", true),
        (Action::Push(End::Right), false) => ("RPUSH", true),
        (Action::Push(_), true) => ("LREM", false),
        (Action::Add, false) => ("SADD", true),
        (Action::Add, true) => ("SREM", true),
        (Action::AddScored | Action::AddKeepingScore, false) => ("ZADD", true),
        (Action::AddScored | Action::AddKeepingScore, true) => ("ZREM", true),
        (Action::SetFields, false) => ("HSET", true),
        (Action::SetFields, true) => ("HDEL", true),
        (Action::AddEntry, false) => ("XADD", false),
        (Action::AddEntry, true) => ("XDEL", true),
        (Action::Publish, false) => ("PUBLISH", false),
        (Action::Publish, true) => return Err(fault!("a published message cannot be removed")),
    })
}

#[cfg(test)]
mod tests {
    use rtunnel_sdk::testing::Input;

    use super::*;
    use crate::Settings;

    /// Rows are a key and a value, and those whose value starts with `-` are removals.
    impl Mapping for Settings {
        fn settings(&self) -> Settings {
            *self
        }

        fn removes(&self, row: Row) -> bool {
            row.value(1).as_str().unwrap().starts_with('-')
        }

        fn write_key(&self, row: Row, out: &mut Vec<u8>) {
            out.extend(row.value(0).as_str().unwrap().bytes());
        }

        fn write_arguments(&self, row: Row, arguments: &mut Arguments) -> Result<()> {
            if self.action != Action::Set || !self.removes(row) {
                arguments.push(row.value(1).as_str().unwrap().trim_start_matches('-'));
            }
            Ok(())
        }
    }

    /// `rows` is like `a=1 b=2`, and `expected` like `SET a 1, SET b 2`.
    #[track_caller]
    fn check(action: Action, expiry: Expiry, may_mset: bool, rows: &str, expected: &str) {
        let rows = rows.split(' ').map(|row| format!("[\"{}\"]", row.replace('=', "\",\"")));
        let rows: Vec<String> = rows.collect();
        let rows: Vec<&str> = rows.iter().map(String::as_str).collect();
        let batch = Input::new("key = string, value = string", &rows).unwrap().batch;
        let (mapping, mut commands) =
            (Settings { expiry, ..Settings::new(action) }, Commands::new(None, 100));
        commands.restart(may_mset);
        batch.rows().for_each(|row| commands.add(&mapping, row).unwrap());
        commands.close();

        let mut pipeline = Pipeline::default();
        for (name, rest) in expected.split(", ").filter_map(|command| command.split_once(' ')) {
            rest.split(' ').fold(pipeline.command(name), Pipeline::arg);
        }
        assert!(commands.pipeline.to_bytes() == pipeline.to_bytes(), "not {expected}");
        assert_eq!(commands.spans.len(), pipeline.len());
        assert_eq!(commands.spans.last().unwrap().end, rows.len());
    }

    #[test]
    fn strings_share_a_command_only_where_mset_does_the_same() {
        let (rows, merging) = ("a=1 b=2 a=-1", true);
        check(Action::Set, Expiry::Never, merging, rows, "MSET a 1 b 2, DEL a");
        check(Action::Set, Expiry::Never, false, rows, "SET a 1, SET b 2, DEL a");
        check(Action::Set, Expiry::After(9), merging, rows, "SET a 1 EX 9, SET b 2 EX 9, DEL a");
        let expected = "SET a 1, EXPIREAT a 9, SET b 2, EXPIREAT b 9, DEL a";
        check(Action::Set, Expiry::At(9), merging, rows, expected);
    }

    #[test]
    fn a_collections_expiry_is_right_behind_its_write() {
        let (rows, push) = ("a=1 a=2 b=3 b=-3 b=-3", Action::Push(End::Right));
        let expected = "RPUSH a 1 2, EXPIRE a 9, RPUSH b 3, EXPIRE b 9, LREM b -1 3, LREM b -1 3";
        check(push, Expiry::After(9), false, rows, expected);
    }

    #[test]
    fn members_without_scores_are_only_added() {
        let (rows, expected) = ("a=1 a=2 a=-2 b=3", "ZADD a NX 1 2, ZREM a 2, ZADD b NX 3");
        check(Action::AddKeepingScore, Expiry::Never, false, rows, expected);
    }

    #[test]
    fn messages_are_never_merged() {
        let expected = "PUBLISH a 1, PUBLISH a 2";
        check(Action::Publish, Expiry::Never, false, "a=1 a=2", expected);
    }

    #[test]
    fn commands_stay_short() {
        let rows = vec!["a=1"; JOINED_ARGUMENTS + 1].join(" ");
        let expected = format!("SADD a{}, SADD a 1", " 1".repeat(JOINED_ARGUMENTS));
        check(Action::Add, Expiry::Never, false, &rows, &expected);
    }
}
