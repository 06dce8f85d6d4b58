//! Reads one large collection in pages, so that neither the server stalls nor memory fills.

use rtunnel_sdk::Result;
use rtunnel_sdk::redis::{Connection, Listing, Pipeline, Reply};

use super::hashes::HashSurvey;
use super::pace::Pace;
use super::reader::{collect_strings, range_command, size_command};
use super::rows::Rows;
use crate::KeyType;

const MAX_PAGE_ELEMENTS: usize = 5000;
const LISTING_PAGE: u32 = 1000;

pub struct LargeKey {
    key: Vec<u8>,
    progress: Progress,
}

enum Progress {
    /// A list or sorted set, by position.
    Ranges(Ranges),
    /// A set, from the host's listing of it.
    Members { listing: Listing, position: u64 },
    /// A hash is gone through once to learn its shape, and again if its fields are rows.
    Fields { listing: Listing, position: u64, survey: Option<HashSurvey> },
}

struct Ranges {
    next: usize,
    /// As the first page found it. Elements that are added later are not chased.
    size: Option<usize>,
    has_changed: bool,
    /// The last page's last element. If it has moved, the others have too.
    last: Option<Vec<u8>>,
}

impl LargeKey {
    pub fn start(key: Vec<u8>, key_type: KeyType, connection: &Connection) -> Result<Self> {
        let progress = match key_type {
            KeyType::Set => {
                Progress::Members { listing: connection.scan_members(&key)?, position: 0 }
            }
            KeyType::Hash => Progress::Fields {
                listing: connection.scan_fields(&key)?,
                position: 0,
                survey: Some(HashSurvey::default()),
            },
            _ => Progress::Ranges(Ranges { next: 0, size: None, has_changed: false, last: None }),
        };
        Ok(Self { key, progress })
    }

    /// Reads a page. Whether there is more.
    pub fn step(
        &mut self,
        connection: &Connection,
        rows: &mut Rows,
        pace: &mut Pace,
    ) -> Result<bool> {
        let (listing, position) = match &mut self.progress {
            Progress::Ranges(ranges) => return ranges.step(&self.key, connection, rows, pace),
            Progress::Members { listing, position }
            | Progress::Fields { listing, position, .. } => (listing, position),
        };
        match listing.poll()? {
            None => return Ok(true),
            Some(0) => {
                rows.skip_key();
                return Ok(false);
            }
            Some(_) => {}
        }
        let page = listing.read(position, LISTING_PAGE)?;
        let items: Vec<&[u8]> = page.iter().collect();
        pace.observe(items.len(), page.byte_size());
        match &mut self.progress {
            Progress::Fields { survey: Some(survey), .. } if !items.is_empty() => {
                survey.observe(rows, &items)
            }
            Progress::Fields { survey: surveyed @ Some(_), position, .. } => {
                *position = 0;
                return surveyed
                    .take()
                    .map_or(Ok(false), |survey| survey.conclude(rows, &self.key));
            }
            Progress::Fields { .. } => rows.field_rows(&self.key, &items)?,
            _ => rows.collection(&self.key, &items)?,
        }
        Ok(!items.is_empty())
    }
}

impl Ranges {
    fn step(
        &mut self,
        key: &[u8],
        connection: &Connection,
        rows: &mut Rows,
        pace: &mut Pace,
    ) -> Result<bool> {
        let (key_type, mut pipeline) = (rows.reading().key_type, Pipeline::default());
        let wanted = pace
            .items()
            .min(MAX_PAGE_ELEMENTS)
            .min(self.size.map_or(usize::MAX, |size| size - self.next));
        pipeline
            .command(range_command(key_type))
            .arg(key)
            .arg(self.next.to_string())
            .arg((self.next + wanted - 1).to_string());
        pipeline.command(size_command(key_type)).arg(key);
        if self.last.is_some() {
            let position = (self.next - 1).to_string();
            pipeline.command(range_command(key_type)).arg(key).arg(&position).arg(&position);
        }
        let replies = connection.run(&pipeline)?;
        let (mut iter, mut elements) = (replies.iter(), Vec::new());
        let count = match iter.next() {
            Some(Reply::Array(count)) => count,
            other => {
                self.note_change(key, rows);
                return rows.refused(key, other).map(|()| false);
            }
        };
        let collected = collect_strings(&mut iter, count, &mut elements);
        if let Some(Reply::Integer(size)) = iter.next()
            && *self.size.get_or_insert(size as usize) != size as usize
        {
            self.note_change(key, rows);
        }
        if matches!(iter.nth(1), Some(Reply::String(again)) if Some(again) != self.last.as_deref())
        {
            self.note_change(key, rows);
        }
        match collected {
            Ok(()) if count == 0 && self.next == 0 => rows.skip_key(),
            Ok(()) => {
                pace.observe(count, replies.byte_size());
                self.last = elements.last().map(|last| last.to_vec());
                rows.collection(key, &elements)?;
            }
            Err(size) if wanted == 1 => {
                self.last = None;
                rows.too_large(key, size)?;
            }
            Err(_) => {
                pace.restart();
                return Ok(true);
            }
        }
        self.next += count;
        Ok(count == wanted && self.size.is_none_or(|size| self.next < size))
    }

    fn note_change(&mut self, key: &[u8], rows: &mut Rows) {
        if self.next > 0 && !std::mem::replace(&mut self.has_changed, true) {
            rows.warn("a large key changed while it was read in pages, so elements may have been missed or repeated", key);
        }
    }
}
