//! The `files` interface.

use std::cmp::Reverse;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use cap_std::fs::Dir;
use rtunnel_contract::{Fault, Role, fault};
use wasmtime::component::Resource;

use super::grant::Place;
use super::guard::{Guard, LEADS_OUT, Refusal};
use super::pattern::Fit;
use super::syncs::Syncs;
use super::wit::{Entry, Host, HostReader, HostWriter, Kind};
use super::{Grant, limits};
use crate::sandbox::{Answer, HostResult, Sandbox, process};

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
    /// To write, in a folder that may only be on the way to what the job names.
    MakeFolder,
}

enum Stop {
    Failed(io::Error),
    Refused(Refusal),
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        // This is how `cap-std` says that a link leads out, which an absolute one always does.
        if error.kind() == io::ErrorKind::PermissionDenied && error.raw_os_error().is_none() {
            return Self::Refused(LEADS_OUT.into());
        }
        Self::Failed(error)
    }
}

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

fn failed(verb: &str, path: &str, error: &io::Error) -> Fault {
    fault!("cannot {verb} {path}: {error}")
}

impl Sandbox {
    /// Several patterns may share a folder. The innermost root comes first, since it may be a link.
    fn places(&self, need: Need, path: &str) -> Result<Vec<Place<'_>>, Stop> {
        let is_sink = self.access.role == Role::Sink;
        let grants = || self.access.grants.all::<Grant>();
        let mut places: Vec<_> = grants().filter_map(|grant| grant.place(path.as_ref())).collect();
        places.retain(|place| {
            place.fit == Fit::Within || matches!(need, Need::Look | Need::MakeFolder)
        });
        places.sort_by_key(|place| (Reverse(place.fit), place.below.as_os_str().len()));
        Err(Stop::Refused(match need {
            Need::Read if is_sink => "a sink may only write files".into(),
            Need::Write | Need::MakeFolder if !is_sink => "only a sink may write files".into(),
            _ if !places.is_empty() => return Ok(places),
            _ if grants().next().is_none() => "that takes a running plugin that declares `files`, and a block whose `path` or `tmp_path` holds it".into(),
            _ => {
                let granted: Vec<_> = grants().take(5).map(Grant::to_string).collect();
                format!("its `path` or `tmp_path` does not name that, only {}", granted.join(", "))
            }
        }))
    }

    /// A refusal fails the job, whatever the plugin makes of it.
    fn attempt<T>(
        &self,
        verb: &str,
        path: &str,
        work: impl FnOnce() -> Result<T, Stop>,
    ) -> Answer<T> {
        self.fatal.check()?;
        Ok(work().map_err(|stop| match stop {
            Stop::Failed(error) if process::is_out_of_descriptors(&error) => {
                self.fatal.fail(failed(verb, path, &error))
            }
            Stop::Failed(error) => failed(verb, path, &error),
            Stop::Refused(reason) => {
                self.fatal.violation(format_args!("it tried to {verb} {path:.300}, but {reason}"))
            }
        })?)
    }

    fn syncs(&mut self) -> Arc<Syncs> {
        self.extensions.get_mut::<Arc<Syncs>>().clone()
    }

    fn guard<'a>(&'a self, place: &'a Place<'a>) -> io::Result<Guard<'a>> {
        Guard::new(place, &self.access.services.protected)
    }

    /// Does the work under the first grant that allows it.
    fn at<T>(
        &self,
        need: Need,
        path: &str,
        work: impl Fn(&Place, &Guard) -> Result<T, Stop>,
    ) -> Result<T, Stop> {
        let mut refusal = None;
        for place in self.places(need, path)? {
            match work(&place, &self.guard(&place)?) {
                Err(Stop::Refused(reason)) => _ = refusal.get_or_insert(reason),
                done => return done,
            }
        }
        Err(Stop::Refused(refusal.unwrap_or_default()))
    }

    /// A dry run shows the change, and gives `imagined` for its result.
    fn change<T>(
        &self,
        verb: &str,
        path: &str,
        imagined: T,
        work: impl FnOnce() -> io::Result<T>,
    ) -> Result<T, Stop> {
        if !self.access.skips_writes() {
            return Ok(work()?);
        }
        self.access.record_skipped(verb, [path]);
        Ok(imagined)
    }

    fn entry(&self, path: &str) -> Result<Option<Entry>, Stop> {
        let mut seen = Vec::new();
        for place in self.places(Need::Look, path)? {
            let guard = self.guard(&place)?;
            match guard.check_name() {
                Ok(()) => seen.extend(place.status()?.and_then(|entry| guard.shown(entry))),
                Err(refusal) if seen.is_empty() => return Err(refusal.into()),
                Err(_) => {}
            }
            if seen.last().is_some_and(|entry| entry.kind != Kind::Other) {
                break;
            }
        }
        Ok(seen.pop())
    }

    /// What any of the grants shows of the folder.
    fn list(&self, folder: &str) -> Result<Vec<Entry>, Stop> {
        let found = self.at(Need::Look, folder, |place, guard| {
            // This tells a plugin whether a link that it cannot follow hides a whole folder.
            if guard.is_link_to_no_folder() {
                return Ok(guard.check_name().map(|()| Vec::new())?);
            }
            guard.check_target(true)?;
            Ok(place.entries()?)
        })?;
        let mut shown = Vec::new();
        for place in self.places(Need::Look, folder)? {
            let guard = self.guard(&place)?;
            if self.access.role != Role::Sink {
                guard.check_hides_no_input(&found).map_err(io::Error::other)?;
            }
            shown.extend(guard.listed(&found));
        }
        let order = |entry: &Entry| entry.kind == Kind::Other;
        shown.sort_by(|a, b| (&a.name, order(a)).cmp(&(&b.name, order(b))));
        shown.dedup_by(|next, kept| next.name == kept.name);
        Ok(shown)
    }
}

