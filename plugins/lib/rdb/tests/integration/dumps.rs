use rtunnel_rdb::{Writer, dump};
use rtunnel_testing::prelude::*;

use crate::model::*;

fn framed(content: &[u8], version: u16) -> Vec<u8> {
    let content = [content, &version.to_le_bytes()].concat();
    let sum = crc::Crc::<u64>::new(&crc::CRC_64_REDIS).checksum(&content);
    [content, sum.to_le_bytes().to_vec()].concat()
}

fn written(dumps: &[Vec<u8>]) -> Result<Vec<u8>, String> {
    let mut writer = Writer::new(Vec::new());
    dumps
        .iter()
        .try_for_each(|dump| writer.add(0, b"k", None, dump))
        .map_err(|it| it.to_string())?;
    Ok(writer.finish().unwrap().0)
}

properties! {
    #[test]
    fn a_file_of_its_dumps_holds_the_same(file in files()) {
        let mut writer = Writer::new(Vec::new());
        let mut values = file.keys.iter().map(|key| &key.value);
        let copy = each_key(&file.bytes(), |reader, key, name| {
            let (version, value, mut dump) = (reader.version().number, values.next().unwrap(), Vec::new());
            reader.dump(version, usize::MAX, &mut dump)?;
            assert_eq!(dump, framed(&[&[value.code], &value.bytes[..]].concat(), version));
            assert!(reader.dump(version, dump.len() - 1, &mut Vec::new()).is_err());
            writer.add(key.database, name, key.expire_at, &dump).unwrap();
            Ok(())
        });
        copy.unwrap();
        let (bytes, size) = writer.finish().unwrap();
        let header = if file.keys.is_empty() { "REDIS0009" } else { file.header };
        prop_assert!(bytes.starts_with(header.as_bytes()) && size == bytes.len() as u64);
        prop_assert_eq!(read(&bytes).unwrap(), file.content());
    }
}

#[test]
fn a_dump_that_the_header_cannot_hold_is_refused() {
    let cases = [
        (9, 0, 14, true),
        (9, 16, 10, false),
        (10, 16, 80, true),
        (14, 22, 80, false),
        (80, 24, 12, false),
        (12, 7, 14, false),
        (15, 29, 15, true),
    ];
    for (first, code, later, fits) in cases {
        let outcome = written(&[framed(&[0, 0], first), framed(&[code, 0], later)]);
        assert_eq!(outcome.is_ok(), fits, "{first} {code} {later}");
    }
    let mut altered = framed(&[0, 1, b'a'], 9);
    altered[2] = b'b';
    for dump in [altered, framed(&[], 9), vec![0; 9]] {
        assert_eq!(written(&[dump]).unwrap_err(), "its dump is malformed");
    }
}

#[test]
fn metadata_stays_ahead_of_the_type() {
    let metadata = [&[243, 1, 0, 0, 0, 0][..], &module_items()].concat();
    let file = written(&[framed(&[&metadata[..], &[0, 1, b'v']].concat(), 14)]).unwrap();
    let records = [&[254, 0][..], &metadata, &[0, 1, b'k', 1, b'v']].concat();
    assert_eq!(file, sealed("REDIS0014", &records));
}

const FOOTER: &[u8] = &[12, 0, 0, 0, 0, 0, 0, 0, 0, 0];

/// Of each type with listpacks, with an element of this length.
fn dumps(length: usize) -> Vec<Vec<u8>> {
    let words = [b"7".to_vec(), b"a".to_vec(), b"-99999".to_vec(), vec![b'x'; length]];
    let starts: [&[u8]; 5] =
        [&[16], &[20], &[25, 0, 0, 0, 0, 0, 0, 0, 0], &[18, 2, 1, 0xC0, 9, 2], &[21, 1, 1, 0]];
    let ends = [plain(&listpack(&words, true)), string(&listpack(&words, false))];
    starts
        .iter()
        .flat_map(|start| ends.each_ref().map(|end| [start, &end[..], FOOTER].concat()))
        .collect()
}

#[test]
fn only_the_disputed_sizes_are_held_back() {
    for disputed in [16_378, 2_097_146] {
        assert!(!dumps(disputed).iter().any(|it| dump::is_portable(it)));
        for length in [disputed - 1, disputed + 1] {
            assert!(dumps(length).iter().all(|it| dump::is_portable(it)), "{length}");
        }
    }
    assert!(!dump::is_portable(&[&[16, 0xC3, 1, 0x80, 0x10, 0, 0, 0x0A, 0], FOOTER].concat()));
    assert!(!dump::is_portable(&[&[29, 0], FOOTER].concat()));
}

properties! {
    cases = 64;

    #[test]
    fn a_damaged_dump_causes_no_panic_and_a_cut_shows(at in 0..60_usize, byte: u8) {
        for mut it in dumps(20_000) {
            prop_assert!(!dump::is_portable(&it[..=at]));
            prop_assert!(!dump::is_portable(&[&it[..=at], FOOTER].concat()));
            it[at] = byte;
            dump::is_portable(&it);
        }
    }
}
