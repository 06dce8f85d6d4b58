//! Makes changes durable: each at once, or many together while the plugin defers them.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use cap_std::fs::Dir;
use parking_lot::Mutex;

/// Up to so many are synced one by one. Syncing a whole file system waits for other programs' writes too.
const FEW: usize = 16;

#[derive(Default)]
pub struct Syncs(Mutex<Option<Deferred>>);

#[derive(Default)]
struct Deferred {
    /// By device and inode, so that a folder is synced once.
    files: BTreeMap<(u64, u64), File>,
    /// A file of each file system that is to be synced whole, by device.
    file_systems: BTreeMap<u64, File>,
}

impl Syncs {
    pub fn defer(&self) {
        self.0.lock().get_or_insert_default();
    }

    pub fn is_deferring(&self) -> bool {
        self.0.lock().is_some()
    }

    pub fn file(&self, file: File) -> io::Result<()> {
        match &mut *self.0.lock() {
            Some(deferred) => deferred.add(file),
            None => sync(&file),
        }
    }

    /// A `Dir` is open only as a path, which cannot be synced.
    pub fn folder(&self, folder: &Dir, below: &Path) -> io::Result<()> {
        self.file(folder.open(Path::new(".").join(below))?.into_std())
    }

    /// Ends the deferring.
    pub fn finish(&self) -> io::Result<()> {
        let Deferred { files, file_systems } = self.0.lock().take().unwrap_or_default();
        files.values().try_for_each(sync)?;
        file_systems.values().try_for_each(sync_file_system)
    }
}

impl Deferred {
    fn add(&mut self, file: File) -> io::Result<()> {
        let found = file.metadata()?;
        if !self.file_systems.contains_key(&found.dev()) {
            self.files.insert((found.dev(), found.ino()), file);
        }
        if self.files.len() <= FEW {
            return Ok(());
        }
        for ((device, _), file) in std::mem::take(&mut self.files) {
            match can_be_synced_whole(&file) {
                true => _ = self.file_systems.entry(device).or_insert(file),
                false => sync(&file)?,
            }
        }
        Ok(())
    }
}

fn sync(file: &File) -> io::Result<()> {
    match file.sync_all() {
        // Some network file systems have no such call for folders.
        Err(error) if error.kind() == ErrorKind::InvalidInput && file.metadata()?.is_dir() => {
            Ok(())
        }
        synced => synced,
    }
}

fn sync_file_system(file: &File) -> io::Result<()> {
    // SAFETY: the descriptor is open.
    if unsafe { libc::syncfs(file.as_raw_fd()) } == 0 {
        Ok(())
    } else {
        Err(io::Error::last_os_error())
    }
}

/// Whether `syncfs` is as good there as `fsync` of each file. It reports all errors only from Linux
/// 5.17 on, and a network's or FUSE's file system may not pass it on to the disk.
fn can_be_synced_whole(file: &File) -> bool {
    let release = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    let version: Vec<u32> = release.split('.').map_while(|part| part.parse().ok()).collect();
    // SAFETY: the descriptor is open, and zeros are a valid `statfs`, which a failure leaves as they are.
    let kind = unsafe {
        let mut found: libc::statfs = std::mem::zeroed();
        libc::fstatfs(file.as_raw_fd(), &raw mut found);
        found.f_type
    };
    let local =
        [libc::EXT4_SUPER_MAGIC, libc::XFS_SUPER_MAGIC, libc::BTRFS_SUPER_MAGIC, libc::TMPFS_MAGIC];
    version[..] >= [5, 17][..] && local.contains(&kind)
}
