//! The source `RedisKeys`: its options and its plan.

use std::collections::BTreeMap;

use rtunnel_rdb_input::FileOptions;
use rtunnel_redis_follow::FollowOptions;
use rtunnel_sdk::{
    Capability, Context, Enumerator, OptionSpec, OptionType, Plan, Plugin, PluginSpec, Reader,
    Result, Source, SplitList, TablePath, fault,
};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::dumps::Dumps;
use super::reader::KeysReader;
use crate::endpoint::TARGET;
use crate::file::{FileKeysReader, FileSurvey};
use crate::follow::{self, FirstStart, Following, FollowingReader};
use crate::survey::{Survey, SurveyOptions};

#[derive(Deserialize)]
struct Options {
    keys: String,
    use_dump: bool,
    dump_whole: bool,
    table: Option<String>,
    require_absent: bool,
    skip_equal: bool,
    delete_extra: bool,
    allow_empty: bool,
    #[serde(default)]
    connections: BTreeMap<String, IgnoredAny>,
}

pub struct KeysSource {
    wanted: SurveyOptions,
    /// What is read in place of a server.
    file: Option<FileOptions>,
    dumps: Dumps,
    table: Option<String>,
    has_target: bool,
    skips_equal: bool,
    following: Option<Following>,
    /// It looks at a source that would be followed as at any other.
    is_dry_run: bool,
}

impl Plugin for KeysSource {
    fn describe() -> PluginSpec {
        let help = "Reads whole keys of every type, with their expiry, for the sink of this name.";
        PluginSpec::new("RedisKeys", help).example(r#"RedisKeys { url = "redis://old", keys = "user:*" }"#).uses(Capability::Redis).uses(Capability::Files).options([
            OptionSpec::string("keys", "A Redis glob.").required(),
            OptionSpec::boolean("use_dump", "Use DUMP where it is allowed, the key is not large, and the connection `target` can restore it.").default(true),
            OptionSpec::boolean("dump_whole", "Give every key as one dump, up to `max_value_bytes`, as a sink with a `path` needs.").default(false),
            OptionSpec::string("table", "The name of its table; `keys` unless set."),
            OptionSpec::boolean("require_absent", "Fail before any write if the connection `target` has a key of the same name.").default(false),
            OptionSpec::boolean("skip_equal", "Leave out the value of each key that the connection `target` has with the same value and expiry.").default(false).incidental(),
            OptionSpec::boolean("delete_extra", "Give a deletion for each matching key that only the connection `target` has.").default(false),
            OptionSpec::boolean("allow_empty", "With `delete_extra`, go on if no key matches, and so delete all that match in `target`.").default(false),
            OptionSpec::new("connections", OptionType::map(OptionType::Any), "`target`: the sink's server, with the same `keys`. It is only read."),
        ]).options(follow::specs()).options(FileOptions::specs())
    }

    fn new(context: &Context) -> Result<Self> {
        let options: Options = context.options()?;
        let has_target = options.connections.contains_key(TARGET);
        let following = FollowOptions::of(context)?.map(|follow| Following {
            options: follow,
            pattern: options.keys.clone(),
            use_dump: options.use_dump,
            takes_over: options.delete_extra && !options.require_absent,
            allow_empty: options.allow_empty,
        });
        for (option, is_set) in [
            ("require_absent", options.require_absent),
            ("skip_equal", options.skip_equal),
            ("delete_extra", options.delete_extra),
            ("follow.start", following.is_some()),
        ] {
            if is_set && !has_target {
                return Err(fault!(
                    "`{option}` needs `connections.target`, which names the sink's server"
                )
                .at(option));
            }
        }
        let dumps = match (options.use_dump, options.dump_whole) {
            (false, true) => {
                return Err(fault!("`dump_whole` needs use_dump = true").at("dump_whole"));
            }
            (_, true) if following.is_some() => {
                return Err(fault!("`dump_whole` is for a file, which cannot follow changes; remove it or `follow.start`").at("dump_whole"));
            }
            (false, false) => Dumps::Never,
            (true, false) => Dumps::WherePossible,
            (true, true) => Dumps::Always,
        };
        let file = FileOptions::of(context)?;
        if options.skip_equal && (file.is_some() || following.is_some() || options.dump_whole) {
            return Err(fault!("`skip_equal` is for a single pass from one server to another, and goes with none of `path`, `dump_whole` and `follow.start`").at("skip_equal"));
        }
        let wanted = SurveyOptions {
            pattern: options.keys,
            readers: context.parallelism,
            lists_target: options.delete_extra,
            needs_keys: options.delete_extra && !options.allow_empty,
            compares: false,
            needs_absence: options.require_absent,
            counts_overlap: has_target && context.job.dry_run,
        };
        Ok(Self {
            wanted,
            file,
            dumps,
            table: options.table,
            has_target,
            skips_equal: options.skip_equal && !context.job.dry_run,
            following,
            is_dry_run: context.job.dry_run,
        })
    }
}

impl Source for KeysSource {
    fn plan(&self) -> Result<Plan> {
        let mut table = self.dumps.table();
        table.path = self.table.as_deref().map_or(table.path, TablePath::whole);
        let mut plan = Plan::new(vec![table]);
        plan.resumable = true;
        plan.unbounded = self.following.is_some() && !self.is_dry_run;
        Ok(plan)
    }

    fn into_enumerator(self, state: Option<Vec<u8>>) -> Result<Box<dyn Enumerator>> {
        if let Some(file) = self.file {
            return Ok(Box::new(FileSurvey::open(self.wanted, file, state.as_deref())?));
        }
        let inner: Box<dyn Enumerator> = match state.as_deref() {
            state if self.following.is_none() || self.is_dry_run => {
                Box::new(Survey::open(self.wanted, state)?)
            }
            Some(state) => Box::new(SplitList::restore(state)?),
            None => Box::new(SplitList::new([FollowingReader::split(false)])),
        };
        match &self.following {
            Some(following) => Ok(Box::new(FirstStart::open(following, state.is_none(), inner)?)),
            None => Ok(inner),
        }
    }

    fn into_reader(self) -> Result<Box<dyn Reader>> {
        if let Some(following) = self.following.filter(|_| !self.is_dry_run) {
            return Ok(Box::new(FollowingReader::open(following)?));
        }
        let Self { wanted, file, dumps, has_target, skips_equal, .. } = self;
        Ok(match (file, dumps) {
            (Some(file), _) => {
                let SurveyOptions { pattern, lists_target, .. } = wanted;
                Box::new(FileKeysReader::open(&pattern, file, dumps, has_target, lists_target)?)
            }
            (None, Dumps::Always) => Box::new(KeysReader::dumping_whole()?),
            (None, _) => {
                Box::new(KeysReader::open(dumps != Dumps::Never, has_target, skips_equal)?)
            }
        })
    }
}
