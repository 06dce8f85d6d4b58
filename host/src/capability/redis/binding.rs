//! The `redis` interface's resources, and how much of them an instance may hold.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use rtunnel_contract::{Fault, fault};
use rtunnel_formats::quote;
use tokio::sync::Semaphore;
use wasmtime::component::Resource;

use super::commands::{Packed, Pipeline};
use super::deployment::Deployment;
use super::grant::Grant;
use super::inbox::{Consumer, Inbox};
use super::job_wide::Database;
use super::listing::{Listing, Subject};
use super::once::Markers;
use super::resp::kind;
use super::rules::Rules;
use super::session::Session;
use super::{dumps, temporary};
use crate::capability::bindings::Answer;
use crate::capability::bindings::imports::redis as wit;
use crate::capability::{Access, Sandbox, Shelf, Verdict};

const MAX_CONNECTIONS: usize = 8;
const MAX_RUNNING_SCANS: usize = 4;
const MAX_PENDING_PIPELINES: usize = 64;
/// Of commands that are pending, before another pipeline may join them.
const MAX_PENDING_BYTES: usize = 64 << 20;
const KEY_TYPES: [&str; 6] = ["string", "list", "set", "zset", "hash", "stream"];

pub struct Connection {
    pub(super) session: Session,
    pub(super) database: Arc<Database>,
    name: String,
    /// How the names of the stage's temporary keys end.
    temporary: String,
    /// In a dry run, a sink's pipelines that were shown and not sent.
    rehearsed: VecDeque<Pipeline>,
}

/// One instance's use of the capability.
pub struct Usage {
    connections: usize,
    /// Including those of connections that were dropped.
    unanswered_pipelines: usize,
    scans: Arc<Semaphore>,
    consumer: Option<Consumer>,
    /// The instance is making the commit of an exactly-once sink.
    pub may_apply_once: bool,
    /// Its stage is planned as `clears_keys`.
    pub may_clear_once: bool,
}

impl Default for Usage {
    fn default() -> Self {
        Self {
            connections: 0,
            unanswered_pipelines: 0,
            scans: Arc::new(Semaphore::new(MAX_RUNNING_SCANS)),
            consumer: None,
            may_apply_once: false,
            may_clear_once: false,
        }
    }
}

impl Usage {
    /// Pushes back whatever was popped and not acknowledged.
    pub async fn give_back(&mut self) -> Result<(), Fault> {
        match self.consumer.take() {
            Some(consumer) => consumer.give_back().await,
            None => Ok(()),
        }
    }

    pub fn check_settled(&self) -> Result<(), Fault> {
        match self.unanswered_pipelines {
            0 => Ok(()),
            count => Err(fault!(
                "it never waited for the replies to {count} Redis pipelines, so rows may be lost; this is a fault in the plugin"
            )),
        }
    }
}

pub(super) fn deployment(
    access: &Access,
    name: &str,
    grant: &Grant,
) -> Result<Arc<Deployment>, Fault> {
    let mut deployments = access.deployments.lock();
    if !deployments.contains_key(name) {
        let reporter = access.services.reporter.clone();
        let new = Deployment::new(grant.clone(), reporter, access.locate.clone())?;
        deployments.insert(name.into(), Arc::new(new));
    }
    Ok(deployments[name].clone())
}

pub(super) async fn connect(
    access: &Access,
    name: &str,
    verdict: &Verdict,
) -> Result<Connection, Fault> {
    let grant = access.grants.redis.get(name).ok_or_else(|| {
        let which = if name.is_empty() { "a Redis connection".into() } else { format!("the Redis connection {}", quote(name)) };
        verdict.violation(format_args!("it opened {which}, which is not granted; that takes a running plugin that declares `redis`, and a block that names the server"))
    })?;
    let deployment = deployment(access, name, grant)?;
    let session = Session::open(deployment, 0, grant.max_value_bytes).await?;
    Ok(Connection {
        database: access.services.redis.database(&session),
        session,
        name: name.into(),
        temporary: temporary::ending(&access.id),
        rehearsed: VecDeque::new(),
    })
}

