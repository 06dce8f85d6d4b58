//! The `redis` interface's resources, and how much of them an instance may hold.

use std::sync::Arc;
use std::time::Duration;

use rtunnel_contract::limits::MAX_PATTERN_BYTES;
use rtunnel_contract::{Fault, fault};
use tokio::sync::Semaphore;
use wasmtime::component::Resource;

use super::client::Packed;
use super::commit::Markers;
use super::connection::{Connection, connect, record_skipped};
use super::consume::{Claims, Consumer, Inbox};
use super::policy::GlobSet;
use super::scan::{Listing, Subject};
use super::{advice, databases, dumps, wit};
use crate::sandbox::{Access, CheckpointFiles, HostResult, Sandbox};

const MAX_CONNECTIONS: usize = 8;
const MAX_RUNNING_SCANS: usize = 4;
/// On a busy machine a yield gives a whole time slice away, which a small pipeline cannot repay.
const WORDS_WORTH_A_YIELD: usize = 500;

/// One instance's use of the capability.
pub struct Usage {
    connections: usize,
    /// Including those of connections that were dropped.
    unanswered_pipelines: usize,
    scans: Arc<Semaphore>,
    consumer: Option<Consumer>,
    claims: Claims,
    /// The names that it has added to listings of its own.
    collected: u64,
}

impl Default for Usage {
    fn default() -> Self {
        Self {
            connections: 0,
            unanswered_pipelines: 0,
            scans: Arc::new(Semaphore::new(MAX_RUNNING_SCANS)),
            consumer: None,
            claims: Claims::default(),
            collected: 0,
        }
    }
}

impl Usage {
    /// Gives up its consumer names, and puts back whatever was popped and not acknowledged.
    pub async fn give_back(&mut self, stage: &Access) -> Result<(), Fault> {
        self.claims.release(&stage.services.bad_rows.fatal_origins()).await;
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

impl Sandbox {
    fn usage(&mut self) -> &mut Usage {
        self.extensions.get_mut()
    }

    /// In place of a subject that is not granted, there is what the plugin tried.
    fn start_scan(
        &mut self,
        connection: &Resource<Connection>,
        subject: Result<Subject, String>,
        patterns: Option<GlobSet>,
        count: Option<u32>,
    ) -> HostResult<Resource<Listing>> {
        let deployment = self.handles.get(connection)?.session.deployment.clone();
        let permit = self.usage().scans.clone().try_acquire_owned();
        let start = || {
            self.fatal.check()?;
            let subject = subject.map_err(|attempt| self.fatal.violation(attempt))?;
            let too_many = format!("it ran more than {MAX_RUNNING_SCANS} Redis scans at once");
            let permit = permit.map_err(|_| self.fatal.violation(too_many))?;
            Ok(Listing::start(
                deployment,
                subject,
                patterns,
                count.map(|count| count.max(1)),
                permit,
            ))
        };
        self.hold(start())
    }
}

impl From<Packed> for wit::Packed {
    fn from(Packed { offsets, data }: Packed) -> Self {
        Self { offsets, data }
    }
}

impl wit::Host for Sandbox {}

impl wit::HostConnection for Sandbox {
    async fn open(&mut self, name: String) -> HostResult<Resource<Connection>> {
        if self.usage().connections == MAX_CONNECTIONS {
            self.fatal
                .violation(format_args!("it opened more than {MAX_CONNECTIONS} Redis connections"));
        }
        let connection = self.fatal.guard(connect(&self.access, &name, &self.fatal)).await;
        self.usage().connections += usize::from(connection.is_ok());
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
            "has_cleared_live_keys": session.deployment.saved_state.lock().cleared.has_live_keys(),
            "bad_rows": self.access.services.bad_rows.count(),
            "may_read": grant.keys.may_read(),
            "has_expiring_fields": databases::has_expiring_fields(session),
        });
        Ok(facts.to_string())
    }

    async fn submit(
        &mut self,
        connection: Resource<Connection>,
        commands: wit::Commands,
    ) -> HostResult<()> {
        let connection = self.handles.get_mut(&connection)?;
        let claims = &mut self.extensions.get_mut::<Usage>().claims;
        let words = commands.arguments.offsets.len();
        let submit = connection.submit(commands, claims, &self.access);
        let submitted = self.fatal.guard(submit).await;
        // The I/O thread interrupts no other (see `wake_politely`), so with no core free, the
        // server would wait for these commands until the plugin's time slice ends.
        if words >= WORDS_WORTH_A_YIELD {
            std::thread::yield_now();
        }
        Ok(submitted.inspect(|()| self.usage().unanswered_pipelines += 1))
    }