impl Host for Sandbox {
    fn status(&mut self, path: String) -> HostResult<Option<Entry>> {
        if let Some(&size) = self.access.dry_run.lock().files.get(&path) {
            let name = Path::new(&path).file_name().unwrap_or_default().to_string_lossy().into();
            return Ok(Ok(Some(Entry { name, kind: Kind::File, link: false, size, modified: 0 })));
        }
        Ok(self.attempt("look at", &path, || self.entry(&path)))
    }

    fn entries(&mut self, folder: String) -> HostResult<Vec<Entry>> {
        Ok(self.attempt("list", &folder, || self.list(&folder)))
    }

    fn absolute(&mut self, path: String) -> HostResult<String> {
        Ok(self.attempt("locate", &path, || {
            let place = self.places(Need::Look, &path)?.swap_remove(0);
            let absolute = std::path::absolute(place.root().join(&place.below))?;
            Ok(absolute.components().as_path().to_string_lossy().into())
        }))
    }

    fn make_folder(&mut self, path: String) -> HostResult<()> {
        let (verb, syncs) = ("make the folder", self.syncs());
        let make = |place: &Place, guard: &Guard| {
            guard.check_target(true)?;
            limits::note_new(&self.access, place);
            self.change(verb, &path, (), || place.make_folder(&syncs))
        };
        Ok(self.attempt(verb, &path, || self.at(Need::MakeFolder, &path, make)))
    }

    fn rename(&mut self, source: String, target: String) -> HostResult<()> {
        let (verb, syncs) = (format!("move {source:.300} to"), self.syncs());
        let rename = |from: &Place, guard: &Guard| {
            guard.check_move()?;
            guard.check_holds_no_link()?;
            limits::check_change(&self.access, from)?;
            self.at(Need::Write, &target, |to, guard| {
                guard.check_move()?;
                limits::check_change(&self.access, to)?;
                limits::note_new(&self.access, to);
                self.change(&verb, &target, (), || from.rename_to(to, &syncs))
            })
        };
        Ok(self.attempt(&verb, &target, || self.at(Need::Write, &source, rename)))
    }

