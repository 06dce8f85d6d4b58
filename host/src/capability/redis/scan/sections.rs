//! Sorts the keys of one scan by the patterns that they match, so that a job with many tables needs
//! no scan for each. Within a section they keep the scan's order.

use std::io;
use std::os::unix::fs::FileExt;

use super::spool::{self, Section, Spool};
use crate::capability::redis::policy::GlobSet;

const PAGE_ENTRIES: usize = 4000;
/// For each section.
const BUFFER_BYTES: usize = 4 << 10;

/// Gives a section for each pattern, one behind the other in a new spool.
pub fn by_pattern(keys: &Spool, patterns: &GlobSet) -> io::Result<(Spool, Vec<Section>)> {
    let mut sections = vec![Section::default(); patterns.len()];
    each_match(keys, patterns, |pattern, key| {
        sections[pattern].entries += 1;
        sections[pattern].end += (spool::HEADER_BYTES + key.len()) as u64;
        Ok(())
    })?;
    let mut whole = Section::default();
    for section in &mut sections {
        (section.start, section.end) = (whole.end, whole.end + section.end);
        (whole.end, whole.entries) = (section.end, whole.entries + section.entries);
    }

    let file = tempfile::tempfile()?;
    let mut unwritten: Vec<_> = sections.iter().map(|each| (each.start, Vec::new())).collect();
    each_match(keys, patterns, |pattern, key| {
        let (position, buffer) = &mut unwritten[pattern];
        spool::encode(key, b"", buffer);
        let end = *position + buffer.len() as u64;
        if buffer.len() >= BUFFER_BYTES || end == sections[pattern].end {
            file.write_all_at(&std::mem::take(buffer), std::mem::replace(position, end))?;
        }
        Ok(())
    })?;
    Ok((Spool::of_file(file, whole, false), sections))
}

fn each_match(
    keys: &Spool,
    patterns: &GlobSet,
    mut visit: impl FnMut(usize, &[u8]) -> io::Result<()>,
) -> io::Result<()> {
    let mut position = 0;
    while position < keys.end() {
        let page;
        (page, position) = keys.read(position, PAGE_ENTRIES)?;
        for key in page.iter() {
            patterns.matching(key).try_for_each(|pattern| visit(pattern, key))?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use indexmap::IndexSet;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn each_section_has_its_patterns_keys_in_order(
            keys in prop::collection::vec("[ab]{0,3}(c{900})?", 0..40),
            patterns in prop::collection::vec("[ab*]{0,3}", 1..12),
        ) {
            let (mut spool, patterns) = (Spool::new(false), GlobSet::new(&patterns));
            keys.iter().for_each(|key| spool.push(key.as_bytes(), b"").unwrap());
            spool.finish().unwrap();
            let (sorted, sections) = by_pattern(&spool, &patterns).unwrap();
            for (glob, section) in patterns.iter().zip(sections) {
                let expected: IndexSet<&[u8]> =
                    keys.iter().map(|key| key.as_bytes()).filter(|key| glob.matches(key)).collect();
                let (page, _) = sorted.read_section(section, 0, 100).unwrap();
                prop_assert_eq!(section.entries, expected.len() as u64);
                prop_assert!(page.iter().eq(expected));
            }
        }
    }
}
