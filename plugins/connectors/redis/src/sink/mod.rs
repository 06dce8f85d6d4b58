mod base64_fields;
mod claims;
mod column_names;
mod commit;
mod key_count;
mod key_pattern;
mod layout;
mod options;
mod side_column;
mod stale;
mod template;
mod text_row;
mod unique_target;

use std::rc::Rc;

use claims::Claims;
use commit::Commit;
use key_count::KeyCount;
use key_pattern::KeyPattern;
use layout::Layout;
use options::Options;
use rtunnel_redis_output::staging::{self, Staging};
use rtunnel_redis_output::{Mapping, Output, Refusals};
use rtunnel_sdk::redis::Connection;
use rtunnel_sdk::{
    Batch, Capability, Context, Mode, Plan, Plugin, PluginSpec, Prepared, Result, Sink, Tolerance,
    fault, report,
};
use stale::StaleKeys;

pub struct RedisSink {
    layouts: Vec<Rc<Layout>>,
    /// None in a streaming job, where a constant key is meant to hold the latest row.
    claims: Option<Claims>,
    context: Context,
    output: Output<Layout>,
    stale: Option<StaleKeys>,
    sweep: Sweep,
    key_count: Option<KeyCount>,
}

/// How far a streaming job's writer is with `delete_missing`.
#[derive(Clone, Copy, PartialEq)]
enum Sweep {
    Pending,
    /// The committer is yet to be told, so that it discards the list.
    Done,
    Committed,
}

const USUAL_MAX_DELETE: u64 = 50;

/// None without `delete_missing`.
fn stale_keys(layouts: &[Rc<Layout>], context: &Context) -> Result<Option<StaleKeys>> {
    let Some(first) = layouts.first().filter(|first| first.options.delete_missing) else {
        return Ok(None);
    };
    let (mut patterns, option) =
        (Vec::new(), report::remedy("`delete_missing`", "--delete-missing"));
    for (layout, table) in layouts.iter().zip(&context.inputs) {
        let options = &layout.options;
        let pattern = KeyPattern::new(
            &layout.key,
            options.data_type.name(),
            options.delete_nested == Some(true),
        );
        let has_snapshot = table.capture.as_ref().is_some_and(|capture| capture.snapshot);
        let lacking = match () {
            _ if context.job.mode != Mode::Batch && !has_snapshot => {
                "a batch job, at whose end it acts, or a CDC source with startup.mode = initial, behind whose snapshot it acts"
            }
            _ if table.open => "an input with fixed columns",
            _ if !pattern.is_selective() => {
                "a key with both a fixed word and a column, such as `user:{id}`, to tell its keys from all others"
            }
            _ => {
                patterns.extend((!patterns.contains(&pattern)).then_some(pattern));
                continue;
            }
        };
        return Err(fault!("{option} needs {lacking}").at("delete_missing"));
    }
    Ok(Some(StaleKeys::new(patterns, first.options.max_delete.unwrap_or(USUAL_MAX_DELETE))))
}

impl Plugin for RedisSink {
    fn describe() -> PluginSpec {
        let help = "Writes rows as strings, hashes, members of lists and sets or entries of streams, or publishes them.";
        PluginSpec::new("Redis", help)
            .example(r#"Redis { url = "redis://localhost", key = "user:${id}", data_type = hash }"#)
            .uses(Capability::Redis)
            .options(Options::specs())
    }

    fn new(context: &Context) -> Result<Self> {
        let mut layouts = Vec::new();
        for (position, table) in context.inputs.iter().enumerate() {
            let mut options: Options = context.table_options(position)?;
            if context.job.command_line {
                options.respell_columns(table);
            }
            options.warn_of_unused()?;
            let decoded = base64_fields::decoded_table(table, &options.base64_fields)?;
            let mut layout = Layout::new(options, &decoded)?;
            layout.encoded = (layout.fields != table.fields).then(|| table.fields.clone());
            if context.job.command_line
                && layout.fills_key()
                && layout.key.columns().next().is_none()
            {
                let names: Vec<&str> =
                    table.fields.iter().map(|field| field.name.as_str()).collect();
                let example = names.first().unwrap_or(&"id");
                return Err(fault!(
                    "--key names no column, so each row would overwrite the one before; put one in braces, as in \
                     'user:{{{example}}}'. The columns are {}",
                    names.join(", ")
                ));
            }
            layouts.push(Rc::new(layout));
        }
        let exactly_once =
            layouts.iter().any(|layout| layout.options.is_exactly_once == Some(true));
        let refusals = Refusals::BadRow(report::remedy(
            "check `data_type`, or set replace_keys = true",
            "check --type, or give --replace",
        ));
        Ok(Self {
            claims: (context.job.mode == Mode::Batch).then(Claims::default),
            context: context.clone(),
            output: Output::new(context, exactly_once, refusals),
            stale: stale_keys(&layouts, context)?,
            sweep: Sweep::Pending,
            key_count: None,
            layouts,
        })
    }
}

impl RedisSink {
    fn layout_for(&mut self, batch: &Batch) -> Result<Rc<Layout>> {
        let layout = &mut self.layouts[batch.table];
        if layout.fields != *batch.fields() {
            *layout =
                Rc::new(layout.for_columns(&self.context.inputs[batch.table], batch.fields())?);
        }
        Ok(layout.clone())
    }

