//! A plugin's connection: what it may send there, and what a dry run shows in place of that.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rtunnel_contract::{Fault, Role, Tolerance};
use rtunnel_formats::quote;

use super::client::{Deployment, Packed, Pipeline, Replies, Session, kind};
use super::commit::{Seams, expiry, keep_watch, temporary};
use super::consume::Claims;
use super::follow::TARGET;
use super::policy::{Database, Effect, Grant, JobWide, RemoteReaders, Rules, table};
use super::scan::Subject;
use super::wit;
use crate::sandbox::{Access, FatalFault};

const MAX_PENDING_PIPELINES: usize = 64;
/// Of commands that are pending, before another pipeline may join them.
const MAX_PENDING_BYTES: usize = 64 << 20;
const SINK_SCANS: &str = "it started a scan, but a sink may only write";
const KEY_TYPES: [&str; 6] = ["string", "list", "set", "zset", "hash", "stream"];

pub struct Connection {
    pub session: Session,
    pub database: Arc<Database>,
    pub name: String,
    /// What it reads becomes rows. What a sink reads back does not.
    is_input: bool,
    fatal: FatalFault,
    /// How the names of the stage's temporary keys end.
    temporary: String,
    /// In a dry run, the replies that a sink has yet to wait for.
    skipped: VecDeque<Replies>,
    /// For each pending pipeline, where expiries were joined to their writes.
    seams: VecDeque<Option<Seams>>,
    /// The deployment's, when the session was opened.
    generation: u64,
}

/// What the instances of one stage share.
#[derive(Default)]
pub struct StageWide {
    /// By the connection's name.
    deployments: Mutex<BTreeMap<String, Arc<Deployment>>>,
    /// For a sink whose sources run in other processes.
    pub remote_readers: OnceLock<RemoteReaders>,
}

/// Those that the stage has used so far, by name.
pub fn deployments(access: &Access) -> BTreeMap<String, Arc<Deployment>> {
    access.extensions.get::<StageWide>().deployments.lock().clone()
}

pub fn deployment(access: &Access, name: &str, grant: &Grant) -> Result<Arc<Deployment>, Fault> {
    let stage = access.extensions.get::<StageWide>();
    let mut deployments = stage.deployments.lock();
    if !deployments.contains_key(name) {
        let new = Arc::new(Deployment::new(grant.clone(), access)?);
        deployments.insert(name.into(), new);
    }
    Ok(deployments[name].clone())
}

/// A connection of the host's own, whose faults fail no instance.
pub async fn open(stage: &Access, name: &str) -> Result<Connection, Fault> {
    connect(stage, name, &FatalFault::default()).await
}

pub async fn connect(access: &Access, name: &str, fatal: &FatalFault) -> Result<Connection, Fault> {
    let grant = access.grants.get::<Grant>(name).ok_or_else(|| {
        let which = if name.is_empty() { "a Redis connection".into() } else { format!("the Redis connection {}", quote(name)) };
        fatal.violation(format_args!("it opened {which}, which is not granted; that takes a running plugin that declares `redis`, and a block that names the server"))
    })?;
    let deployment = deployment(access, name, grant)?;
    let generation = deployment.generation.load(Ordering::SeqCst);
    let session = Session::open(deployment, 0, grant.max_value_bytes).await?;
    if grant.keys.writes && !session.deployment.is_watched.swap(true, Ordering::Relaxed) {
        tokio::spawn(keep_watch(Arc::downgrade(&session.deployment)));
    }
    let replays = access.services.replays.load(Ordering::Relaxed);
    // A copy's source looks at its target to see what is there already.
    let is_target = access.role == Role::Source && name == TARGET;
    let is_input = !grant.keys.writes && !is_target;
    Ok(Connection {
        database: access.services.extensions.get::<JobWide>().database(&session, is_input, replays),
        is_input,
        session,
        name: name.into(),
        fatal: fatal.clone(),
        temporary: temporary::ending(&access.id),
        skipped: VecDeque::new(),
        seams: VecDeque::new(),
        generation,
    })
}

