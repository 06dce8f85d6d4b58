//! Version 3 of a file's split, and version 2 of LocalFile's commit.

use std::fs::File;
use std::time::{Duration, SystemTime};

use super::*;

/// Gives an input the time of last change that its split has. Git keeps none.
fn backdate(scratch: &Scratch, name: &str) {
    let time = SystemTime::UNIX_EPOCH + Duration::from_secs(1_700_000_000);
    File::open(scratch.path(name)).unwrap().set_modified(time).unwrap();
}

/// It had given 900 rows of this file, whose first number made it take the point for the mark.
#[test]
fn a_csv_file_goes_on_with_its_sample_and_what_its_numbers_showed() {
    let resume_on = |first: &str| {
        let scratch = restored("csv");
        let rows: String = (1..3000).map(|n| format!("{n};b\n")).collect();
        scratch.write("in.csv", format!("{first}\n{rows}0,5;c\n"));
        backdate(&scratch, "in.csv");
        resume(&scratch, &[])
    };
    let outcome = resume_on("1.250;a");
    let rows = outcome.ended(1, &["line 3001", "`0,5` has a decimal comma"]).rows();
    // A job that fails drops the rows that are on their way.
    assert!(rows.iter().zip(900..).all(|(row, n)| *row == format!("{n}.0, b")), "{rows:?}");
    // The size and the time are the same.
    resume_on("1.250;z").ended(1, &["has changed since the job read a part of it"]);
}

/// Each had given 900 of its 1500 rows. rtunnel wrote `in.parquet`, and `in.xlsx` is bare XML in a zip.
#[test]
fn a_parquet_file_and_a_workbook_go_on() {
    for (name, input) in [("parquet", "in.parquet"), ("excel", "in.xlsx")] {
        let scratch = restored(name);
        backdate(&scratch, input);
        assert_eq!(resume(&scratch, &[]).succeeded().rows(), numbers(900..1500), "{name}");
    }
}

/// Its last commit was stored and then failed, on a file that stood in the place of the folder `n=0`.
#[test]
fn a_stored_commit_gives_its_files_the_part_numbers_that_it_chose() {
    let scratch = restored("staged-files");
    resume(&scratch, &[]).succeeded();
    let expected = [("n=0/x_T2_0.csv", "a"), ("n=1/x_T2_0.csv", "old\n"), ("n=1/x_T2_1.csv", "a")];
    assert_eq!(
        scratch.files("out"),
        expected.map(|(name, text)| (name.into(), text.into())).into()
    );
    assert!(scratch.files("tmp").is_empty());
}
