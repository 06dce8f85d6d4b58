//! Version 2 of the Redis sink's states and commits. `server.redis` has the keys that the job left.

use super::*;

/// It had appended 40 rows, exactly once, to the key that was to replace `out`.
#[test]
fn a_staged_key_is_completed_and_published() {
    let (scratch, server) = (restored("staged-keys"), redis_at(1));
    server.script(&scratch.read("server.redis"));
    resume(&scratch, &[]).ended(0, &["continuing from checkpoint 3"]);
    assert_eq!(server.dump(0), [("out".into(), numbers(0..100))].into());
}

/// Its last commit was stored and then failed, since `RENAME` had been denied while it ran.
#[test]
fn a_stored_commit_publishes_its_staged_keys() {
    let (scratch, server) = (restored("unpublished-keys"), redis_at(2));
    server.script(&scratch.read("server.redis"));
    resume(&scratch, OTHER_SERVER).succeeded();
    assert_eq!(server.dump(0), (0..3).map(|n| (format!("out:{n}"), numbers(n..n + 1))).collect());
}

/// It had written the first of its two rows. The first refusal rests on version 2 of the
/// capabilities' state, and the second on that of the job's identity.
#[test]
fn the_server_the_job_and_a_claimed_key_are_remembered() {
    let server = redis_at(3);
    server.script("SET out 0");
    resume(&restored("claimed-key"), &[]).ended(1, &["restarted", "server_restart"]);
    let edited = restored("claimed-key");
    let job = job_in(&edited).replace("key = out", "key = other");
    edited.run(&job, STATE).ended(2, &["different job", "`key`"]);
    resume(&restored("claimed-key"), OTHER_SERVER).ended(1, &["would overwrite the first"]);
    assert_eq!(server.dump(0), [("out".into(), numbers(0..1))].into());
}
