//! `test-plugin`, on the planted faults of `plugins/dev/faulty`.

use super::MODULE;
use crate::support::{Scratch, guest, repository};

#[test]
fn each_planted_fault_fails_its_check_and_a_sound_plugin_passes() {
    let (scratch, module) = (Scratch::new(), guest::build(&repository("plugins"), "test-faulty"));
    let test = |source: &str, transform: &str, sink: &str| {
        let rows = "rows = [{ fields = [1, a-rather-long-text-that-gives-a-row-some-weight] }, { fields = [2, b] }]";
        let job = format!(
            "source {{ Faulty {{ fault = \"{source}\", plugin_output = own }}
               FakeSource {{ schema {{ fields {{ id = int, name = string }} }}, {rows}, plugin_output = rows }} }}
             transform {{ Faulty {{ fault = \"{transform}\", plugin_input = rows, plugin_output = out }} }}
             sink {{ Faulty {{ fault = \"{sink}\", plugin_input = rows }}, Console {{ plugin_input = own }}, Console {{ plugin_input = out }} }}"
        );
        scratch.write("job.conf", job);
        scratch.rtunnel(&["test-plugin", module.to_str().unwrap(), "--job", "job.conf"])
    };
    test("", "", "").succeeded().prints(&["All checks have passed"]).hides("n/a");
    for faults in [
        [("random-plan", "plan"), ("panics-on-option", "options"), ("panics-on-null", "bad rows")],
        [("starts-over", "resuming"), ("needs-rows", "empty input"), ("drops-nulls", "bad rows")],
        [("skips-a-row", "resuming"), ("forgets", "resuming"), ("commits-only-once", "resuming")],
        [("ignores-splits", "empty input"), ("stops-on-null", "bad rows"), ("leaks", "limits")],
        [("huge-batch", "limits"), ("leaks", "limits"), ("stops-on-null", "bad rows")],
    ] {
        let outcome = test(faults[0].0, faults[1].0, faults[2].0);
        let parts =
            outcome.ended(1, &["of the checks failed"]).stdout.split(" Faulty (test-faulty");
        let parts: Vec<&str> = parts.skip(1).collect();
        assert_eq!(parts.len(), 3, "{}", outcome.stdout);
        for ((fault, check), part) in faults.iter().zip(parts) {
            assert!(part.contains(&format!("FAILED  {check}:")), "{fault} was missed:{part}");
        }
    }
}

#[test]
fn a_plugin_that_reaches_out_is_run_only_on_a_job_that_names_the_places() {
    let scratch = Scratch::new();
    scratch.write("bad.wasm", &*MODULE);
    scratch.rtunnel(&["test-plugin", "bad.wasm"]).ended(2, &["--job"]).prints(&["NOT CHECKED"]);
}
