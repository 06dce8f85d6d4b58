//! A component on its way into `RTUNNEL_HOME`.

use std::sync::Arc;

use anyhow::Result;
use rtunnel_job::diagnostics::{Secrets, printable_line};

use super::fetch::{Fetched, Pin, fetch};
use super::mapping::{Installed, Provided};
use super::{Component, Runtime};
use crate::sandbox::Limits;

/// It has passed its checks, and may be installed.
pub struct Candidate {
    pub name: String,
    pub entry: Installed,
    pub component: Arc<Component>,
    pub bytes: Vec<u8>,
}

impl Candidate {
    /// From a file, a URL or a registry.
    pub fn fetch(runtime: &Arc<Runtime>, source: &str, pin: Pin) -> Result<Self> {
        Self::new(runtime, fetch(source, pin, &runtime.io)?, origin(source))
    }

    pub(super) fn new(runtime: &Arc<Runtime>, fetched: Fetched, origin: String) -> Result<Self> {
        let Fetched { bytes, digest } = fetched;
        let component = Component::load(runtime, &bytes, Limits::default())?;
        let description = &component.description;
        let provides = description.plugins.iter().map(|spec| Provided {
            role: spec.role,
            name: spec.name.clone(),
            capabilities: spec.capabilities.clone(),
        });
        let entry = Installed {
            version: description.version.clone(),
            sha256: component.sha256().into(),
            origin,
            digest,
            provides: provides.collect(),
        };
        Ok(Self { name: description.name.clone(), entry, component: Arc::new(component), bytes })
    }
}

/// The source as it is recorded and shown: a full path, or a URL without its login and query.
pub fn origin(source: &str) -> String {
    if source.contains("://") {
        let url = source.split('?').next().unwrap_or_default();
        // What follows the `@` of a digest is no host.
        let (url, digest) = url.find("@sha256:").map_or((url, ""), |at| url.split_at(at));
        return printable_line(&(Secrets::default().mask_url(url) + digest));
    }
    printable_line(&std::path::absolute(source).unwrap_or(source.into()).display().to_string())
}
