//! `rediswriter`: a command for each record. The host reads the options about connecting.

mod expiry;
mod layout;
mod options;

use std::rc::Rc;

use layout::Layout;
use options::Options;
use rtunnel_redis_output::{Output, Refusals};
use rtunnel_sdk::{
    Batch, Capability, Context, Plan, Plugin, PluginSpec, Prepared, Result, Sink, fault,
};

pub struct RedisWriter {
    layout: Rc<Layout>,
    output: Output<Layout>,
}

impl Plugin for RedisWriter {
    fn describe() -> PluginSpec {
        let help = "Writes records as strings, or into lists, sets, sorted sets or hashes.";
        PluginSpec::new("datax.rediswriter", help).uses(Capability::Redis).options(Options::specs())
    }

    fn new(context: &Context) -> Result<Self> {
        let refusals = Refusals::BadRow("check `writeMode.type`, or delete the key");
        let layout = Rc::new(context.options::<Options>()?.into_layout()?);
        Ok(Self { layout, output: Output::new(context, false, refusals) })
    }
}

impl Sink for RedisWriter {
    fn plan(&self) -> Result<Plan> {
        if self.layout.settings.expiry.is_past() {
            let message = "`expireTime` is in the past, so each key would be deleted as soon as it is written; \
                           give a later Unix time, or 0 for no expiry";
            return Err(fault!("{message}").at("expireTime"));
        }
        let mut plan = Plan::default();
        plan.appends = self.layout.settings.action.appends();
        plan.prefers_exactly_once = plan.appends;
        Ok(plan)
    }

    fn open(&mut self, _states: Vec<Vec<u8>>) -> Result<()> {
        self.output.open(None)
    }

    fn write(&mut self, batch: Batch) -> Result<()> {
        self.output.write(batch, self.layout.clone())?;
        self.layout.tally.borrow_mut().flush()
    }

    fn flush(&mut self) -> Result<()> {
        self.output.flush()
    }

    fn prepare_commit(&mut self, _checkpoint: u64, _last: bool) -> Result<Prepared> {
        Ok(Prepared { commit: self.output.prepare_commit()?, state: None })
    }

    fn commit(&mut self, _checkpoint: u64, commits: Vec<Vec<u8>>, _last: bool) -> Result<()> {
        self.output.commit(commits)
    }
}

#[cfg(test)]
mod tests;