    async fn wait(&mut self, connection: Resource<Connection>) -> HostResult<wit::Replies> {
        let replies = self.fatal.guard(self.handles.get_mut(&connection)?.wait()).await;
        Ok(replies.map(|replies| {
            let usage = self.usage();
            usage.unanswered_pipelines = usage.unanswered_pipelines.saturating_sub(1);
            self.remedy = replies.errors().last().and_then(advice::remedy);
            wit::Replies { kinds: replies.kinds, sizes: replies.sizes, data: replies.data }
        }))
    }

    async fn scan(
        &mut self,
        connection: Resource<Connection>,
        subject: wit::Subject,
        count: Option<u32>,
    ) -> HostResult<Resource<Listing>> {
        let subject = self.handles.get(&connection)?.subject(subject);
        self.start_scan(&connection, subject, None, count)
    }

    async fn scan_patterns(
        &mut self,
        connection: Resource<Connection>,
        patterns: Vec<String>,
        key_type: Option<String>,
        count: Option<u32>,
    ) -> HostResult<Resource<Listing>> {
        if patterns.iter().map(|pattern| pattern.len().max(1)).sum::<usize>() > MAX_PATTERN_BYTES {
            let attempt = "it scanned for more than 128 KB of patterns at once".into();
            return self.start_scan(&connection, Err(attempt), None, None);
        }
        let patterns = GlobSet::new(&patterns);
        let search = wit::KeySearch { pattern: patterns.cover(), key_type, enough: None };
        let subject = self.handles.get(&connection)?.subject(wit::Subject::Keys(search));
        self.start_scan(&connection, subject, Some(patterns), count)
    }

    async fn scan_scores(
        &mut self,
        connection: Resource<Connection>,
        key: Vec<u8>,
    ) -> HostResult<Resource<Listing>> {
        let opened = self.handles.get(&connection)?;
        let subject = opened.check_scan(&key);
        if subject.is_ok()
            && let Err(fault) = opened.watch_sorted_set(&key)
        {
            return Ok(Err(self.fatal.fail(fault).into()));
        }
        self.start_scan(&connection, subject.map(|()| Subject::Scores(key)), None, None)
    }

    async fn clear_once(
        &mut self,
        connection: Resource<Connection>,
        keys: wit::Packed,
    ) -> HostResult<()> {
        if !self.clears_keys {
            self.fatal
                .violation("it called clear-once, but only a sink planned as `clears_keys` may");
        }
        let connection = self.handles.get_mut(&connection)?;
        Ok(self.fatal.guard(connection.clear_once(keys, &self.access)).await)
    }

    async fn apply_once(
        &mut self,
        connection: Resource<Connection>,
        commands: wit::Commands,
    ) -> HostResult<()> {
        if !self.commits_once {
            self.fatal.violation("it called apply-once outside the commit of an exactly-once sink");
        }
        let connection = self.handles.get_mut(&connection)?;
        let apply = async {
            let pipeline = connection.admit(commands, true)?;
            if record_skipped(&self.access, &pipeline) {
                return Ok(());
            }
            connection.check_remote_readers(&pipeline, &self.access).await?;
            let Connection { session, name, .. } = connection;
            Markers::new(session, &self.access, name).apply(&pipeline).await
        };
        Ok(self.fatal.guard(apply).await)
    }

    async fn rely_on_keys(&mut self, connection: Resource<Connection>) -> HostResult<()> {
        let session = &self.handles.get(&connection)?.session;
        let (deployment, topology) = (session.deployment.clone(), session.topology.clone());
        Ok(self.fatal.guard(deployment.rely_on_keys(&topology)).await)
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
    ) -> HostResult<bool> {
        let connection = self.handles.get_mut(&connection)?;
        let unused = connection.temporary(&key);
        Ok(self.fatal.guard(dumps::can_restore(&mut connection.session, &unused, version)).await)
    }

