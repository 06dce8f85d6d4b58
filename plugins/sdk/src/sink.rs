use crate::{Batch, Plan, Plugin, Result};

/// What a writer has to show for a barrier.
#[derive(Debug, Clone, Default)]
pub struct Prepared {
    /// Work for the committer, such as the names of finished files.
    pub commit: Option<Vec<u8>>,
    /// What a writer needs to go on from here.
    pub state: Option<Vec<u8>>,
}

/// A sink. The job makes one instance for each parallel writer, and one more as the committer,
/// which alone gets `begin` and `commit`.
///
/// Call [`report::accepted`](crate::report::accepted) once rows are safe at their destination.
/// The host fails the job if, at a barrier, a row is neither accepted, filtered nor rejected.
pub trait Sink: Plugin {
    fn plan(&self) -> Result<Plan> {
        Ok(Plan::default())
    }

    /// Runs once for the job, before any writer opens.
    fn begin(&mut self, _resumed: bool) -> Result<()> {
        Ok(())
    }

    /// Connects a writer, and takes up the states that fall to it if the job is resumed.
    fn open(&mut self, _states: Vec<Vec<u8>>) -> Result<()> {
        Ok(())
    }

    fn write(&mut self, batch: Batch) -> Result<()>;

    /// Sends what is buffered. Called at least once a second while there are unflushed rows.
    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    /// A barrier: on return, every row so far is stored or is covered by the result.
    /// `last` says that the input is complete.
    fn prepare_commit(&mut self, _checkpoint: u64, _last: bool) -> Result<Prepared> {
        self.flush().map(|()| Prepared::default())
    }

    /// Makes all writers' prepared work final. After a crash the same call may come twice.
    fn commit(&mut self, _checkpoint: u64, _commits: Vec<Vec<u8>>, _last: bool) -> Result<()> {
        Ok(())
    }

    /// The job is stopping early: drop unprepared work, and on the committer the given commits.
    fn abort(&mut self, _commits: Vec<Vec<u8>>) -> Result<()> {
        Ok(())
    }
}
