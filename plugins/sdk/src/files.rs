//! The files that the block's `path` and `tmp_path` name, for plugins that declare
//! [`Capability::Files`](crate::Capability::Files). A sink writes, and any other stage reads.
//!
//! A path is spelt as in the job file, followed by the names below it.

use std::io;

use crate::Result;
use crate::glue::bindings::rtunnel::plugin::files as wit;
pub use crate::glue::bindings::rtunnel::plugin::files::{Entry, Kind};
use crate::glue::types;

/// None if nothing is there.
pub fn status(path: &str) -> Result<Option<Entry>> {
    wit::status(path).map_err(types::Fault::into_fault)
}

/// A folder's own entries, by name.
pub fn entries(folder: &str) -> Result<Vec<Entry>> {
    wit::entries(folder).map_err(types::Fault::into_fault)
}

/// The path from the root of the file system. Links are not followed.
pub fn absolute(path: &str) -> Result<String> {
    wit::absolute(path).map_err(types::Fault::into_fault)
}

/// Makes the folder and any missing ones above it.
pub fn make_folder(path: &str) -> Result<()> {
    wit::make_folder(path).map_err(types::Fault::into_fault)
}

/// Puts a file in place of whatever file is at `target`, whole or not at all, and durably.
pub fn rename(source: &str, target: &str) -> Result<()> {
    wit::rename(source, target).map_err(types::Fault::into_fault)
}

/// Removes a file, a link or an empty folder. False for a folder that is not empty.
pub fn remove(path: &str) -> Result<bool> {
    wit::remove(path).map_err(types::Fault::into_fault)
}

/// Does some work whose changes become durable together at its end, and not one by one.
pub fn sync_together<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    wit::defer_syncs();
    let done = work();
    let synced = wit::finish_syncs().map_err(types::Fault::into_fault);
    done.and_then(|result| synced.map(|()| result))
}

fn io_error(fault: types::Fault) -> io::Error {
    io::Error::other(fault.message)
}

/// Each read crosses to the host, so read in large pieces.
pub struct FileReader {
    handle: wit::Reader,
    position: u64,
    size: u64,
}

impl FileReader {
    pub fn open(path: &str) -> Result<Self> {
        let handle = wit::Reader::open(path).map_err(types::Fault::into_fault)?;
        Ok(Self { handle, position: 0, size: status(path)?.map_or(0, |entry| entry.size) })
    }
}

impl io::Read for FileReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let max = buffer.len().try_into().unwrap_or(u32::MAX);
        let bytes = self.handle.read(self.position, max).map_err(io_error)?;
        buffer[..bytes.len()].copy_from_slice(&bytes);
        self.position += bytes.len() as u64;
        Ok(bytes.len())
    }
}

/// The end is where it was when the file was opened.
impl io::Seek for FileReader {
    fn seek(&mut self, target: io::SeekFrom) -> io::Result<u64> {
        let position = match target {
            io::SeekFrom::Start(position) => Some(position),
            io::SeekFrom::End(offset) => self.size.checked_add_signed(offset),
            io::SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

/// Each write crosses to the host, so write in large pieces.
pub struct FileWriter(wit::Writer);

impl FileWriter {
    /// Makes the file and any missing folders, or empties the file that is there.
    pub fn create(path: &str) -> Result<Self> {
        wit::Writer::open(path, false).map(Self).map_err(types::Fault::into_fault)
    }

    /// As [`create`](Self::create), but goes on at the end of a file that is there.
    pub fn append(path: &str) -> Result<Self> {
        wit::Writer::open(path, true).map(Self).map_err(types::Fault::into_fault)
    }

    /// Returns once the file and its name would survive a power cut.
    pub fn sync(&self) -> Result<()> {
        self.0.sync().map_err(types::Fault::into_fault)
    }
}

impl io::Write for FileWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).map(|()| bytes.len()).map_err(io_error)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
