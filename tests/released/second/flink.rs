//! What Flink's saved states have gained.

use super::*;
use crate::engines::flink::{on_flink, take_turn};
use crate::support::jobs::{assert_each_once, sorted};

/// It was made like the savepoint of the first release. The reader held rows back, which it now saves
/// as one sequence. `server.redis` has the list and the marker as the job left them. The folder in
/// the names of the states, which nothing opens, was overwritten with `/savepoint/`.
#[test]
fn a_savepoint_with_a_sequence_of_splits_is_restored() {
    let (_turn, scratch, server) = (take_turn(), restored("flink"), redis_at(15));
    server.fill(0..150, |n| format!("SET k{n} {n}"));
    server.script(&scratch.read("server.redis"));
    let mut command = on_flink(&scratch, &job_in(&scratch), &["--master", "local"]);
    command.args(OTHER_SERVER).arg("-s").arg(scratch.path("savepoint"));
    scratch.execute(&mut command).ended(0, &["150 rows read, 150 written"]);
    assert_each_once(&sorted(server.list("out")), 150);
    assert_eq!(server.keys("rtunnel:*"), [""; 0]);
}