impl Connection {
    async fn submit(
        &mut self,
        commands: wit::Commands,
        access: &Access,
        verdict: &Verdict,
    ) -> Result<(), Fault> {
        if self.session.pending() + self.rehearsed.len() >= MAX_PENDING_PIPELINES
            || self.session.pending_bytes() > MAX_PENDING_BYTES
        {
            return Err(verdict.violation(format_args!("it has more than {MAX_PENDING_PIPELINES} Redis pipelines or 64 MB of commands pending")));
        }
        let pipeline = self.admit(commands, verdict)?;
        if rehearse(access, &pipeline) {
            self.rehearsed.push_back(pipeline);
            return Ok(());
        }
        if access.services.dry_run && pipeline.iter().any(|command| command.writes()) {
            return Err(verdict.violation("it tried to consume a stream in a dry run"));
        }
        self.session.submit(pipeline).await
    }

    async fn wait(&mut self) -> Result<wit::Replies, Fault> {
        if let Some(pipeline) = self.rehearsed.pop_front() {
            return Ok(imagined_replies(&pipeline));
        }
        let replies = self.session.wait().await?;
        Ok(wit::Replies { kinds: replies.kinds, sizes: replies.sizes, data: replies.data })
    }

    fn temporary(&self, key: &[u8]) -> Vec<u8> {
        temporary::name(key, &self.temporary, self.session.topology.is_cluster())
    }

    fn admit(&self, commands: wit::Commands, verdict: &Verdict) -> Result<Pipeline, Fault> {
        let pipeline = Packed::checked(commands.arguments.offsets, commands.arguments.data)
            .and_then(|arguments| Pipeline::parse(&commands.counts, arguments))
            .map_err(|attempt| verdict.violation(attempt))?;
        let rules =
            Rules { access: &self.session.deployment.grant.keys, temporary: &self.temporary };
        let allowed = pipeline.iter().try_for_each(|command| rules.check(command));
        allowed.map_err(|attempt| verdict.violation(attempt))?;
        if let Some(key) = self.database.watch(&pipeline)? {
            self.session.deployment.warn_of_key("a key was read after the job itself had written to it; write to other keys or another database", &key)?;
        }
        Ok(pipeline)
    }

    fn subject(&self, subject: wit::Subject) -> Result<Subject, String> {
        let access = &self.session.deployment.grant.keys;
        match subject {
            _ if access.writes => Err("it started a scan, but a sink may only write".into()),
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
            wit::Subject::Members(key) | wit::Subject::Fields(key) if !access.allows(&key) => Err(
                format!("it scanned the key {}, but its block lets it only {access}", quote(key)),
            ),
            wit::Subject::Members(key) => Ok(Subject::Members(key)),
            wit::Subject::Fields(key) => Ok(Subject::Fields(key)),
        }
    }

    async fn clear_once(
        &mut self,
        keys: wit::Packed,
        stage: &Access,
        verdict: &Verdict,
    ) -> Result<(), Fault> {
        let access = &self.session.deployment.grant.keys;
        let keys = Packed::checked(keys.offsets, keys.data)
            .map_err(|attempt| verdict.violation(attempt))?;
        if let Some(key) = (0..keys.len())
            .map(|index| keys.get(index))
            .find(|key| !access.writes || !access.allows(key))
        {
            return Err(verdict.violation(format_args!(
                "it tried to delete the key {}, but its block lets it only {access}",
                quote(key)
            )));
        }
        if stage.is_rehearsing() {
            (0..keys.len())
                .for_each(|index| stage.rehearse(["UNLINK".as_bytes(), keys.get(index)]));
            return Ok(());
        }
        self.database.clear_once(&mut self.session, &keys, stage.services.shelf.is_some()).await
    }
}

/// Whether the commands were shown in place of being sent.
fn rehearse(access: &Access, pipeline: &Pipeline) -> bool {
    if access.is_rehearsing() {
        pipeline.iter().for_each(|command| access.rehearse(command.words()));
    }
    access.is_rehearsing()
}

/// As from a server that has none of the keys, and takes every write.
fn imagined_replies(pipeline: &Pipeline) -> wit::Replies {
    let mut replies = wit::Replies { kinds: Vec::new(), sizes: Vec::new(), data: Vec::new() };
    for command in pipeline.iter() {
        let (kind, text) = match command.spec.name {
            "TYPE" => (kind::STRING, "none"),
            "SET" | "MSET" | "RESTORE" | "RENAME" => (kind::STRING, "OK"),
            "EXISTS" => (kind::INTEGER, "0"),
            _ => (kind::INTEGER, "1"),
        };
        replies.kinds.push(kind);
        replies.sizes.push(text.len() as u32);
        replies.data.extend(text.bytes());
    }
    replies
}

