//! Runs the binary in a folder of its own, with its own `RTUNNEL_HOME`.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::{NamedTempFile, TempDir};

use super::{Process, binary, wait_until};

pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    /// Makes missing folders too.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The content of every file below a folder, by its path from there. An empty folder below it
    /// counts as an empty file, with a slash after its name.
    pub fn files(&self, folder: &str) -> BTreeMap<String, Vec<u8>> {
        let mut all = BTreeMap::new();
        for entry in fs::read_dir(self.path(folder)).into_iter().flatten().map(Result::unwrap) {
            let name = entry.file_name().into_string().unwrap();
            if entry.file_type().unwrap().is_dir() {
                let mut below = self.files(&format!("{folder}/{name}"));
                if below.is_empty() {
                    below.insert(String::new(), Vec::new());
                }
                all.extend(
                    below.into_iter().map(|(path, bytes)| (format!("{name}/{path}"), bytes)),
                );
            } else {
                all.insert(name, fs::read(entry.path()).unwrap_or_default());
            }
        }
        all
    }

    /// `RTUNNEL_HOME` is the folder `home`, and Docker's logins are in `docker`.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(binary());
        command
            .args(arguments)
            .current_dir(self.0.path())
            .env("RTUNNEL_HOME", self.path("home"))
            .env("DOCKER_CONFIG", self.path("docker"))
            .env("TZ", "UTC");
        command
    }

    pub fn spawn(&self, command: &mut Command) -> Running {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        command.stdout(File::create(&stdout).unwrap()).stderr(File::create(&stderr).unwrap());
        Running { process: Process::spawn(command), stdout, stderr }
    }

    #[track_caller]
    pub fn execute(&self, command: &mut Command) -> Outcome {
        self.spawn(command).wait()
    }

    /// As [`spawn`](Self::spawn), but the process waits whenever its output is not being read.
    pub fn spawn_piped(&self, command: &mut Command) -> (Running, File) {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        command.stdout(Stdio::piped()).stderr(File::create(&stderr).unwrap());
        let mut process = Process::spawn(command);
        let output = OwnedFd::from(process.0.stdout.take().unwrap());
        (Running { process, stdout, stderr }, output.into())
    }

    pub fn rtunnel(&self, arguments: &[&str]) -> Outcome {
        self.execute(&mut self.command(arguments))
    }

    /// Starts `rtunnel run job.conf` on this text, with further arguments.
    pub fn start(&self, job: &str, arguments: &[&str]) -> Running {
        self.write("job.conf", job);
        self.spawn(self.command(&["run", "job.conf"]).args(arguments))
    }

    pub fn run(&self, job: &str, arguments: &[&str]) -> Outcome {
        self.start(job, arguments).wait()
    }
}

pub struct Running {
    process: Process,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

fn text(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap()).into()
}

impl Running {
    pub fn stdout(&self) -> String {
        text(&self.stdout)
    }

    pub fn stderr(&self) -> String {
        text(&self.stderr)
    }

    /// Waits for something that must happen while the job still runs.
    #[track_caller]
    pub fn until(&mut self, what: &str, mut ready: impl FnMut(&Self) -> bool) {
        wait_until(what, || {
            let is_ready = ready(self);
            assert!(
                self.process.0.try_wait().unwrap().is_none(),
                "the job ended before {what}:\n{}",
                self.stderr()
            );
            is_ready
        });
    }

    pub fn id(&self) -> u32 {
        self.process.0.id()
    }

    /// Takes a name such as `INT`.
    pub fn signal(&self, name: &str) {
        let line = format!("kill -{name} {}", self.process.0.id());
        assert!(Command::new("sh").args(["-c", &line]).status().unwrap().success());
    }

    /// Sends a signal, and waits for the end.
    #[track_caller]
    pub fn stop(self, signal: &str) -> Outcome {
        self.signal(signal);
        self.wait()
    }

    /// With SIGKILL, which must find it running. Gives what it had printed.
    #[track_caller]
    pub fn kill(self) -> String {
        let outcome = self.stop("KILL");
        assert_eq!(outcome.code, None, "{}", outcome.stderr);
        outcome.stdout
    }

    #[track_caller]
    pub fn wait(mut self) -> Outcome {
        wait_until("rtunnel has ended", || self.process.0.try_wait().unwrap().is_some());
        Outcome {
            code: self.process.0.wait().unwrap().code(),
            stdout: self.stdout(),
            stderr: self.stderr(),
        }
    }
}

#[derive(Debug)]
#[must_use = "check how it ended"]
pub struct Outcome {
    /// None if a signal killed it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    /// Asserts the exit code, and that standard error holds each of these texts.
    #[track_caller]
    pub fn ended(&self, code: i32, texts: &[&str]) -> &Self {
        assert_eq!(self.code, Some(code), "{}", self.stderr);
        for text in texts {
            assert!(self.stderr.contains(text), "{text:?} is missing from:\n{}", self.stderr);
        }
        self
    }

    #[track_caller]
    pub fn succeeded(&self) -> &Self {
        self.ended(0, &[])
    }

    /// Asserts that standard output holds each of these texts.
    #[track_caller]
    pub fn prints(&self, texts: &[&str]) -> &Self {
        for text in texts {
            assert!(self.stdout.contains(text), "{text:?} is missing from:\n{}", self.stdout);
        }
        self
    }

    /// Asserts that neither output holds this text.
    #[track_caller]
    pub fn hides(&self, text: &str) -> &Self {
        assert!(
            !self.stdout.contains(text) && !self.stderr.contains(text),
            "{text:?} shows in {self:#?}"
        );
        self
    }

    /// The values of each row that Console printed.
    pub fn rows(&self) -> Vec<&str> {
        self.stdout
            .lines()
            .filter(|line| line.starts_with("subtaskIndex="))
            .filter_map(|line| Some(line.split_once(" : ")?.1))
            .collect()
    }
}
