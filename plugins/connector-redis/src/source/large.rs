//! Reads one large collection in pages, so that neither the server stalls nor memory fills.

use rtunnel_sdk::Result;
use rtunnel_sdk::packing::stable_hash;
use rtunnel_sdk::redis::{Connection, Listing, Pipeline, Reply};

use super::hashes::HashSurvey;
use super::request::{add_range, collect_strings, size_command};
use super::rows::Rows;
use crate::KeyType;
use rtunnel_redis_listing::encoding::damaged;
use rtunnel_redis_listing::pace::Pace;
use rtunnel_redis_listing::split::{Bookmark, Rank};

const MAX_PAGE_ELEMENTS: usize = 5000;
const LISTING_PAGE: u32 = 1000;

pub struct LargeKey {
    pub key: Vec<u8>,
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

#[derive(Default)]
struct Ranges {
    rank: Rank,
    has_changed: bool,
}

impl LargeKey {
    pub fn open(
        key: Vec<u8>,
        bookmark: Option<Bookmark>,
        key_type: KeyType,
        connection: &Connection,
    ) -> Result<Self> {
        let progress = match (key_type, bookmark) {
            (KeyType::List | KeyType::Zset, None) => Progress::Ranges(Ranges::default()),
            (KeyType::List | KeyType::Zset, Some(Bookmark::Rank(rank))) => {
                Progress::Ranges(Ranges { rank, has_changed: false })
            }
            (KeyType::Set, None) => {
                Progress::Members { listing: connection.scan_members(&key)?, position: 0 }
            }
            (KeyType::Set, Some(Bookmark::Listed { listing, position })) => {
                Progress::Members { listing: Listing::restore(&listing)?, position }
            }
            (KeyType::Hash, None) => Progress::Fields {
                listing: connection.scan_fields(&key)?,
                position: 0,
                survey: Some(HashSurvey::default()),
            },
            (KeyType::Hash, Some(Bookmark::Listed { listing, position })) => {
                Progress::Fields { listing: Listing::restore(&listing)?, position, survey: None }
            }
            _ => return Err(damaged()),
        };
        Ok(Self { key, progress })
    }

    /// None while the key has given no row, and so can be started again.
    pub fn bookmark(&self) -> Result<Option<Bookmark>> {
        Ok(match &self.progress {
            Progress::Ranges(Ranges { rank, .. }) if rank.next > 0 => Some(Bookmark::Rank(*rank)),
            Progress::Members { listing, position }
            | Progress::Fields { listing, position, survey: None }
                if *position > 0 =>
            {
                Some(Bookmark::Listed { listing: listing.keep()?, position: *position })
            }
            _ => None,
        })
    }

    /// Reads a page. Whether there is more.
    pub fn step(
        &mut self,
        connection: &Connection,
        rows: &mut Rows,
        pace: &mut Pace,
    ) -> Result<bool> {
        if rows.reading().reads_ttl() {
            let replies = connection.run(Pipeline::default().command("PTTL").arg(&self.key))?;
            if !rows.begin_key(&self.key, replies.iter().next())? {
                rows.skip_key();
                return Ok(false);
            }
        }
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
        let Rank { next, size, last } = self.rank;
        let left = size.map_or(u64::MAX, |size| size.saturating_sub(next).max(1));
        let wanted = left.min(pace.items().min(MAX_PAGE_ELEMENTS) as u64);
        add_range(
            &mut pipeline,
            rows.reading(),
            key,
            &next.to_string(),
            &(next + wanted - 1).to_string(),
        );
        pipeline.command(size_command(key_type)).arg(key);
        if last.is_some() {
            let position = (next - 1).to_string();
            add_range(&mut pipeline, rows.reading(), key, &position, &position);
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
        let stride = 1 + usize::from(rows.reading().reads_scores());
        let count = count / stride;
        if let Some(Reply::Integer(size)) = iter.next()
            && *self.rank.size.get_or_insert(size as u64) != size as u64
        {
            self.note_change(key, rows);
        }
        if matches!(iter.nth(1), Some(Reply::String(again)) if Some(stable_hash(again)) != last) {
            self.note_change(key, rows);
        }
        match collected {
            Ok(()) if count == 0 && next == 0 => rows.skip_key(),
            Ok(()) => {
                pace.observe(count, replies.byte_size());
                self.rank.last = elements.chunks(stride).last().map(|last| stable_hash(last[0]));
                rows.collection(key, &elements)?;
            }
            Err(size) if wanted == 1 => {
                self.rank.last = None;
                rows.too_large(key, size)?;
            }
            Err(_) => {
                pace.restart();
                return Ok(true);
            }
        }
        self.rank.next += count as u64;
        Ok(count as u64 == wanted && self.rank.size.is_none_or(|size| self.rank.next < size))
    }

    fn note_change(&mut self, key: &[u8], rows: &mut Rows) {
        if self.rank.next > 0 && !std::mem::replace(&mut self.has_changed, true) {
            rows.warn("a large key changed while it was read in pages, so elements may have been missed or repeated", key);
        }
    }
}
