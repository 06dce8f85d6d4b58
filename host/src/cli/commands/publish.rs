//! `publish-plugin`.

use std::path::Path;

use anyhow::Context;

use crate::cli::{Failure, print, with_runtime};
use crate::plugin::registry::{Repository, reference_in};
use crate::plugin::{self, Candidate, Pin};

pub fn publish(file: &Path, target: &str) -> Result<(), Failure> {
    let cannot = || format!("cannot publish {} to {}", file.display(), plugin::origin(target));
    let reference =
        reference_in(target).context("the target must be like oci://HOST[:PORT]/TEAM/NAME:TAG")?;
    with_runtime(|runtime| {
        let repository = Repository::open(reference, &runtime.io).with_context(cannot)?;
        let Candidate { component, bytes, .. } =
            Candidate::fetch(&runtime, &file.to_string_lossy(), Pin::default())
                .with_context(cannot)?;
        let digest = repository.push(bytes, &component).with_context(cannot);
        let digest = digest.map_err(|error| Failure::Failed(error.into()))?;
        print(&format!(
            "Published {} (SHA-256 {})\n  as {target}\n  with the digest {digest}",
            component.title(),
            component.sha256()
        ))
    })
}
