//! The `files` interface.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use cap_std::fs::Dir;
use rtunnel_contract::{Fault, Role, fault};
use wasmtime::component::Resource;

use super::disk::sync_folder;
use super::grant::Place;
use crate::capability::Sandbox;
use crate::capability::bindings::Answer;
use crate::capability::bindings::imports::files::{Entry, Host, HostReader, HostWriter, Kind};

const MAX_READ_BYTES: u32 = 4 << 20;

pub struct Reader {
    file: File,
    path: String,
}

pub struct Writer {
    /// With its folder. None in a dry run.
    file: Option<(File, Dir)>,
    path: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Need {
    Look,
    Read,
    Write,
}

fn failed(verb: &str, path: &str, error: &io::Error) -> Fault {
    // This is how `cap-std` says that a link leads out.
    if error.kind() == io::ErrorKind::PermissionDenied && error.raw_os_error().is_none() {
        return fault!("cannot {verb} {path}: a link leads out of the folder that the job names");
    }
    fault!("cannot {verb} {path}: {error}")
}

impl Sandbox {
    /// Of several grants the innermost counts, since its root may be a link.
    fn granted_place(&self, path: &str) -> Option<Place<'_>> {
        let places = self.access.grants.files.iter().filter_map(|grant| grant.place(path.as_ref()));
        places.min_by_key(|place| place.below.as_os_str().len())
    }

    fn place(&self, need: Need, verb: &str, path: &str) -> Result<Place<'_>, Fault> {
        self.verdict.check()?;
        let is_sink = self.access.role == Role::Sink;
        let reason = match (need, self.granted_place(path)) {
            (Need::Read, _) if is_sink => "a sink may only write files",
            (Need::Write, _) if !is_sink => "only a sink may write files",
            (_, Some(place)) => return Ok(place),
            (_, None) => {
                "that takes a running plugin that declares `files`, and a block whose `path` or `tmp_path` holds it"
            }
        };
        Err(self.verdict.violation(format_args!("it tried to {verb} {path:.300}, but {reason}")))
    }

    fn on_disk<T>(
        &self,
        need: Need,
        verb: &str,
        path: &str,
        work: impl FnOnce(&Place) -> io::Result<T>,
    ) -> Answer<T> {
        Ok(work(&self.place(need, verb, path)?).map_err(|error| failed(verb, path, &error))?)
    }
}

impl Sandbox {
    /// A dry run shows the change, and gives `imagined` for its result.
    fn change<T>(
        &self,
        verb: &str,
        path: &str,
        imagined: T,
        work: impl FnOnce(&Place) -> io::Result<T>,
    ) -> Answer<T> {
        self.on_disk(Need::Write, verb, path, |place| {
            if !self.access.is_rehearsing() {
                return work(place);
            }
            self.access.rehearse_statement(verb, [path]);
            Ok(imagined)
        })
    }
}

impl Host for Sandbox {
    fn status(&mut self, path: String) -> wasmtime::Result<Answer<Option<Entry>>> {
        if let Some(&size) = self.access.rehearsal.lock().files.get(&path) {
            let name = Path::new(&path).file_name().unwrap_or_default().to_string_lossy().into();
            return Ok(Ok(Some(Entry { name, kind: Kind::File, link: false, size, modified: 0 })));
        }
        Ok(self.on_disk(Need::Look, "look at", &path, |place| place.status()))
    }

    fn entries(&mut self, folder: String) -> wasmtime::Result<Answer<Vec<Entry>>> {
        let found = self.on_disk(Need::Look, "list", &folder, |place| place.entries());
        let is_granted = |entry: &Entry| {
            self.granted_place(&Path::new(&folder).join(&entry.name).to_string_lossy()).is_some()
        };
        Ok(found.map(|entries| entries.into_iter().filter(is_granted).collect()))
    }

    fn absolute(&mut self, path: String) -> wasmtime::Result<Answer<String>> {
        let absolute = |place: &Place| std::path::absolute(place.root.join(&place.below));
        let found = self.on_disk(Need::Look, "locate", &path, absolute);
        Ok(found.map(|path| path.components().as_path().to_string_lossy().into()))
    }

    fn make_folder(&mut self, path: String) -> wasmtime::Result<Answer<()>> {
        Ok(self.change("make the folder", &path, (), |place| place.make_folder()))
    }

    fn rename(&mut self, source: String, target: String) -> wasmtime::Result<Answer<()>> {
        let verb = format!("move {source} to");
        let from = self.place(Need::Write, "move", &source).map_err(Into::into);
        Ok(from.and_then(|from| self.change(&verb, &target, (), |to| from.rename_to(to))))
    }

    fn remove(&mut self, path: String) -> wasmtime::Result<Answer<bool>> {
        Ok(self.change("remove", &path, true, |place| place.remove()))
    }
}

impl HostReader for Sandbox {
    fn open(&mut self, path: String) -> wasmtime::Result<Answer<Resource<Reader>>> {
        let opened = self.on_disk(Need::Read, "read", &path, |place| place.open());
        self.hold(opened.map(|file| Reader { file, path }))
    }

    fn read(
        &mut self,
        reader: Resource<Reader>,
        position: u64,
        max: u32,
    ) -> wasmtime::Result<Answer<Vec<u8>>> {
        let Reader { file, path } = self.handles.get(&reader)?;
        let mut buffer = vec![0; max.min(MAX_READ_BYTES) as usize];
        let read = file.read_at(&mut buffer, position).map(|length| buffer.truncate(length));
        let read = read.map_err(|error| self.verdict.fail(failed("read", path, &error)).into());
        Ok(read.map(|()| buffer))
    }

    fn drop(&mut self, reader: Resource<Reader>) -> wasmtime::Result<()> {
        self.handles.delete(reader)?;
        Ok(())
    }
}

impl Sandbox {
    fn write_file(
        &self,
        writer: &Resource<Writer>,
        work: impl FnOnce(&File, &Dir) -> io::Result<()>,
    ) -> wasmtime::Result<Answer<()>> {
        let writer = self.handles.get(writer)?;
        let fail = |error| self.verdict.fail(failed("write", &writer.path, &error));
        let work = || writer.file.as_ref().map_or(Ok(()), |(file, folder)| work(file, folder));
        Ok(self.verdict.check().and_then(|()| work().map_err(fail)).map_err(Into::into))
    }
}

impl HostWriter for Sandbox {
    fn open(&mut self, path: String, append: bool) -> wasmtime::Result<Answer<Resource<Writer>>> {
        let created = self.change("write", &path, None, |place| place.create(append).map(Some));
        self.hold(created.map(|file| Writer { file, path }))
    }

    fn write(&mut self, writer: Resource<Writer>, data: Vec<u8>) -> wasmtime::Result<Answer<()>> {
        if self.access.is_rehearsing() {
            let path = self.handles.get(&writer)?.path.clone();
            *self.access.rehearsal.lock().files.entry(path).or_default() += data.len() as u64;
            String::from_utf8_lossy(&data)
                .lines()
                .for_each(|line| self.access.rehearse_statement(&format!("| {line}"), [""; 0]));
        }
        self.write_file(&writer, |mut file, _| file.write_all(&data))
    }

    fn sync(&mut self, writer: Resource<Writer>) -> wasmtime::Result<Answer<()>> {
        self.write_file(&writer, |file, folder| {
            file.sync_all()?;
            sync_folder(folder, Path::new(""))
        })
    }

    fn drop(&mut self, writer: Resource<Writer>) -> wasmtime::Result<()> {
        self.handles.delete(writer)?;
        Ok(())
    }
}
