//! Reads the tables one after another, with Jdbc's reader. Each range is a query of its own.

use std::time::Duration;

use rtunnel_sdk::{Assignment, Reader, Reading, Result};
use rtunnel_sql_input::SplitReader;

use super::Block;
use super::tables::Followed;
use super::work::Unread;
use crate::source::Rows;

pub struct Snapshot {
    reader: SplitReader<Rows>,
    unread: Unread,
}

impl Snapshot {
    pub fn new(block: &Block, followed: &[Followed], unread: Unread) -> Self {
        let rows = Rows::new(
            block.context.outputs.clone(),
            followed.iter().map(|it| it.key.clone()).collect(),
        );
        let inputs = followed.iter().map(|it| it.input.clone()).collect();
        Self {
            reader: SplitReader::new(&block.context, inputs, rows).without_transaction(),
            unread,
        }
    }

    /// None once all is read.
    pub fn read(&mut self, block: &Block, followed: &[Followed]) -> Result<Option<Reading>> {
        match self.reader.read()? {
            Reading::NeedsSplit => {}
            reading => return Ok(Some(reading)),
        }
        let Unread { splits, next_table } = &mut self.unread;
        if splits.is_empty() {
            let Some(Followed { input, partition, .. }) = followed.get(*next_table) else {
                return Ok(None);
            };
            let cut = input.splits(*next_table, &block.session.open()?, partition.as_ref())?;
            *splits = cut.into_iter().map(String::from_utf8).collect::<Result<_, _>>()?;
            *next_table += 1;
        }
        self.reader.assign(Assignment::Split(splits.remove(0).into()))?;
        Ok(Some(Reading::Idle(Duration::ZERO)))
    }

    pub fn unread(&mut self, checkpoint: u64) -> Result<Unread> {
        let begun = self.reader.snapshot(checkpoint)?.into_iter().map(String::from_utf8);
        let splits =
            begun.chain(self.unread.splits.iter().cloned().map(Ok)).collect::<Result<_, _>>()?;
        Ok(Unread { splits, next_table: self.unread.next_table })
    }
}
