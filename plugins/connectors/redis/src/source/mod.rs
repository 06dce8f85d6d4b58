mod capture;
mod census;
mod discovery;
mod enumerator;
mod file;
mod hashes;
mod inferred;
mod large;
mod options;
mod reader;
mod request;
mod rows;
mod scans;
mod side_columns;
mod strategy;
mod streams;

use capture::{CaptureReader, Position};
use discovery::Discovery;
use options::TableConfig;
use rtunnel_rdb_input::FileOptions;
use rtunnel_redis_follow::FollowOptions;
use rtunnel_sdk::{
    Capability, Context, Enumerator, Plan, Plugin, PluginSpec, Reader, Result, Source, SplitList,
    fault, report,
};
use streams::{Group, StreamReader};

use crate::KeyType;

/// The summary's counters.
const KEYS_SCANNED: &str = "keys scanned";
/// Keys that had vanished, or were of another type.
const KEYS_SKIPPED: &str = "keys skipped";
/// Values that the format takes for no row.
const EMPTY_VALUES: &str = "empty values skipped";

pub struct RedisSource {
    tables: Vec<TableConfig>,
    /// What is read in place of a server.
    file: Option<FileOptions>,
    group: Option<Group>,
    readers: usize,
    recovery: bool,
    discovery: Option<Discovery>,
    /// None in a dry run, which shows the keys as they are.
    follow: Option<FollowOptions>,
}

fn reader(
    tables: Vec<TableConfig>,
    group: Option<Group>,
    recovery: bool,
) -> Result<Box<dyn Reader>> {
    if tables[0].key_type == KeyType::Stream {
        return Ok(Box::new(StreamReader::open(&tables, group)?));
    }
    Ok(Box::new(reader::ValueReader::open(tables, recovery)?))
}

impl Plugin for RedisSource {
    fn describe() -> PluginSpec {
        PluginSpec::new("Redis", "Reads the keys that match a pattern, once each.")
.example(r#"Redis { url = "redis://localhost", keys = "user:*", data_type = hash, infer_schema = true }"#)
            .uses(Capability::Redis)
.uses(Capability::Files)
            .options(options::specs())
            .options(capture::specs())
.options(FileOptions::specs())
    }

    fn new(context: &Context) -> Result<Self> {
        let mut tables = options::tables(context)?;
        let file = FileOptions::of(context)?;
        if file.is_some() && tables.iter().any(|config| config.batch_size.is_some()) {
            report::warn(fault!("`batch_size` has no effect with `path`").at("batch_size"))?;
        }
        Ok(Self {
            file,
            follow: capture::options(context, &mut tables)?.filter(|_| !context.job.dry_run),
            group: Group::of(context, &tables)?,
            tables,
            readers: context.parallelism,
            recovery: context.job.recovery,
            discovery: None,
        })
    }
}

impl Source for RedisSource {
    fn plan(&self) -> Result<Plan> {
        let is_repeated = |(position, table): &(usize, &TableConfig)| {
            self.tables[..*position].iter().any(|earlier| earlier.pattern == table.pattern)
        };
        if let (Some(_), Some((_, table))) =
            (&self.group, self.tables.iter().enumerate().find(is_repeated))
        {
            return Err(streams::shared_stream(&table.pattern));
        }
        let mut plan = Plan::new(self.tables.iter().map(TableConfig::output).collect());
        plan.unbounded = self.group.is_some() || self.follow.is_some();
        plan.resumable = true;
        plan.deferred = self.tables.iter().any(|config| config.is_inferred);
        if plan.deferred && plan.unbounded {
            return Err(fault!("`infer_schema` cannot know the entries to come; with `consume.group`, write a `schema`").at("infer_schema"));
        }
        Ok(plan)
    }

    fn discover(&mut self) -> Result<Plan> {
        let discovery = self
            .discovery
            .take()
            .map_or_else(|| Discovery::begin(&self.tables, self.file.as_ref()), Ok)?;
        let outputs = self.discovery.insert(discovery).step()?;
        let mut plan = Plan::default();
        (plan.discovering, plan.resumable, plan.outputs) =
            (outputs.is_none(), true, outputs.unwrap_or_default());
        Ok(plan)
    }

    fn into_enumerator(self, state: Option<Vec<u8>>) -> Result<Box<dyn Enumerator>> {
        if let Some(file) = self.file {
            return Ok(Box::new(file::FileEnumerator::open(self.tables, file, state.as_deref())?));
        }
        let known = match self.follow {
            Some(_) => Some(SplitList::new([Position::default().encode()])),
            None => streams::named_streams(&self.tables).filter(|_| self.group.is_some()),
        };
        if let Some(splits) = known {
            return Ok(Box::new(state.map_or(Ok(splits), |state| SplitList::restore(&state))?));
        }
        let (is_group, state) = (self.group.is_some(), state.as_deref());
        Ok(Box::new(enumerator::KeyEnumerator::open(self.tables, self.readers, is_group, state)?))
    }

    fn into_reader(self) -> Result<Box<dyn Reader>> {
        if let Some(file) = self.file {
            return Ok(Box::new(file::FileReader::open(&self.tables, file)));
        }
        if let Some(options) = self.follow {
            return Ok(Box::new(CaptureReader::open(self.tables[0].clone(), options)?));
        }
        reader(self.tables, self.group, self.recovery)
    }
}
