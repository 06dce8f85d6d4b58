//! File operations at a granted place.
//!
//! The root is the user's own choice, so it may be a link. Everything below it goes through
//! `cap-std`.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use cap_std::ambient_authority;
use cap_std::fs::{Dir, Metadata, MetadataExt, OpenOptions};

use super::grant::Place;
use super::syncs::Syncs;
use super::wit::{Entry, Kind};

const MAX_ENTRIES: usize = 2_000_000;

/// A name in an open folder.
struct Spot {
    folder: Dir,
    name: PathBuf,
}

impl Place<'_> {
    fn open_root(&self) -> io::Result<Dir> {
        Dir::open_ambient_dir(self.root(), ambient_authority())
    }

    /// With `make`, the folders above are made if they are missing.
    fn spot(&self, make: Option<&Syncs>) -> io::Result<Spot> {
        let whole = self.root().join(&self.below);
        let (Some(above), Some(name)) = (whole.parent(), whole.file_name()) else {
            return Err(ErrorKind::IsADirectory.into());
        };
        let folder = match self.below.parent() {
            Some(below) => {
                let parent = Place { below: below.into(), ..*self };
                make.map(|syncs| parent.make_folder(syncs)).transpose()?;
                parent.open_folder()?
            }
            None => {
                make.map(|_| std::fs::create_dir_all(above)).transpose()?;
                Dir::open_ambient_dir(above, ambient_authority())?
            }
        };
        Ok(Spot { folder, name: name.into() })
    }

    fn open_folder(&self) -> io::Result<Dir> {
        let root = self.open_root()?;
        if self.is_root() { Ok(root) } else { root.open_dir(&self.below) }
    }

    pub fn status(&self) -> io::Result<Option<Entry>> {
        let found = match self.is_root() {
            true => self.root().symlink_metadata().map(|own| {
                let target = self.root().metadata().map(Metadata::from_just_metadata);
                entry(self.root().file_name().unwrap_or_default(), own.is_symlink(), target)
            }),
            false => self.open_root().and_then(|root| entry_below(&root, &self.below)),
        };
        match found {
            Err(error) if is_missing(&error) => Ok(None),
            found => found.map(Some),
        }
    }

    pub fn entries(&self) -> io::Result<Vec<Entry>> {
        let root = self.open_root()?;
        let mut entries = Vec::new();
        for found in self.open_folder()?.entries()? {
            if entries.len() == MAX_ENTRIES {
                return Err(io::Error::other(format!("it has more than {MAX_ENTRIES} entries")));
            }
            match entry_below(&root, &self.below.join(found?.file_name())) {
                Err(error) if is_missing(&error) => {}
                entry => entries.push(entry?),
            }
        }
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(entries)
    }

    pub fn make_folder(&self, syncs: &Syncs) -> io::Result<()> {
        std::fs::create_dir_all(self.root())?;
        if self.is_root() || self.open_folder().is_ok() {
            return Ok(());
        }
        let root = self.open_root()?;
        root.create_dir_all(&self.below)?;
        self.below.ancestors().skip(1).try_for_each(|above| syncs.folder(&root, above))
    }

    /// Opening a pipe would wait for its other end, without limit.
    fn refuse_special(&self) -> io::Result<()> {
        match self.status()? {
            Some(Entry { kind: Kind::Folder, .. }) => Err(ErrorKind::IsADirectory.into()),
            Some(Entry { kind: Kind::Other, link: true, .. }) => Err(match self.is_root() {
                false if let Err(error) = self.open_root()?.metadata(&self.below) => error,
                _ => io::Error::other("it is a link that leads to no regular file"),
            }),
            Some(Entry { kind: Kind::Other, .. }) => Err(io::Error::other("it is no regular file")),
            _ => Ok(()),
        }
    }

    pub fn open(&self) -> io::Result<File> {
        self.refuse_special()?;
        match self.is_root() {
            true => File::open(self.root()),
            false => Ok(self.open_root()?.open(&self.below)?.into_std()),
        }
    }

    /// Gives the file's folder too.
    pub fn create(&self, append: bool, syncs: &Syncs) -> io::Result<(File, Dir)> {
        self.refuse_special()?;
        let Spot { folder, name } = self.spot(Some(syncs))?;
        let mut options = OpenOptions::new();
        options.write(true).create(true).append(append).truncate(!append);
        Ok((folder.open_with(name, &options)?.into_std(), folder))
    }

    pub fn rename_to(&self, target: &Place, syncs: &Syncs) -> io::Result<()> {
        let (from, to) = (self.spot(None)?, target.spot(Some(syncs))?);
        // A private file must not become readable to all by being replaced.
        if let Some(old) = to.folder.symlink_metadata(&to.name).ok().filter(Metadata::is_file)
            && from.folder.symlink_metadata(&from.name)?.is_file()
        {
            // Some file systems have no permissions.
            _ = from.folder.set_permissions(&from.name, old.permissions());
        }
        match from.folder.rename(&from.name, &to.folder, &to.name) {
            Err(error) if error.kind() == ErrorKind::CrossesDevices => move_across(&from, &to),
            renamed => renamed.and_then(|()| syncs.folder(&to.folder, Path::new(""))),
        }
    }

    pub fn remove(&self) -> io::Result<bool> {
        let removed = self.spot(None).and_then(|Spot { folder, name }| {
            match folder.symlink_metadata(&name)?.is_dir() {
                true => folder.remove_dir(name),
                false => folder.remove_file(name),
            }
        });
        match removed {
            Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => Ok(false),
            Err(error) if !is_missing(&error) => Err(error),
            _ => Ok(true),
        }
    }
}

fn is_missing(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// The copy has a hidden name until it is whole. That name is the same on a second try, so a crash
/// leaves nothing behind for good.
fn move_across(from: &Spot, to: &Spot) -> io::Result<()> {
    let hash = xxhash_rust::xxh3::xxh3_64(to.name.as_os_str().as_encoded_bytes());
    let hidden = format!(".rtunnel-{hash:016x}.part");
    let copy = || {
        let mut copy = to.folder.create(&hidden)?.into_std();
        let mut original = from.folder.open(&from.name)?.into_std();
        _ = copy.set_permissions(original.metadata()?.permissions());
        io::copy(&mut original, &mut copy)?;
        copy.sync_all()?;
        to.folder.rename(&hidden, &to.folder, &to.name)
    };
    copy().inspect_err(|_| _ = to.folder.remove_file(&hidden))?;
    // The original goes next, so this is never deferred.
    Syncs::default().folder(&to.folder, Path::new(""))?;
    from.folder.remove_file(&from.name)
}

fn entry_below(root: &Dir, path: &Path) -> io::Result<Entry> {
    let own = root.symlink_metadata(path)?;
    let link = own.is_symlink();
    let target = if link { root.metadata(path) } else { Ok(own) };
    Ok(entry(path.file_name().unwrap_or_default(), link, target))
}

fn entry(name: &OsStr, link: bool, target: io::Result<Metadata>) -> Entry {
    let kind = match &target {
        Ok(target) if target.is_file() => Kind::File,
        Ok(target) if target.is_dir() => Kind::Folder,
        _ => Kind::Other,
    };
    let (size, modified) = target.map_or((0, 0), |target| {
        let seconds = target.mtime().saturating_mul(1_000_000_000);
        (target.len(), seconds.saturating_add(target.mtime_nsec()))
    });
    Entry { name: name.to_string_lossy().into(), kind, link, size, modified }
}
