//! Moves staged files into place. A crash may come between any two steps, and the same commit
//! then comes again, so each step can be repeated.

use std::collections::{BTreeSet, HashSet};

use rtunnel_sdk::files::{self, Kind};
use rtunnel_sdk::{JobInfo, Mode, Result, Tolerance, fault, report, system};

use super::commit::StagedFile;
use super::old_files;
use super::table::{Existing, OutputTable};
use super::work_folder::{WorkFolder, join};

pub struct Committer {
    job: JobInfo,
    /// In nanoseconds since 1970. None in a writer.
    began: Option<i64>,
    /// What earlier attempts staged. Some of it may still be committed.
    leftovers: BTreeSet<String>,
}

pub struct Move<'a> {
    pub file: &'a StagedFile,
    source: String,
    pub target: String,
}

fn staging_folders(tables: &[OutputTable]) -> BTreeSet<&WorkFolder> {
    tables.iter().map(|table| &table.staging).collect()
}

/// One table for each output folder.
fn by_folder(tables: &[OutputTable]) -> impl Iterator<Item = &OutputTable> {
    let mut seen = HashSet::new();
    tables.iter().filter(move |table| seen.insert(&table.path))
}

impl Committer {
    pub fn new(job: &JobInfo) -> Self {
        Self { job: job.clone(), began: None, leftovers: BTreeSet::new() }
    }

    pub fn begin(&mut self, tables: &[OutputTable], resumed: bool) -> Result<()> {
        let now = system::now();
        self.began = Some(now.seconds() * 1_000_000_000 + i64::from(now.nanos()));
        if !resumed {
            files::sync_together(|| {
                by_folder(tables).try_for_each(|table| self.prepare_folder(table))
            })?;
            if let Some(count @ 1..) = tables.iter().map(|table| table.constants).max() {
                report::tolerated(Tolerance::Constants, count);
            }
        }
        for staging in staging_folders(tables) {
            self.leftovers.extend(staging.entries()?.iter().map(|entry| staging.file(&entry.name)));
            staging.remove_abandoned()?;
        }
        if resumed { Ok(()) } else { self.remove_leftovers() }
    }

    fn prepare_folder(&self, table: &OutputTable) -> Result<()> {
        let path = &table.path;
        match files::status(path)? {
            found if table.existing == Existing::Replace => {
                if found.is_some_and(|entry| entry.kind != Kind::File) {
                    return Err(
                        fault!("{path} is no regular file, and is not replaced by one").at("path")
                    );
                }
            }
            None if table.folder_must_exist => {
                let fault =
                    fault!("the folder {path} does not exist, as `schema_save_mode` demands");
                return Err(fault.at("schema_save_mode"));
            }
            None => return files::make_folder(path),
            Some(entry) if entry.kind != Kind::Folder => {
                return Err(
                    fault!("{path} is no folder; `path` names the folder to write into").at("path")
                );
            }
            Some(_) => {}
        }
        match table.existing {
            Existing::Keep | Existing::Replace => Ok(()),
            Existing::Drop => old_files::record_all(table, self.job.id),
            Existing::Refuse => old_files::example(table)?.map_or(Ok(()), |file| {
                let fault = fault!("{file} exists, and `data_save_mode` is ERROR_WHEN_DATA_EXISTS");
                Err(fault.at("data_save_mode"))
            }),
        }
    }

    fn remove_leftovers(&mut self) -> Result<()> {
        std::mem::take(&mut self.leftovers)
            .iter()
            .try_for_each(|path| files::remove(path).map(drop))
    }

    pub fn commit(
        &mut self,
        tables: &[OutputTable],
        mut staged: Vec<StagedFile>,
        last: bool,
    ) -> Result<()> {
        // A writer without rows cannot know whether the others had some.
        let with_rows: HashSet<_> =
            staged.iter().filter(|file| file.rows > 0).map(|file| file.table).collect();
        for needless in
            staged.extract_if(.., |file| file.rows == 0 && with_rows.contains(&file.table))
        {
            files::remove(&tables[needless.table].staging.file(&needless.name))?;
        }
        let moves = number_parts(tables, &staged)?;
        let mut due = Vec::new();
        for planned in &moves {
            if self.is_due(planned, &tables[planned.file.table])? {
                due.push(planned);
            }
        }
        move_together(tables, &due)?;

        // A batch job keeps the old files to its end, so that a failure costs none of them.
        if last || self.job.mode == Mode::Streaming && !moves.is_empty() {
            let own = moves.iter().map(|planned| &*planned.target).collect();
            for table in by_folder(tables).filter(|table| table.existing == Existing::Drop) {
                old_files::remove_recorded(table, self.job.id, &own)?;
            }
        }
        // Once this attempt's own files come, no earlier commit will come again.
        if last || due.iter().any(|planned| !self.leftovers.contains(&planned.source)) {
            self.remove_leftovers()?;
        }
        if last {
            // Where a killed task is run again, its first files are in no commit.
            let remove = if self.job.splits_ahead {
                WorkFolder::remove
            } else {
                WorkFolder::remove_if_empty
            };
            staging_folders(tables).into_iter().try_for_each(remove)?;
            remove_own_tmp_path(tables)?;
        }
        Ok(())
    }

