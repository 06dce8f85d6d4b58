//! The job's own copy of an engine's jar.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use zip::write::SimpleFileOptions;

use crate::engine::worker::frame::{Frame, PROTOCOL, tag};
use crate::plan::Plan;

/// What the jar needs to know of the job, as names and values by turns. `Outline.java` reads it.
pub struct Outline(Frame);

impl Outline {
    pub fn of(plan: &Plan) -> Self {
        let mut outline = Self(Frame { number: PROTOCOL, ..Frame::default() });
        outline.add("name", &plan.settings.name);
        outline.add("id", plan.stages[0].context.job.id);
        outline.add("platform", format!("{} on {}", std::env::consts::OS, std::env::consts::ARCH));
        outline
    }

    pub fn add(&mut self, name: &str, value: impl ToString) {
        self.0.add(tag::TEXT, name);
        self.0.add(tag::TEXT, value.to_string());
    }
}

/// Adds the outline, this binary and the `resources` to a copy of `base`. The resources hold the
/// job's secrets, so `folder` must be private.
pub fn write_jar(
    base: &Path,
    folder: &Path,
    outline: &Outline,
    resources: &[(&str, Vec<u8>)],
) -> anyhow::Result<PathBuf> {
    let path = folder.join("rtunnel-job.jar");
    let write = || -> anyhow::Result<()> {
        io::copy(&mut File::open(base)?, &mut File::create(&path)?)?;
        let mut jar =
            zip::ZipWriter::new_append(File::options().read(true).write(true).open(&path)?)?;
        let stored =
            SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
        jar.start_file("rtunnel/outline", stored)?;
        outline.0.write(&mut jar)?;
        for (name, content) in resources {
            jar.start_file(format!("rtunnel/{name}"), stored)?;
            jar.write_all(content)?;
        }
        jar.start_file("rtunnel/binary", stored)?;
        io::copy(&mut File::open(std::env::current_exe()?)?, &mut jar)?;
        Ok(jar.finish().map(drop)?)
    };
    write().with_context(|| {
        format!("cannot make the job's jar {} from {}", path.display(), base.display())
    })?;
    Ok(path)
}