    fn remove(&mut self, path: String) -> HostResult<bool> {
        let remove = |place: &Place, guard: &Guard| {
            guard.check_removal()?;
            if guard.holds_protected() {
                return Ok(false);
            }
            limits::check_change(&self.access, place)?;
            self.change("remove", &path, true, || place.remove())
        };
        Ok(self.attempt("remove", &path, || self.at(Need::Write, &path, remove)))
    }

    fn defer_syncs(&mut self) -> wasmtime::Result<()> {
        self.syncs().defer();
        Ok(())
    }

    fn finish_syncs(&mut self) -> HostResult<()> {
        let finished = self.syncs().finish();
        Ok(finished.map_err(|error| self.fatal.fail(failed("sync", "its files", &error)).into()))
    }
}

impl HostReader for Sandbox {
    fn open(&mut self, path: String) -> HostResult<Resource<Reader>> {
        let open = |place: &Place, guard: &Guard| {
            guard.check_target(false)?;
            limits::check_read(&self.access, place)?;
            Ok(place.open()?)
        };
        let opened = self.attempt("read", &path, || self.at(Need::Read, &path, open));
        self.hold(opened.map(|file| Reader { file, path }))
    }

    fn read(&mut self, reader: Resource<Reader>, position: u64, max: u32) -> HostResult<Vec<u8>> {
        let Reader { file, path } = self.handles.get(&reader)?;
        let mut buffer = vec![0; max.min(MAX_READ_BYTES) as usize];
        let read = file.read_at(&mut buffer, position).map(|length| buffer.truncate(length));
        let read = read.map_err(|error| self.fatal.fail(failed("read", path, &error)).into());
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
    ) -> HostResult<()> {
        let writer = self.handles.get(writer)?;
        let fail = |error| self.fatal.fail(failed("write", &writer.path, &error));
        let work = || writer.file.as_ref().map_or(Ok(()), |(file, folder)| work(file, folder));
        Ok(self.fatal.check().and_then(|()| work().map_err(fail)).map_err(Into::into))
    }
}

impl HostWriter for Sandbox {
    fn open(&mut self, path: String, append: bool) -> HostResult<Resource<Writer>> {
        let syncs = self.syncs();
        let create = |place: &Place, guard: &Guard| {
            guard.check_target(false)?;
            limits::check_change(&self.access, place)?;
            limits::note_new(&self.access, place);
            self.change("write", &path, None, || place.create(append, &syncs).map(Some))
        };
        let created = self.attempt("write", &path, || self.at(Need::Write, &path, create));
        self.hold(created.map(|file| Writer { file, path }))
    }

    fn write(&mut self, writer: Resource<Writer>, data: Vec<u8>) -> HostResult<()> {
        if self.access.skips_writes() {
            let path = self.handles.get(&writer)?.path.clone();
            *self.access.dry_run.lock().files.entry(path).or_default() += data.len() as u64;
            self.access.record_skipped_lines("|", &data);
        }
        let path = &self.handles.get(&writer)?.path;
        let count = || Ok(limits::count_written(&self.access, data.len())?);
        if let Err(refusal) = self.attempt("write", path, count) {
            return Ok(Err(refusal));
        }
        self.write_file(&writer, |mut file, _| file.write_all(&data))
    }

    fn sync(&mut self, writer: Resource<Writer>) -> HostResult<()> {
        let syncs = self.syncs();
        self.write_file(&writer, |file, folder| {
            syncs.file(file.try_clone()?)?;
            syncs.folder(folder, Path::new(""))
        })
    }

    fn drop(&mut self, writer: Resource<Writer>) -> wasmtime::Result<()> {
        self.handles.delete(writer)?;
        Ok(())
    }
}