impl wit::Host for Sandbox {}

impl wit::HostConnection for Sandbox {
    async fn open(&mut self, name: String) -> wasmtime::Result<Answer<Resource<Connection>>> {
        if self.redis.connections == MAX_CONNECTIONS {
            self.verdict
                .violation(format_args!("it opened more than {MAX_CONNECTIONS} Redis connections"));
        }
        let connection = self.verdict.guard(connect(&self.access, &name, &self.verdict)).await;
        self.redis.connections += usize::from(connection.is_ok());
        self.hold(connection)
    }

    async fn facts(&mut self, connection: Resource<Connection>) -> wasmtime::Result<String> {
        let session = &self.handles.get(&connection)?.session;
        let grant = &session.deployment.grant;
        let facts = serde_json::json!({
            "address": grant.servers.to_string(),
            "database": grant.database,
            "cluster": session.topology.is_cluster(),
            "max_value_bytes": grant.max_value_bytes,
        });
        Ok(facts.to_string())
    }

    async fn submit(
        &mut self,
        connection: Resource<Connection>,
        commands: wit::Commands,
    ) -> wasmtime::Result<Answer<()>> {
        let submitted = self
            .verdict
            .guard(self.handles.get_mut(&connection)?.submit(commands, &self.access, &self.verdict))
            .await;
        Ok(submitted.inspect(|()| self.redis.unanswered_pipelines += 1))
    }

    async fn wait(
        &mut self,
        connection: Resource<Connection>,
    ) -> wasmtime::Result<Answer<wit::Replies>> {
        let replies = self.verdict.guard(self.handles.get_mut(&connection)?.wait()).await;
        Ok(replies.inspect(|_| {
            self.redis.unanswered_pipelines = self.redis.unanswered_pipelines.saturating_sub(1);
        }))
    }

    async fn scan(
        &mut self,
        connection: Resource<Connection>,
        subject: wit::Subject,
        count: Option<u32>,
    ) -> wasmtime::Result<Answer<Resource<Listing>>> {
        let connection = self.handles.get(&connection)?;
        let permit = self
            .redis
            .scans
            .clone()
            .try_acquire_owned()
            .map_err(|_| format!("it ran more than {MAX_RUNNING_SCANS} Redis scans at once"));
        let listing = match (self.verdict.check(), connection.subject(subject), permit) {
            (Ok(()), Ok(subject), Ok(permit)) => Listing::start(
                connection.session.deployment.clone(),
                subject,
                count.map(|count| count.max(1)),
                permit,
            ),
            (Err(fault), ..) => return Ok(Err(fault.into())),
            (_, Err(attempt), _) | (.., Err(attempt)) => {
                return Ok(Err(self.verdict.violation(attempt).into()));
            }
        };
        Ok(Ok(self.handles.push(listing)?))
    }

    async fn clear_once(
        &mut self,
        connection: Resource<Connection>,
        keys: wit::Packed,
    ) -> wasmtime::Result<Answer<()>> {
        if !self.redis.may_clear_once {
            self.verdict
                .violation("it called clear-once, but only a sink planned as `clears_keys` may");
        }
        let connection = self.handles.get_mut(&connection)?;
        Ok(self.verdict.guard(connection.clear_once(keys, &self.access, &self.verdict)).await)
    }

    async fn apply_once(
        &mut self,
        connection: Resource<Connection>,
        commands: wit::Commands,
    ) -> wasmtime::Result<Answer<()>> {
        if !self.redis.may_apply_once {
            self.verdict
                .violation("it called apply-once outside the commit of an exactly-once sink");
        }
        let connection = self.handles.get_mut(&connection)?;
        let apply = async {
            let pipeline = connection.admit(commands, &self.verdict)?;
            if rehearse(&self.access, &pipeline) {
                return Ok(());
            }
            let Connection { session, name, .. } = connection;
            Markers::new(session, &self.access, name).apply(&pipeline).await
        };
        Ok(self.verdict.guard(apply).await)
    }

