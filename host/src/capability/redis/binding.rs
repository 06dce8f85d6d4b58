//! The `redis` interface's resources, and how much of them an instance may hold.

use std::sync::Arc;

use rtunnel_contract::{Fault, fault};
use rtunnel_formats::quote;
use tokio::sync::Semaphore;
use wasmtime::component::Resource;

use super::commands::{Packed, Pipeline};
use super::deployment::Deployment;
use super::job_wide::Database;
use super::listing::{Listing, Subject};
use super::session::Session;
use crate::capability::bindings::Answer;
use crate::capability::bindings::imports::redis as wit;
use crate::capability::{Access, Sandbox, Verdict};

const MAX_CONNECTIONS: usize = 8;
const MAX_RUNNING_SCANS: usize = 4;
const MAX_PENDING_PIPELINES: usize = 64;
/// Of commands that are pending, before another pipeline may join them.
const MAX_PENDING_BYTES: usize = 64 << 20;
const KEY_TYPES: [&str; 6] = ["string", "list", "set", "zset", "hash", "stream"];

pub struct Connection {
    session: Session,
    database: Arc<Database>,
}

/// One instance's use of the capability.
pub struct Usage {
    connections: usize,
    /// Including those of connections that were dropped.
    unanswered_pipelines: usize,
    scans: Arc<Semaphore>,
}

impl Default for Usage {
    fn default() -> Self {
        Self {
            connections: 0,
            unanswered_pipelines: 0,
            scans: Arc::new(Semaphore::new(MAX_RUNNING_SCANS)),
        }
    }
}

impl Usage {
    pub fn check_settled(&self) -> Result<(), Fault> {
        match self.unanswered_pipelines {
            0 => Ok(()),
            count => Err(fault!(
                "it never waited for the replies to {count} Redis pipelines, so rows may be lost; this is a fault in the plugin"
            )),
        }
    }
}

/// Logs in to each of a stage's deployments, so that a wrong address or password shows before a
/// long scan and before any other stage writes.
pub async fn check_servers(access: &Access) -> Result<(), Fault> {
    for name in access.grants.redis.keys() {
        connect(access, name, &Verdict::default()).await?;
    }
    Ok(())
}

async fn connect(access: &Access, name: &str, verdict: &Verdict) -> Result<Connection, Fault> {
    let grant = access.grants.redis.get(name).ok_or_else(|| {
        let which = if name.is_empty() { "a Redis connection".into() } else { format!("the Redis connection {}", quote(name)) };
        verdict.violation(format_args!("it opened {which}, which is not granted; that takes a running plugin that declares `redis`, and a block that names the server"))
    })?;
    let deployment = match access.deployments.lock().entry(name.into()) {
        std::collections::btree_map::Entry::Occupied(known) => known.get().clone(),
        std::collections::btree_map::Entry::Vacant(new) => new
            .insert(Arc::new(Deployment::new(
                grant.clone(),
                access.services.reporter.clone(),
                access.locate.clone(),
            )?))
            .clone(),
    };
    let session = Session::open(deployment, 0, grant.max_value_bytes).await?;
    Ok(Connection { database: access.services.redis.database(&session), session })
}

impl Connection {
    async fn submit(&mut self, commands: wit::Commands, verdict: &Verdict) -> Result<(), Fault> {
        if self.session.pending() >= MAX_PENDING_PIPELINES
            || self.session.pending_bytes() > MAX_PENDING_BYTES
        {
            return Err(verdict.violation(format_args!("it has more than {MAX_PENDING_PIPELINES} Redis pipelines or 64 MB of commands pending")));
        }
        let pipeline = Packed::checked(commands.arguments.offsets, commands.arguments.data)
            .and_then(|arguments| {
                Pipeline::checked(&commands.counts, arguments, &self.session.deployment.grant.keys)
            })
            .map_err(|attempt| verdict.violation(attempt))?;
        if let Some(key) = self.database.watch(&pipeline)? {
            self.session.deployment.warn_of_key("a key was read after the job itself had written to it; write to other keys or another database", &key)?;
        }
        self.session.submit(pipeline).await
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
            wit::Subject::Keys(wit::KeySearch { pattern, key_type }) => {
                Ok(Subject::Keys { pattern, key_type })
            }
            wit::Subject::Members(key) | wit::Subject::Fields(key) if !access.allows(&key) => Err(
                format!("it scanned the key {}, but its block lets it only {access}", quote(key)),
            ),
            wit::Subject::Members(key) => Ok(Subject::Members(key)),
            wit::Subject::Fields(key) => Ok(Subject::Fields(key)),
        }
    }

    async fn clear_once(&mut self, keys: wit::Packed, verdict: &Verdict) -> Result<(), Fault> {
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
        self.database.clear_once(&mut self.session, &keys).await
    }
}

impl Verdict {
    /// Runs I/O unless the instance has failed. Whatever the host could not recover from fails it.
    async fn guard<T>(&self, work: impl Future<Output = Result<T, Fault>>) -> Answer<T> {
        self.check()?;
        Ok(work.await.map_err(|fault| self.fail(fault))?)
    }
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
        Ok(match connection {
            Ok(connection) => Ok(self.handles.push(connection)?),
            Err(fault) => Err(fault),
        })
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
            .guard(self.handles.get_mut(&connection)?.submit(commands, &self.verdict))
            .await;
        Ok(submitted.inspect(|()| self.redis.unanswered_pipelines += 1))
    }

    async fn wait(
        &mut self,
        connection: Resource<Connection>,
    ) -> wasmtime::Result<Answer<wit::Replies>> {
        let replies = self.verdict.guard(self.handles.get_mut(&connection)?.session.wait()).await;
        Ok(replies.map(|replies| {
            self.redis.unanswered_pipelines = self.redis.unanswered_pipelines.saturating_sub(1);
            wit::Replies { kinds: replies.kinds, sizes: replies.sizes, data: replies.data }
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
        Ok(self
            .verdict
            .guard(self.handles.get_mut(&connection)?.clear_once(keys, &self.verdict))
            .await)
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

    async fn drop(&mut self, listing: Resource<Listing>) -> wasmtime::Result<()> {
        self.handles.delete(listing)?;
        Ok(())
    }
}