    fn replaces_keys(&self) -> bool {
        self.layouts.iter().any(|layout| layout.settings().replaces_keys)
    }

    fn is_batch(&self) -> bool {
        self.context.job.mode == Mode::Batch
    }

    fn forecasts(&self) -> bool {
        self.stale.is_some() && self.is_batch()
            || self.layouts.iter().any(|layout| layout.options.count_keys)
    }

    /// None in a dry run, which only counts them, and once they are swept.
    fn stale_keys(&mut self) -> Option<&mut StaleKeys> {
        self.stale.as_mut().filter(|_| !self.context.job.dry_run && self.sweep == Sweep::Pending)
    }

    fn sweep_after_snapshot(&mut self) -> Result<()> {
        if self.is_batch() || self.stale_keys().is_none() || !report::has_snapshot_ended() {
            return Ok(());
        }
        let (connection, may_be_continued) = (self.output.connection()?, self.context.job.recovery);
        if let Some(stale) = self.stale_keys() {
            stale.sweep(&connection)?;
            if !may_be_continued {
                stale.discard(&connection)?;
            }
        }
        self.sweep = Sweep::Done;
        Ok(())
    }

    fn finish_keys(&mut self) -> Result<()> {
        let connection = self.output.connection()?;
        self.stale_keys().map_or(Ok(()), |stale| stale.check_listed(&connection))?;
        let Some(count) = self.key_count.take() else { return Ok(()) };
        let fills_key = self.layouts.iter().all(|layout| layout.fills_key());
        count.report(fills_key)?;
        if self.context.job.dry_run {
            count.forecast(&connection, self.stale.as_ref(), fills_key || self.replaces_keys())?;
        }
        Ok(())
    }

    fn own_indexes(&self) -> Vec<Vec<u8>> {
        self.output.staging().into_iter().flat_map(Staging::indexes).map(Vec::from).collect()
    }
}

impl Sink for RedisSink {
    fn plan(&self) -> Result<Plan> {
        if self.layouts.iter().any(|layout| layout.settings().expiry.is_past()) {
            let message = "`expire_at` is in the past, so each key would be deleted as soon as it is written; \
                           give a later Unix time, or the seconds to live in `expire`";
            return Err(fault!("{message}").at("expire_at"));
        }
        let mut plan = Plan::default();
        plan.appends = self.layouts.iter().any(|layout| layout.settings().action.appends());
        let is_written =
            |choice| self.layouts.iter().any(|layout| layout.options.is_exactly_once == choice);
        plan.exactly_once = is_written(Some(true));
        plan.prefers_exactly_once = plan.appends && is_written(None);
        plan.clears_keys = self.replaces_keys();
        plan.forecasts = self.forecasts();
        if plan.forecasts && self.context.job.mode != Mode::Batch {
            return Err(
                fault!("`count_keys` needs a batch job, at whose end it counts").at("count_keys")
            );
        }
        Ok(plan)
    }

    fn begin(&mut self, resumed: bool) -> Result<()> {
        let may_be_continued = self.context.job.recovery;
        self.stale_keys()
            .filter(|_| !resumed)
            .map_or(Ok(()), |stale| stale.list(&Connection::open()?, may_be_continued))
    }

    fn open(&mut self, states: Vec<Vec<u8>>) -> Result<()> {
        let states: Vec<Commit> = states.into_iter().map(Commit::restore).collect::<Result<_>>()?;
        if let Some(claims) = &mut self.claims {
            states.iter().try_for_each(|state| claims.merge(&state.claims))?;
        }
        if states.iter().any(|state| state.has_swept) {
            self.sweep = Sweep::Committed;
        }
        let counts_keys = self.layouts.iter().any(|layout| layout.options.count_keys);
        self.key_count = (counts_keys || self.context.job.dry_run && self.forecasts())
            .then(KeyCount::begin)
            .transpose()?;
        let (connection, job) = (self.output.connection()?, &self.context.job);
        // A streaming job has no end to wait for, and one that has begun in place must go on there.
        let is_staged = self.replaces_keys()
            && job.mode == Mode::Batch
            && !job.dry_run
            && !connection.facts().has_cleared_live_keys;
        let staging =
            || Staging::open(connection, self.context.subtask, Commit::all_indexes(&states));
        self.output.open(is_staged.then(staging).transpose()?)
    }