    async fn consume(&mut self, connection: Resource<Connection>) -> HostResult<Resource<Inbox>> {
        let has_inbox = self.usage().consumer.is_some();
        let session = &self.handles.get(&connection)?.session;
        let start = async {
            match &session.deployment.grant.feed {
                Some(feed) if !has_inbox => Consumer::start(session, feed, &self.access.services).await,
                Some(_) => Err(self.fatal.violation("it opened a second inbox")),
                None => Err(self.fatal.violation(
                    "it tried to take messages; that takes a source whose block names them in `consume`",
                )),
            }
        };
        let started = self.fatal.guard(start).await;
        let inbox = started.map(|consumer| self.usage().consumer = Some(consumer)).map(|()| Inbox);
        self.hold(inbox)
    }

    async fn drop(&mut self, connection: Resource<Connection>) -> wasmtime::Result<()> {
        self.handles.delete(connection)?;
        self.usage().connections -= 1;
        Ok(())
    }
}

impl wit::HostListing for Sandbox {
    async fn poll(&mut self, listing: Resource<Listing>) -> HostResult<Option<u64>> {
        Ok(self.fatal.guard(self.handles.get_mut(&listing)?.poll()).await)
    }

    async fn read(
        &mut self,
        listing: Resource<Listing>,
        position: u64,
        max: u32,
    ) -> HostResult<wit::Page> {
        let page = self.handles.get(&listing)?.read(position, max);
        let page = page.map(|(items, next)| wit::Page { items: items.into(), next });
        Ok(page.map_err(|fault| self.fatal.fail(fault).into()))
    }

    async fn keep(&mut self, listing: Resource<Listing>) -> HostResult<String> {
        let listing = self.handles.get_mut(&listing)?;
        Ok(self.fatal.guard(async { listing.keep(checkpoint_files(&self.access)?) }).await)
    }

    async fn restore(&mut self, name: String) -> HostResult<Resource<Listing>> {
        let restore = async { Listing::restore(&name, checkpoint_files(&self.access)?) };
        let listing = self.fatal.guard(restore).await;
        self.hold(listing)
    }

    async fn section(
        &mut self,
        listing: Resource<Listing>,
        pattern: u32,
    ) -> HostResult<Resource<Listing>> {
        let section = self.handles.get(&listing)?.section(pattern);
        self.hold(section.map_err(|fault| self.fatal.fail(fault).into()))
    }

    async fn collect(&mut self) -> HostResult<Resource<Listing>> {
        self.hold(Ok(Listing::collect()))
    }

    async fn add(&mut self, listing: Resource<Listing>, names: wit::Packed) -> HostResult<()> {
        self.usage().collected += names.offsets.len().saturating_sub(1) as u64;
        if self.usage().collected > self.balance.delivered {
            self.fatal.violation("it collected more names than it was given rows");
        }
        let listing = self.handles.get_mut(&listing)?;
        let names = Packed::checked(names.offsets, names.data);
        let add = async { listing.add(&names.map_err(|attempt| self.fatal.violation(attempt))?) };
        Ok(self.fatal.guard(add).await)
    }

    async fn drop(&mut self, listing: Resource<Listing>) -> wasmtime::Result<()> {
        self.handles.delete(listing)?;
        Ok(())
    }
}

fn checkpoint_files(access: &Access) -> Result<&CheckpointFiles, Fault> {
    let checkpoint_files = access.services.checkpoint_files.as_deref();
    checkpoint_files
        .ok_or_else(|| fault!("it used a kept listing, but this job stores no checkpoints"))
}

impl wit::HostInbox for Sandbox {
    async fn receive(
        &mut self,
        _: Resource<Inbox>,
        max: u32,
        timeout_ms: u32,
    ) -> HostResult<wit::Packed> {
        let Some(consumer) = &mut self.extensions.get_mut::<Usage>().consumer else {
            wasmtime::bail!("its inbox is closed")
        };
        let messages =
            consumer.receive(max.max(1) as usize, Duration::from_millis(timeout_ms.into()));
        Ok(self.fatal.guard(messages).await.map(Into::into))
    }

    async fn acknowledge(&mut self, _: Resource<Inbox>, count: u64) -> wasmtime::Result<()> {
        if let Some(consumer) = &mut self.extensions.get_mut::<Usage>().consumer {
            // A fault is kept as fatal, and ends the instance when this call returns.
            let _ = self.fatal.guard(consumer.acknowledge(count as usize)).await;
        }
        Ok(())
    }

    async fn drop(&mut self, inbox: Resource<Inbox>) -> wasmtime::Result<()> {
        self.handles.delete(inbox)?;
        Ok(())
    }
}