impl Connection {
    pub async fn submit(
        &mut self,
        commands: wit::Commands,
        claims: &mut Claims,
        access: &Access,
    ) -> Result<(), Fault> {
        if self.session.pending() + self.skipped.len() >= MAX_PENDING_PIPELINES
            || self.session.pending_bytes() > MAX_PENDING_BYTES
        {
            return Err(self.fatal.violation(format_args!("it has more than {MAX_PENDING_PIPELINES} Redis pipelines or 64 MB of commands pending")));
        }
        let pipeline = self.admit(commands, false)?;
        if access.skips_writes()
            && pipeline.iter().all(|command| command.spec.effect == Effect::Exists)
        {
            self.skipped.push_back(self.session.run(pipeline).await?);
            return Ok(());
        } else if record_skipped(access, &pipeline) {
            self.skipped.push_back(imagined_replies(&pipeline));
            return Ok(());
        }
        if access.services.dry_run && pipeline.iter().any(|command| command.writes()) {
            return Err(self.fatal.violation("it tried to consume a stream in a dry run"));
        }
        if self.session.deployment.grant.keys.group.is_some() {
            claims.cover(&pipeline, &self.name, &self.session.deployment, access).await?;
        }
        self.check_remote_readers(&pipeline, access).await?;
        self.renew_session().await?;
        let joined = expiry::join(&mut self.session, &pipeline).await?;
        let (pipeline, seams) =
            joined.map_or((pipeline, None), |(joined, seams)| (joined, Some(seams)));
        self.seams.push_back(seams);
        self.session.submit(pipeline).await
    }

    /// A former master goes on answering reads, so nothing else would lead a session to the new one.
    async fn renew_session(&mut self) -> Result<(), Fault> {
        let deployment = &self.session.deployment;
        let generation = deployment.generation.load(Ordering::SeqCst);
        if generation != self.generation && self.session.pending() == 0 {
            let limit = deployment.grant.max_value_bytes;
            self.session = Session::open(deployment.clone(), 0, limit).await?;
            self.generation = generation;
        }
        Ok(())
    }

    pub async fn wait(&mut self) -> Result<Replies, Fault> {
        if let Some(replies) = self.skipped.pop_front() {
            return Ok(replies);
        }
        let replies = self.session.wait().await?;
        Ok(match self.seams.pop_front().flatten() {
            Some(seams) => seams.split(&replies),
            None => replies,
        })
    }

    pub fn temporary(&self, key: &[u8]) -> Vec<u8> {
        temporary::name(key, &self.temporary)
    }

