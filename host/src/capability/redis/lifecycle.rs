//! The capability's hooks: what the host does at a stage's servers, around the plugin's own work.

use rtunnel_contract::{Capability as Name, Fault, OptionSpec, Role, fault};
use rtunnel_job::{Node, Problem};
use wasmtime::component::{HasSelf, Linker};

use super::binding::Usage;
use super::commit::{self, MARKER_PREFIX, Markers};
use super::connection::{Connection, StageWide, deployments, open};
use super::policy::{
    Feed, Grant, JobWide, RemoteReader, RemoteReaders, options, outline, rdb_files,
};
use super::{follow, saved_state, wit};
use crate::capability::{Capability, GrantRequest, Pending, Support};
use crate::sandbox::{Access, Sandbox};

fn connection_names(stage: &Access) -> impl Iterator<Item = &str> {
    stage.grants.named::<Grant>().map(|(name, _)| name)
}

pub struct Redis;

impl Capability for Redis {
    fn name(&self) -> Name {
        Name::Redis
    }

    fn link(&self, linker: &mut Linker<Sandbox>) -> wasmtime::Result<()> {
        follow::link(linker)?;
        super::ledger::link(linker)?;
        wit::add_to_linker::<_, HasSelf<_>>(linker, |sandbox| sandbox)
    }

    fn options(&self, role: Role) -> Vec<OptionSpec> {
        options::specs(role)
    }

    fn withholds(&self, key: &str, value: &Node) -> bool {
        options::is_credential(key, value)
    }

    fn reaches_servers(&self) -> bool {
        true
    }

    fn grant(&self, request: &mut GrantRequest) -> Result<(), Problem> {
        let (role, mut required) = (request.plugin.role, request.declares_only(Name::Redis));
        if rdb_files::takes_files(request.plugin) {
            let GrantRequest { reader, block, plugin, .. } = *request;
            rdb_files::check_options(reader, block, plugin, &options::connection_specs(role))?;
            required = block.option("path").is_none();
        }
        for (name, mut grant) in options::grants(request.reader, request.block, role, required)? {
            if !request.is_bundled && !grant.keys.is_narrowed() {
                return Err(options::lacks_key_patterns(request.reader, request.block, &name));
            }
            if name.is_empty() {
                grant.follow = follow::Follow::read(request, &grant)?;
            }
            if let Some(members) = request.plugins_view(&name) {
                members.retain(|key, value| !self.withholds(key, value));
            }
            request.add(Name::Redis, &name, grant);
        }
        Ok(())
    }

    fn check_beside(&self, stage: &Access, all: &[&Access]) -> Result<(), Fault> {
        follow::enlist(stage);
        outline::check_beside(stage, all)
    }

    fn how_to_grant(&self) -> &'static str {
        "add host = \"HOST\" and sandbox.keys = [\"PREFIX:*\"]"
    }

    fn can_skip_writes(&self) -> bool {
        true
    }

    fn keeps_position(&self, source: &Access) -> bool {
        source.grants.all::<Grant>().any(|grant| matches!(grant.feed, Some(Feed::Lists(_))))
    }

    fn cluster_support(&self, stage: &Access, engine: &str) -> Support {
        match stage.grants.all::<Grant>().any(|grant| grant.follow.is_some()) {
            true => Support::Refused(
                fault!("`follow.start` works only on the built-in engine, and not on {engine}; run the job with --engine local")
                    .at("follow.start"),
            ),
            false => Support::Allowed,
        }
    }

    fn describe_sources<'a>(
        &self,
        sink: &'a Access,
        sources: &'a [&Access],
    ) -> Pending<'a, Option<String>> {
        Box::pin(async move {
            let mut readers = Vec::new();
            for source in sources {
                readers.extend(RemoteReader::of(source, sink).await);
            }
            Ok((!readers.is_empty()).then(|| serde_json::to_string(&readers)).transpose()?)
        })
    }

    fn watch_sources(&self, sink: &Access, described: &str) -> Result<(), Fault> {
        let readers: Vec<RemoteReader> = serde_json::from_str(described)?;
        sink.extensions
            .get::<StageWide>()
            .remote_readers
            .get_or_init(|| RemoteReaders::new(&readers));
        Ok(())
    }

    fn restore(&self, stage: &Access, saved: &str) -> Result<(), Fault> {
        saved_state::restore(stage, saved)
    }

    fn was_exactly_once(&self, saved: &str) -> bool {
        saved_state::was_exactly_once(saved)
    }

    fn preflight<'a>(&self, stage: &'a Access) -> Pending<'a> {
        Box::pin(async {
            for name in connection_names(stage) {
                let Connection { session, database, .. } = open(stage, name).await?;
                if let Some(files) = &stage.services.checkpoint_files {
                    let cleared = session.deployment.saved_state.lock().cleared.all(files)?;
                    database.note_cleared(cleared, stage).await;
                }
            }
            Ok(())
        })
    }

    fn source_support<'a>(&self, source: &'a Access) -> Pending<'a, Support> {
        Box::pin(follow::support(source))
    }

    fn exactly_once_support<'a>(&self, sink: &'a Access) -> Pending<'a, Support> {
        Box::pin(async {
            for name in connection_names(sink) {
                let mut session = open(sink, name).await?.session;
                if let Some(refusal) = Markers::new(&mut session, sink, name).probe().await? {
                    let fault = fault!(
                        "`is_exactly_once` needs scripts: EVAL, and GET, SET and DEL on keys that start with `{MARKER_PREFIX}`. {refusal}"
                    );
                    return Ok(Support::Refused(fault.at("is_exactly_once")));
                }
            }
            Ok(Support::Allowed)
        })
    }

    fn begin(&self, stage: &Access, exactly_once: bool) {
        for deployment in deployments(stage).values() {
            deployment.saved_state.lock().ledger.in_use = exactly_once;
        }
    }

    fn check_settled(&self, instance: &mut Sandbox) -> Result<(), Fault> {
        instance.extensions.get_mut::<Usage>().check_settled()
    }

    fn check_durable<'a>(&self, sink: &'a Access) -> Pending<'a> {
        Box::pin(commit::audit(sink))
    }

    fn snapshot(&self, stage: &Access) -> Result<Option<String>, Fault> {
        saved_state::snapshot(stage)
    }

    fn end_input(&self, sink: &Access) {
        sink.services.extensions.get::<JobWide>().end_reading();
    }

    fn after_commit<'a>(&self, stage: &'a Access) -> Pending<'a> {
        Box::pin(async {
            for (name, deployment) in deployments(stage) {
                let ledger = deployment.saved_state.lock().ledger.clone();
                if !(ledger.applied.is_empty() && ledger.retired.is_empty()) {
                    let mut session = open(stage, &name).await?.session;
                    let mut markers = Markers::new(&mut session, stage, &name);
                    markers.sweep().await?;
                    markers.verify().await?;
                }
            }
            Ok(())
        })
    }

    fn retire_markers(&self, stage: &Access) {
        commit::retire_markers(stage);
    }

    fn expire_markers<'a>(&self, stage: &'a Access) -> Pending<'a> {
        Box::pin(async {
            for name in connection_names(stage) {
                Markers::new(&mut open(stage, name).await?.session, stage, name).expire().await?;
            }
            Ok(())
        })
    }

    fn finish(&self, stage: &Access) {
        stage.services.extensions.get::<follow::Board>().finish();
    }

    fn close<'a>(&self, instance: &'a mut Sandbox) -> Pending<'a> {
        Box::pin(instance.extensions.get_mut::<Usage>().give_back(&instance.access))
    }
}