    /// False if the file was moved before a crash.
    fn is_due(&self, planned: &Move, table: &OutputTable) -> Result<bool> {
        let Move { file, source, target } = planned;
        match (files::status(source)?, files::status(target)?) {
            (None, Some(moved)) if moved.size == file.size => Ok(false),
            (None, _) => Err(fault!(
                "{} rows are lost: {source} is gone and has not become {target}; run the job \
                 again from the start, and keep that folder from being cleaned",
                file.rows
            )),
            (Some(found), _) if found.size != file.size => Err(fault!(
                "{source} has {} bytes, but {} were written; run the job again from the start",
                found.size,
                file.size
            )),
            (_, Some(other)) if self.began.is_some_and(|began| other.modified >= began) => Err(
                fault!("something else has just written {target}; give each sink its own names")
                    .at("file_name_expression"),
            ),
            // A move between two disks may have been cut off after the copy.
            (_, Some(copy)) if self.leftovers.contains(source) && copy.size == file.size => {
                Ok(true)
            }
            (_, Some(_)) if !matches!(table.existing, Existing::Drop | Existing::Replace) => {
                Err(fault!(
                    "{target} is in the way of a new file, and would be lost; move it elsewhere, and \
                 run the job again"
                ))
            }
            _ => Ok(true),
        }
    }

    /// `staged` will never be committed.
    pub fn abort(&self, tables: &[OutputTable], staged: &[StagedFile]) -> Result<()> {
        for file in staged {
            files::remove(&tables[file.table].staging.file(&file.name))?;
        }
        // The rest is from a writer that crashed, unless a stored checkpoint needs it.
        if self.began.is_some() && !self.job.recovery {
            let mut with_old_files =
                by_folder(tables).filter(|table| table.existing == Existing::Drop);
            with_old_files.try_for_each(|table| table.old_hashes.remove())?;
            staging_folders(tables).into_iter().try_for_each(WorkFolder::remove)?;
        }
        staging_folders(tables).into_iter().try_for_each(WorkFolder::remove_if_empty)?;
        remove_own_tmp_path(tables)
    }
}

/// The folders are durable before any file enters them, so that no power cut finds a file in neither place.
fn move_together(tables: &[OutputTable], moves: &[&Move]) -> Result<()> {
    let in_folders =
        moves.iter().filter(|each| tables[each.file.table].existing != Existing::Replace);
    let folders: BTreeSet<&str> = in_folders
        .filter_map(|each| Some(each.target.rsplit_once('/')?.0))
        .filter(|folder| !folder.is_empty())
        .collect();
    let make =
        |folder| files::status(folder)?.map_or_else(|| files::make_folder(folder), |_| Ok(()));
    files::sync_together(|| folders.into_iter().try_for_each(make))?;
    files::sync_together(|| {
        moves.iter().try_for_each(|Move { file, source, target }| {
            files::rename(source, target).map(|()| report::count(file.table, "files", 1))
        })
    })
}

/// A job that writes one file leaves nothing else.
fn remove_own_tmp_path(tables: &[OutputTable]) -> Result<()> {
    let mut of_one_file = tables.iter().filter(|table| table.existing == Existing::Replace);
    of_one_file.try_for_each(|table| table.staging.remove_parent_if_empty())
}

/// Numbers the files that share a stem, whichever writer or table they are from. The result does
/// not depend on their order, so a repeated commit gives the same names.
pub fn number_parts<'a>(tables: &[OutputTable], staged: &'a [StagedFile]) -> Result<Vec<Move<'a>>> {
    let locate = |file: &'a StagedFile| (join(&tables[file.table].path, &file.stem), file);
    let mut located: Vec<_> = staged.iter().map(locate).collect();
    located.sort_by(|(a, first), (b, second)| (a, &first.name).cmp(&(b, &second.name)));
    let (mut moves, mut taken) = (Vec::new(), HashSet::new());
    for namesakes in located.chunk_by(|(a, _), (b, _)| a == b) {
        let first = namesakes.iter().map(|(_, file)| file.first_part).max().unwrap_or(0);
        for (part, (stem, file)) in (first..).zip(namesakes) {
            let table = &tables[file.table];
            let is_alone = table.naming.single_file && namesakes.len() == 1 && first == 0;
            let part = if is_alone { String::new() } else { format!("_{part}") };
            let target = match table.existing {
                Existing::Replace => table.path.clone(),
                _ => format!("{stem}{part}{}", table.naming.extension),
            };
            if !taken.insert(target.clone()) {
                let fault = fault!("two tables would write {target}; give each its own folder");
                return Err(fault.at("file_name_expression"));
            }
            moves.push(Move { file, source: table.staging.file(&file.name), target });
        }
    }
    Ok(moves)
}