    fn rules(&self) -> Rules<'_> {
        Rules { access: &self.session.deployment.grant.keys, temporary: &self.temporary }
    }

    /// With `exactly_once`, the commands were not applied by the run that this one continues.
    pub fn admit(&self, commands: wit::Commands, exactly_once: bool) -> Result<Pipeline, Fault> {
        let pipeline = Packed::checked(commands.arguments.offsets, commands.arguments.data)
            .and_then(|arguments| Pipeline::parse(&commands.counts, arguments))
            .map_err(|attempt| self.fatal.violation(attempt))?;
        let rules = self.rules();
        let allowed = pipeline.iter().try_for_each(|command| rules.check(command));
        allowed.map_err(|attempt| self.fatal.violation(attempt))?;
        self.watch(&pipeline, exactly_once)?;
        Ok(pipeline)
    }

    fn watch(&self, pipeline: &Pipeline, exactly_once: bool) -> Result<(), Fault> {
        let deployment = &self.session.deployment;
        if !self.is_input && !pipeline.iter().any(|command| command.writes()) {
            return Ok(());
        }
        if let Some(read_back) = self.database.watch(pipeline, exactly_once)? {
            deployment.tolerate(Tolerance::ChangingInput, read_back)?;
        }
        Ok(())
    }

    pub async fn check_remote_readers(
        &mut self,
        pipeline: &Pipeline,
        access: &Access,
    ) -> Result<(), Fault> {
        match access
            .extensions
            .get::<StageWide>()
            .remote_readers
            .get()
            .filter(|_| self.name.is_empty())
        {
            Some(readers) => readers.check(&mut self.session, pipeline).await,
            None => Ok(()),
        }
    }

    /// A scan could find members that the job adds meanwhile, so it counts as reading in pages.
    pub fn watch_sorted_set(&self, key: &[u8]) -> Result<(), Fault> {
        let first_page = Pipeline::of(table::known("ZRANGE"), &[key, b"0", b"0"]);
        self.watch(&first_page, false)
    }

    /// Whether it may scan the elements of this key. The error says what the plugin tried.
    pub fn check_scan(&self, key: &[u8]) -> Result<(), String> {
        let access = &self.session.deployment.grant.keys;
        if !access.may_read() {
            Err(SINK_SCANS.into())
        } else if access.allows(key) || self.rules().owns(key) {
            Ok(())
        } else {
            Err(format!("it scanned the key {}, but its block lets it only {access}", quote(key)))
        }
    }

    pub fn subject(&self, subject: wit::Subject) -> Result<Subject, String> {
        let access = &self.session.deployment.grant.keys;
        match subject {
            wit::Subject::Members(key) if self.rules().owns(&key) => Ok(Subject::Members(key)),
            wit::Subject::Members(key) => self.check_scan(&key).map(|()| Subject::Members(key)),
            wit::Subject::Fields(key) => self.check_scan(&key).map(|()| Subject::Fields(key)),
            wit::Subject::Keys(_) if access.writes && !access.deletes_missing => {
                Err(SINK_SCANS.into())
            }
            wit::Subject::Keys(wit::KeySearch { key_type: Some(name), .. })
                if !KEY_TYPES.contains(&name.as_str()) =>
            {
                Err(format!(
                    "it scanned for keys of the type {}, which is none of {}",
                    quote(name),
                    KEY_TYPES.join(", ")
                ))
            }
            wit::Subject::Keys(wit::KeySearch { pattern, key_type, enough }) => {
                Ok(Subject::Keys { pattern, key_type, enough })
            }
        }
    }

    pub async fn clear_once(&mut self, keys: wit::Packed, stage: &Access) -> Result<(), Fault> {
        let access = &self.session.deployment.grant.keys;
        let keys = Packed::checked(keys.offsets, keys.data)
            .map_err(|attempt| self.fatal.violation(attempt))?;
        let may_delete = |key| access.writes && (access.allows(key) || self.rules().owns(key));
        if let Some(key) = keys.iter().find(|key| !may_delete(key)) {
            return Err(self.fatal.violation(format_args!(
                "it tried to delete the key {}, but its block lets it only {access}",
                quote(key)
            )));
        }
        if stage.skips_writes() {
            keys.iter().for_each(|key| stage.record_skipped("", [b"UNLINK", key]));
            return Ok(());
        }
        self.database.clear_once(&mut self.session, &keys, stage).await
    }
}

/// Whether the commands were shown in place of being sent.
pub fn record_skipped(access: &Access, pipeline: &Pipeline) -> bool {
    if access.skips_writes() {
        pipeline.iter().for_each(|command| access.record_skipped("", command.words()));
    }
    access.skips_writes()
}

/// As from a server that has none of the keys, and takes every write.
fn imagined_replies(pipeline: &Pipeline) -> Replies {
    let mut replies = Replies::default();
    for command in pipeline.iter() {
        let (kind, text) = match command.spec.name {
            "TYPE" => (kind::STRING, "none"),
            "SET" | "MSET" | "RESTORE" | "RENAME" => (kind::STRING, "OK"),
            "EXISTS" => (kind::INTEGER, "0"),
            _ => (kind::INTEGER, "1"),
        };
        replies.push_scalar(kind, text);
    }
    replies
}