    async fn temporary(
        &mut self,
        connection: Resource<Connection>,
        key: Vec<u8>,
    ) -> wasmtime::Result<Vec<u8>> {
        Ok(self.handles.get(&connection)?.temporary(&key))
    }

    async fn can_restore(
        &mut self,
        connection: Resource<Connection>,
        key: Vec<u8>,
        version: u16,
    ) -> wasmtime::Result<Answer<bool>> {
        let connection = self.handles.get_mut(&connection)?;
        let unused = connection.temporary(&key);
        Ok(self.verdict.guard(dumps::can_restore(&mut connection.session, &unused, version)).await)
    }

    async fn consume(
        &mut self,
        connection: Resource<Connection>,
    ) -> wasmtime::Result<Answer<Resource<Inbox>>> {
        let session = &self.handles.get(&connection)?.session;
        let start = async {
            match (&session.deployment.grant.feed, &self.redis.consumer) {
                (Some(feed), None) => Consumer::start(session, feed, self.access.services.dry_run).await,
                (Some(_), _) => Err(self.verdict.violation("it opened a second inbox")),
                (None, _) => Err(self.verdict.violation(
                    "it tried to take messages; that takes a source whose block names them in `consume`",
                )),
            }
        };
        let started = self.verdict.guard(start).await;
        let inbox = started.map(|consumer| self.redis.consumer = Some(consumer)).map(|()| Inbox);
        self.hold(inbox)
    }

    async fn drop(&mut self, connection: Resource<Connection>) -> wasmtime::Result<()> {
        self.handles.delete(connection)?;
        self.redis.connections -= 1;
        Ok(())
    }
}

impl wit::HostListing for Sandbox {
    async fn poll(&mut self, listing: Resource<Listing>) -> wasmtime::Result<Answer<Option<u64>>> {
        Ok(self.verdict.guard(self.handles.get_mut(&listing)?.poll()).await)
    }

    async fn read(
        &mut self,
        listing: Resource<Listing>,
        position: u64,
        max: u32,
    ) -> wasmtime::Result<Answer<wit::Page>> {
        let page = self
            .handles
            .get(&listing)?
            .read(position, max)
            .map_err(|fault| self.verdict.fail(fault).into());
        Ok(page.map(|(Packed { offsets, data }, next)| wit::Page {
            items: wit::Packed { offsets, data },
            next,
        }))
    }

    async fn keep(&mut self, listing: Resource<Listing>) -> wasmtime::Result<Answer<String>> {
        let listing = self.handles.get_mut(&listing)?;
        Ok(self.verdict.guard(async { listing.keep(shelf(&self.access)?) }).await)
    }

    async fn restore(&mut self, name: String) -> wasmtime::Result<Answer<Resource<Listing>>> {
        let listing =
            self.verdict.guard(async { Listing::restore(&name, shelf(&self.access)?) }).await;
        self.hold(listing)
    }

    async fn drop(&mut self, listing: Resource<Listing>) -> wasmtime::Result<()> {
        self.handles.delete(listing)?;
        Ok(())
    }
}

fn shelf(access: &Access) -> Result<&Shelf, Fault> {
    let shelf = access.services.shelf.as_deref();
    shelf.ok_or_else(|| fault!("it used a kept listing, but this job stores no checkpoints"))
}

impl wit::HostInbox for Sandbox {
    async fn receive(
        &mut self,
        _: Resource<Inbox>,
        max: u32,
        timeout_ms: u32,
    ) -> wasmtime::Result<Answer<wit::Packed>> {
        let Some(consumer) = &mut self.redis.consumer else {
            wasmtime::bail!("its inbox is closed")
        };
        let messages =
            consumer.receive(max.max(1) as usize, Duration::from_millis(timeout_ms.into()));
        Ok(self
            .verdict
            .guard(messages)
            .await
            .map(|Packed { offsets, data }| wit::Packed { offsets, data }))
    }

    async fn acknowledge(&mut self, _: Resource<Inbox>, count: u64) -> wasmtime::Result<()> {
        self.redis.consumer.iter_mut().for_each(|consumer| consumer.acknowledge(count as usize));
        Ok(())
    }

    async fn drop(&mut self, inbox: Resource<Inbox>) -> wasmtime::Result<()> {
        self.handles.delete(inbox)?;
        Ok(())
    }
}
