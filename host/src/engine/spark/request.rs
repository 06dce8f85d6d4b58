//! Where the command line asks a job to run, and what else it has for `spark-submit`.

use rtunnel_job::Problem;

const MASTERS: &str = "local, local[N], local[*], spark://HOST:PORT, yarn or k8s://ADDRESS";

/// Flags of `spark-submit` that would run something else, or the job more than once.
const REFUSED: [(&str, &str); 5] = [
    ("--class", "rtunnel's jar has its own main class"),
    ("--supervise", "a driver that is started again would run the whole job again"),
    ("--remote", "Spark Connect cannot run a jar; name the cluster in --master"),
    ("--kill", "give it to spark-submit itself"),
    ("--status", "give it to spark-submit itself"),
];

#[derive(Clone, Copy, PartialEq)]
pub enum DeployMode {
    /// The driver runs on this machine.
    Client,
    Cluster,
}

impl DeployMode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Client => "client",
            Self::Cluster => "cluster",
        }
    }
}

pub struct Request<'a> {
    pub master: String,
    pub deploy_mode: DeployMode,
    /// The arguments that are Spark's.
    pub passed_on: &'a [String],
}

fn is_count(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit()) && text.parse::<i32>().is_ok_and(|n| n > 0)
}

/// `local[THREADS]` or `local[THREADS,ATTEMPTS]`.
fn is_local(master: &str) -> bool {
    let inside = master.strip_prefix("local[").and_then(|rest| rest.strip_suffix(']'));
    master == "local"
        || inside.is_some_and(|inside| {
            let (threads, attempts) = inside.split_once(',').unwrap_or((inside, "1"));
            (threads == "*" || is_count(threads)) && is_count(attempts.trim_start())
        })
}

/// `spark://HOST:PORT`, or several of those addresses with commas between them.
fn is_standalone(master: &str) -> bool {
    let has_port = |address: &str| {
        address.rsplit_once(':').is_some_and(|(host, port)| !host.is_empty() && is_count(port))
    };
    master.strip_prefix("spark://").is_some_and(|addresses| addresses.split(',').all(has_port))
}

fn uploads_jars(master: &str) -> bool {
    master == "yarn" || master.strip_prefix("k8s://").is_some_and(|address| !address.is_empty())
}

impl<'a> Request<'a> {
    /// `origin` is where the master was written, for messages.
    pub fn new(
        (master, origin): (&str, &str),
        deploy_mode: DeployMode,
        passed_on: &'a [String],
    ) -> Result<Self, Problem> {
        if !(is_local(master) || is_standalone(master) || uploads_jars(master)) {
            return Err(Problem::new(format!("{origin} must be {MASTERS}, not `{master}`")));
        }
        if deploy_mode == DeployMode::Cluster && !uploads_jars(master) {
            return Err(Problem::new(format!(
                "--deploy-mode cluster needs the master yarn or k8s://ADDRESS, since `{master}` does not upload the job's jar; use --deploy-mode client"
            )));
        }
        Ok(Self { master: master.into(), deploy_mode, passed_on })
    }

    pub fn check_arguments(passed_on: &[String]) -> Result<(), Problem> {
        let mut takes_value = false;
        for word in passed_on {
            let name = word.split('=').next().unwrap_or_default();
            if let Some((flag, why)) = REFUSED.iter().find(|(flag, _)| *flag == name) {
                return Err(Problem::new(format!("{flag} cannot be used with rtunnel: {why}")));
            } else if !word.starts_with('-') && !takes_value {
                // `spark-submit` would take it for the application.
                return Err(Problem::new(format!(
                    "`{name}` follows no option, and there is a job file already; remove it"
                )));
            }
            takes_value = word.starts_with('-') && name == word;
        }
        Ok(())
    }

    /// The `KEY=VALUE` of each `--conf`.
    pub fn options(&self) -> impl Iterator<Item = (&str, &str)> {
        let apart = self.passed_on.windows(2).filter(|pair| pair[0] == "--conf");
        let attached = self.passed_on.iter().filter_map(|word| word.strip_prefix("--conf="));
        apart.map(|pair| &*pair[1]).chain(attached).filter_map(|option| option.split_once('='))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masters_are_those_that_spark_takes() {
        let is_taken = |master| Request::new((master, "-m"), DeployMode::Client, &[]).is_ok();
        let good =
            "local local[2] local[*] local[*,4] spark://a:1 spark://a:1,[::1]:2 yarn k8s://a";
        let bad = "local[0] local[] local[2 local[+2] local[2,*] LOCAL spark:// spark://a yarn-client k8s:// mesos://a:1";
        assert_eq!(good.split(' ').find(|master| !is_taken(master)), None);
        assert_eq!(bad.split(' ').find(|master| is_taken(master)), None);
    }
}
