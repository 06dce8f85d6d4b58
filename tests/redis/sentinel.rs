use super::*;
use crate::support::{Scratch, wait_until};

struct Group {
    master: Server,
    replica: Server,
    sentinel: Server,
}

impl Group {
    fn start(count: usize) -> Self {
        let master = server_with_numbers("repl-diskless-sync-delay 0", count);
        master.call::<()>("CONFIG RESETSTAT");
        let replica = Server::with(&format!(
            "replicaof 127.0.0.1 {}\nrepl-diskless-sync-delay 0",
            master.port
        ));
        wait_until("the replica has synced", || {
            master.call::<usize>("WAIT 1 10") == 1
                && replica.call::<String>("INFO").contains("link_status:up")
        });
        let sentinel = Server::with(&format!(
            "requirepass watch-word\nsentinel monitor main 127.0.0.1 {} 1\nsentinel down-after-milliseconds main 3000",
            master.port
        ));
        wait_until("the Sentinel knows the replica", || {
            let replicas: Vec<BTreeMap<String, String>> = sentinel.call("SENTINEL replicas main");
            replicas
                .iter()
                .any(|replica| replica["flags"] == "slave" && replica["master-link-status"] == "ok")
        });
        Self { master, replica, sentinel }
    }

    /// The first Sentinel listed is down.
    fn options(&self) -> String {
        let nodes = format!(
            "[\"127.0.0.1:{}\", \"127.0.0.1:{}\"]",
            crate::support::free_port(),
            self.sentinel.port
        );
        format!(
            "mode = sentinel, nodes = {nodes}, master_name = main, sentinel_auth = watch-word, reconnect_timeout_ms = 120000"
        )
    }
}

fn fails_over(failover: impl Fn(&mut Group)) {
    let (scratch, count) = (Scratch::new(), 24_000);
    let mut group = Group::start(count);
    let mut running = scratch
        .start(&job(SLOWLY, &[&group.options(), NUMBERS], &[&group.options(), TO_STRINGS]), &[]);
    running.until("rows are written", |_| has_written(&group.master));
    failover(&mut group);
    running.wait().succeeded();
    assert!(group.replica.call::<String>("INFO replication").contains("role:master"));
    assert_strings(group.replica.dump(0), count);
}

#[test]
fn the_master_dies_mid_job() {
    fails_over(|group| group.master.kill());
}

/// The old master goes on acknowledging writes for some seconds, and then drops them.
#[test]
fn a_living_master_is_replaced_mid_job() {
    fails_over(|group| group.sentinel.call("SENTINEL FAILOVER main"));
}

#[test]
fn replicas_and_mistakes() {
    let (group, scratch) = (Group::start(50), Scratch::new());
    let run =
        |source: &str| scratch.run(&job("", &[source, NUMBERS], &[&group.options(), TO_LIST]), &[]);
    run(&group.options().replace("= main", "= other")).ended(1, &["knows no master named `other`"]);
    run(&group.options().replace("watch-word", "wrong-word"))
        .ended(1, &["`sentinel_auth`"])
        .hides("wrong-word");
    run(&(group.sentinel.options() + ", auth = watch-word"))
        .ended(1, &["is a Sentinel; set mode = sentinel"]);
    run(&(group.options() + ", read_from = replica")).succeeded();
    assert_eq!((calls(&group.master, "scan"), calls(&group.replica, "scan") > 0), (0, true));
    assert_list(group.master.dump(0), 50);
}

#[test]
fn a_dead_replica_does_not_hold_the_job() {
    let (scratch, count) = (Scratch::new(), 8000);
    let mut group = Group::start(count);
    let mut running = scratch
        .start(&job(SLOWLY, &[&group.options(), NUMBERS], &[&group.options(), TO_LIST]), &[]);
    running.until("rows are written", |_| has_written(&group.master));
    group.replica.kill();
    running.wait().ended(0, &["stopped confirming writes"]);
    assert_list(group.master.dump(0), count);
}
