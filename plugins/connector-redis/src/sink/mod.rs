mod layout;
mod options;
mod side_column;
mod template;

use std::rc::Rc;

use layout::Layout;
use options::Options;
use rtunnel_redis_output::{Journal, Mapping, Refusals, Writer, apply_commits};
use rtunnel_sdk::redis::Connection;
use rtunnel_sdk::report::{self, Tally};
use rtunnel_sdk::{
    Batch, Capability, Context, Plan, Plugin, PluginSpec, Prepared, Result, RowKind, Sink, fault,
};

pub struct RedisSink {
    layouts: Vec<Rc<Layout>>,
    /// For each table, whether a row has been written to its one place.
    has_written: Vec<bool>,
    tally: Tally,
    exactly_once: bool,
    output: Output,
    /// The committer's, from its first commit on.
    connection: Option<Connection>,
}

enum Output {
    Unopened,
    Direct(Writer<Layout>),
    Journal(Journal),
}

impl Plugin for RedisSink {
    fn describe() -> PluginSpec {
        let help = "Writes rows as strings, hashes, members of lists and sets or entries of streams, or publishes them.";
        PluginSpec::new("Redis", help).uses(Capability::Redis).options(Options::specs())
    }

    fn new(context: &Context) -> Result<Self> {
        let mut layouts = Vec::new();
        for (position, table) in context.inputs.iter().enumerate() {
            let layout = Layout::new(context.table_options(position)?, &table.fields)?;
            if !table.open {
                layout.check_columns(table)?;
            }
            layouts.push(Rc::new(layout));
        }
        if layouts.iter().any(|layout| layout.settings().expiry.is_past()) {
            let message = "`expire_at` is in the past, so each key is removed as soon as it is written, with whatever it held before";
            report::warn(fault!("{message}").at("expire_at"))?;
        }
        Ok(Self {
            has_written: vec![false; layouts.len()],
            tally: Tally::default(),
            exactly_once: layouts.iter().any(|layout| layout.options.is_exactly_once),
            output: Output::Unopened,
            connection: None,
            layouts,
        })
    }
}

impl RedisSink {
    fn layout_for(&mut self, batch: &Batch) -> Result<Rc<Layout>> {
        let layout = &mut self.layouts[batch.table];
        if layout.fields != *batch.fields() {
            *layout = Rc::new(Layout::new(layout.options.clone(), batch.fields())?);
        }
        Ok(layout.clone())
    }

    /// Before anything of the batch is sent, so that `--strict` stops it.
    fn note_losses(&mut self, batch: &Batch, layout: &Layout) -> Result<()> {
        let (overwrites, has_written) =
            (layout.overwrites_itself(), &mut self.has_written[batch.table]);
        for row in batch.rows() {
            layout.note_losses(row, &mut self.tally);
            if overwrites
                && std::mem::replace(has_written, !row.kind().is_removal())
                && row.kind() == RowKind::Insert
            {
                let message = "rows overwrite each other, since `key` is constant; name a column in it, with support_custom_key = true, or use a list or set";
                self.tally.note(message, &layout.key_of(row));
            }
        }
        self.tally.flush()
    }
}

impl Sink for RedisSink {
    fn plan(&self) -> Result<Plan> {
        let mut plan = Plan::default();
        plan.appends = self.layouts.iter().any(|layout| layout.settings().action.appends());
        plan.exactly_once = self.exactly_once;
        plan.clears_keys = self.layouts.iter().any(|layout| layout.settings().replaces_keys);
        Ok(plan)
    }

    fn open(&mut self, _states: Vec<Vec<u8>>) -> Result<()> {
        let advice = "check `data_type`, or set replace_keys = true";
        self.output = match self.exactly_once {
            true => Output::Journal(Journal::open()?),
            false => Output::Direct(Writer::open(Refusals::BadRow(advice))?),
        };
        Ok(())
    }

    fn write(&mut self, batch: Batch) -> Result<()> {
        let layout = self.layout_for(&batch)?;
        self.note_losses(&batch, &layout)?;
        match &mut self.output {
            Output::Direct(writer) => writer.write(batch, layout),
            Output::Journal(journal) => journal.write(&batch, &*layout),
            Output::Unopened => Err(fault!("the writer was not opened")),
        }
    }

    fn flush(&mut self) -> Result<()> {
        if let Output::Direct(writer) = &mut self.output { writer.flush() } else { Ok(()) }
    }

    fn prepare_commit(&mut self, _checkpoint: u64, _last: bool) -> Result<Prepared> {
        match &mut self.output {
            Output::Journal(journal) => {
                Ok(Prepared { commit: journal.prepare_commit()?, state: None })
            }
            _ => self.flush().map(|()| Prepared::default()),
        }
    }

    fn commit(&mut self, _checkpoint: u64, commits: Vec<Vec<u8>>, _last: bool) -> Result<()> {
        if commits.is_empty() {
            return Ok(());
        }
        let connection = self.connection.take().map_or_else(Connection::open, Ok)?;
        apply_commits(self.connection.insert(connection), &commits)
    }

    fn abort(&mut self, _commits: Vec<Vec<u8>>) -> Result<()> {
        if let Output::Direct(writer) = &mut self.output { writer.abort() } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use rtunnel_sdk::testing::{self, Input};

    use super::*;

    /// A sink that gets as far as connecting cannot run natively.
    #[test]
    fn options_that_cannot_be_obeyed_are_refused_by_name() {
        let input = Input::new("n = int, day = date", &[]).unwrap();
        for (data_type, options, blamed, said) in [
            ("set", r#""push_side": "left""#, "push_side", "only to data_type = list"),
            ("list", r#""score_field": "n""#, "score_field", "only to data_type = zset"),
            ("zset", r#""score_field": "m""#, "score_field", "`m`"),
            ("zset", r#""score_field": "day""#, "score_field", "of type date"),
            ("list", r#""id_field": "n""#, "id_field", "only to data_type = stream"),
            ("list", r#""ttl_field": "day""#, "ttl_field", "of type date"),
            ("list", r#""ttl_field": "n", "expire": 5"#, "ttl_field", "excludes"),
            ("list", r#""ttl_unit": "seconds""#, "ttl_unit", "needs `ttl_field`"),
            ("channel", r#""expire": 5"#, "expire", "stores nothing"),
            ("channel", r#""expire_at": 5"#, "expire_at", "stores nothing"),
            ("channel", r#""replace_keys": true"#, "replace_keys", "stores nothing"),
            ("list", r#""expire": 5, "expire_at": 5"#, "expire_at", "mutually exclusive"),
            ("list", r#""expire_at": 1900000000000"#, "expire_at", "milliseconds"),
            ("list", r#""expire": 9000000000000000000"#, "expire", "cannot keep"),
        ] {
            let options = format!(r#"{{"key": "k", "data_type": "{data_type}", {options}}}"#);
            let fault =
                testing::sink::<RedisSink>(&options, std::slice::from_ref(&input)).unwrap_err();
            assert_eq!(fault.option_path, [blamed]);
            assert!(fault.message.contains(said), "{fault}");
        }
    }
}