    fn write(&mut self, mut batch: Batch) -> Result<()> {
        if let Layout { fields, encoded: Some(_), .. } = &*self.layouts[batch.table] {
            batch = base64_fields::decode(&batch, fields)?;
        }
        let layout = self.layout_for(&batch)?;
        if (self.stale_keys().is_some() || self.key_count.is_some()) && !batch.is_empty() {
            let keys = layout.keys(&batch);
            self.stale_keys().map_or(Ok(()), |stale| stale.spare(&keys))?;
            self.key_count.as_mut().map_or(Ok(()), |count| count.add(&keys))?;
        }
        if let Some(claims) = &mut self.claims {
            layout.claim_constant_places(&batch, claims)?;
        }
        if layout.writes_constants {
            report::tolerated(Tolerance::Constants, batch.len() as u64);
        }
        self.output.write(batch, layout.clone())?;
        layout.tally.borrow_mut().flush()
    }

    fn flush(&mut self) -> Result<()> {
        self.output.flush()?;
        self.sweep_after_snapshot()
    }

    fn prepare_commit(&mut self, _checkpoint: u64, last: bool) -> Result<Prepared> {
        let journal = self.output.prepare_commit()?.unwrap_or_default();
        self.stale_keys().map_or(Ok(()), |stale| stale.await_all_but(0))?;
        if last && self.is_batch() {
            self.finish_keys()?;
        }
        let claims = self.claims.as_ref().map(Claims::save).unwrap_or_default();
        let has_swept = self.sweep != Sweep::Pending;
        let state = Commit { journal: Vec::new(), claims, has_swept, indexes: self.own_indexes() };
        let mut commit = Commit { journal, has_swept: self.sweep == Sweep::Done, ..state.clone() };
        if has_swept {
            self.sweep = Sweep::Committed;
        }
        if !last || self.context.parallelism == 1 {
            commit.claims.clear();
        }
        Ok(Prepared { commit: commit.save(), state: state.save() })
    }

    fn commit(&mut self, _checkpoint: u64, commits: Vec<Vec<u8>>, last: bool) -> Result<()> {
        let commits: Vec<Commit> =
            commits.into_iter().map(Commit::restore).collect::<Result<_>>()?;
        let (mut all_claims, indexes) = (Claims::default(), Commit::all_indexes(&commits));
        commits.iter().try_for_each(|commit| all_claims.merge(&commit.claims))?;
        let has_swept = commits.iter().any(|commit| commit.has_swept);
        let journals = commits.into_iter().map(|commit| commit.journal);
        self.output.commit(journals.filter(|journal| !journal.is_empty()).collect())?;
        if !self.is_batch() {
            // A job that is drained before the end of its snapshot deletes nothing.
            let spent = self.stale_keys().filter(|_| has_swept || last);
            return spent.map_or(Ok(()), |stale| stale.discard(&Connection::open()?));
        }
        if !last || indexes.is_empty() && self.stale_keys().is_none() {
            return Ok(());
        }
        // A new one knows of all the job's bad rows.
        let (connection, stale) = (Connection::open()?, self.stale_keys());
        let leftovers =
            stale.as_ref().map(|stale| stale.leftovers(&connection)).transpose()?.flatten();
        staging::publish(&connection, &indexes)?;
        stale
            .zip(leftovers)
            .map_or(Ok(()), |(stale, leftovers)| stale.delete(leftovers, &connection))
    }

    /// A job that can be continued needs its staged keys, and its list of stale ones.
    fn abort(&mut self, commits: Vec<Vec<u8>>) -> Result<()> {
        let commits: Vec<Commit> =
            commits.into_iter().map(Commit::restore).collect::<Result<_>>()?;
        let indexes = [Commit::all_indexes(&commits), self.own_indexes()].concat();
        if self.context.job.recovery || indexes.is_empty() && self.stale_keys().is_none() {
            return Ok(());
        }
        self.output.abandon()?;
        let connection = self.output.connection()?;
        self.stale_keys().map_or(Ok(()), |stale| stale.discard(&connection))?;
        staging::discard(&connection, &indexes)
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
            ("hash", r#""value_field": "n""#, "value_field", "each column is a field"),
            ("hash", r#""hash_value_field": "n""#, "hash_value_field", "`hash_key_field`"),
            ("list", r#""hash_key_field": "n""#, "hash_key_field", "only to data_type = hash"),
            ("list", r#""bytes_encoding": "raw""#, "bytes_encoding", "applies only"),
            ("list", r#""value_field": "m""#, "value_field", "--tolerate constants"),
            ("hash", r#""hash_key_field": "m""#, "hash_key_field", "names no column"),
            ("list", r#""key": "a:${m}""#, "key", "support_custom_key = false"),
            ("list", r#""key": "a:{n}""#, "key", "a placeholder or plain text"),
            ("list", r#""expire": 5, "expire_at": 5"#, "expire_at", "mutually exclusive"),
            ("list", r#""expire_at": 1900000000000"#, "expire_at", "milliseconds"),
            ("list", r#""expire": 9000000000000000000"#, "expire", "cannot keep"),
        ] {
            let options = format!(r#"{{"key": "k", "data_type": "{data_type}", {options}}}"#);
            let outcome = testing::sink::<RedisSink>(&options, std::slice::from_ref(&input));
            rtunnel_testing::assert_fault(outcome, blamed, said);
        }
    }
}
