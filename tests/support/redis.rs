//! A real Redis server on loopback.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use redis::{Connection, FromRedisValue, RedisResult};

use super::{Process, Scratch, free_port, wait_until};

pub type Dump = BTreeMap<String, Vec<String>>;

pub fn words(command: &str) -> Vec<String> {
    command.split(' ').map(String::from).collect()
}

pub struct Server {
    pub port: u16,
    process: Process,
    command: Command,
    password: Option<String>,
    _folder: Scratch,
}

impl Server {
    pub fn start() -> Self {
        Self::with("")
    }

    /// One that has run this [`script`](Self::script).
    pub fn after(commands: &str) -> Self {
        let server = Self::start();
        server.script(commands);
        server
    }

    /// Takes lines of a configuration file.
    pub fn with(configuration: &str) -> Self {
        Self::of("redis-server".into(), configuration)
    }

    /// The system's Redis, and with the feature `other-servers` three more. The oldest comes first.
    pub fn each_version(configuration: &str) -> impl DoubleEndedIterator<Item = Self> {
        let names = [Some("redis-6"), None, Some("valkey"), Some("redis-8")];
        let names =
            names.into_iter().filter(|name| name.is_none() || cfg!(feature = "other-servers"));
        names.map(move |name| match name {
            Some(name) => Self::installed(name, configuration),
            None => Self::with(configuration),
        })
    }

    pub fn oldest(configuration: &str) -> Self {
        Self::each_version(configuration).next().unwrap()
    }

    pub fn newest(configuration: &str) -> Self {
        Self::each_version(configuration).next_back().unwrap()
    }

    /// A build that `scripts/setup` has installed: `redis-6`, `redis-8` or `valkey`.
    pub fn installed(name: &str, configuration: &str) -> Self {
        let program = if name == "valkey" { "valkey-server" } else { "redis-server" };
        Self::of(super::tools().join(name).join("bin").join(program), configuration)
    }

    fn of(program: PathBuf, configuration: &str) -> Self {
        let (port, folder) = (free_port(), Scratch::new());
        let file = folder.write(
            "redis.conf",
            format!("bind 127.0.0.1\nport {port}\nsave \"\"\n{configuration}\n"),
        );
        let mut command = Command::new(program);
        command.arg(file).current_dir(folder.path("")).stdout(Stdio::null());
        if configuration.contains("sentinel monitor") {
            command.arg("--sentinel");
        }
        let password =
            configuration.lines().find_map(|line| Some(line.strip_prefix("requirepass ")?.into()));
        let server = Self {
            port,
            process: Process::spawn(&mut command),
            command,
            password,
            _folder: folder,
        };
        server.wait_until_up();
        server
    }

    fn wait_until_up(&self) {
        wait_until("the server answers", || self.try_call::<String>("PING").is_ok());
    }

    /// With SIGKILL.
    pub fn kill(&mut self) {
        self.process.kill();
    }

    /// On the same port and folder.
    pub fn restart(&mut self) {
        self.kill();
        self.process = Process::spawn(&mut self.command);
        self.wait_until_up();
    }

    /// The options by which a block names this server.
    pub fn options(&self) -> String {
        format!("host = 127.0.0.1, port = {}", self.port)
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    /// Runs commands, each with spaces between its words, and `;` between them.
    pub fn script(&self, commands: &str) {
        self.load(commands.split(';').map(|command| command.split_whitespace().collect()));
    }

    pub fn connect(&self, database: u32) -> RedisResult<Connection> {
        let password =
            self.password.as_ref().map(|password| format!(":{password}@")).unwrap_or_default();
        redis::Client::open(format!("redis://{password}127.0.0.1:{}/{database}", self.port))?
            .get_connection()
    }

    /// Takes a command's words with spaces between them.
    pub fn try_call<T: FromRedisValue>(&self, command: &str) -> RedisResult<T> {
        redis::Cmd::new().arg(words(command)).query(&mut self.connect(0)?)
    }

    #[track_caller]
    pub fn call<T: FromRedisValue>(&self, command: &str) -> T {
        self.try_call(command).unwrap_or_else(|error| panic!("{command}: {error}"))
    }

    /// In another database than 0.
    pub fn call_in<T: FromRedisValue>(&self, database: u32, command: &str) -> T {
        redis::Cmd::new().arg(words(command)).query(&mut self.connect(database).unwrap()).unwrap()
    }

    /// In order.
    pub fn keys(&self, pattern: &str) -> Vec<String> {
        let mut keys: Vec<String> = self.call(&format!("KEYS {pattern}"));
        keys.sort();
        keys
    }

    pub fn list(&self, key: &str) -> Vec<String> {
        self.call(&format!("LRANGE {key} 0 -1"))
    }

    pub fn length(&self, list: &str) -> usize {
        self.call(&format!("LLEN {list}"))
    }

    /// Whether INFO holds this text.
    pub fn reports(&self, text: &str) -> bool {
        self.call::<String>("INFO").contains(text)
    }

    /// How often the server has run a command.
    pub fn calls(&self, command: &str) -> usize {
        let stats: String = self.call("INFO commandstats");
        let rest = stats.split(&format!("cmdstat_{command}:calls=")).nth(1);
        rest.map_or(0, |rest| rest.split(',').next().unwrap().parse().unwrap())
    }

    /// Sends the command that each number gives, with spaces between its words.
    pub fn fill(
        &self,
        numbers: impl IntoIterator<Item = usize>,
        command: impl Fn(usize) -> String,
    ) {
        self.load(numbers.into_iter().map(|n| words(&command(n))));
    }

    /// Sends many commands, each a list of its words.
    pub fn load<W: AsRef<[u8]>>(&self, commands: impl IntoIterator<Item = Vec<W>>) {
        let mut pipeline = redis::pipe();
        for words in commands {
            let mut command = redis::Cmd::new();
            words.iter().for_each(|word| _ = command.arg(word.as_ref()));
            pipeline.add_command(command);
        }
        if !pipeline.is_empty() {
            pipeline.exec(&mut self.connect(0).unwrap()).unwrap();
        }
    }

    /// Every key of a database with its content: a string, a list in order, a set's or sorted
    /// set's members in sorted order, or a hash's `field=value` in sorted order.
    pub fn dump(&self, database: u32) -> Dump {
        let mut connection = self.connect(database).unwrap();
        let keys: Vec<String> = redis::cmd("KEYS").arg("*").query(&mut connection).unwrap();
        if keys.is_empty() {
            return BTreeMap::new();
        }
        let (mut typing, mut reading) = (redis::pipe(), redis::pipe());
        keys.iter().for_each(|key| _ = typing.cmd("TYPE").arg(key));
        let types: Vec<String> = typing.query(&mut connection).unwrap();
        for (key, kind) in keys.iter().zip(&types) {
            match kind.as_str() {
                "string" => reading.cmd("MGET").arg(key),
                "list" => reading.cmd("LRANGE").arg(key).arg(0).arg(-1),
                "zset" => reading.cmd("ZRANGE").arg(key).arg(0).arg(-1),
                "set" => reading.cmd("SMEMBERS").arg(key),
                _ => reading.cmd("HGETALL").arg(key),
            };
        }
        // A key that a running job has deleted meanwhile is left empty.
        let contents: Vec<Vec<Option<String>>> = reading.query(&mut connection).unwrap();
        let mut contents: Vec<Vec<String>> =
            contents.into_iter().map(|it| it.into_iter().flatten().collect()).collect();
        for (content, kind) in contents.iter_mut().zip(&types).filter(|(_, kind)| *kind != "list") {
            if kind == "hash" {
                *content = content.chunks(2).map(|pair| pair.join("=")).collect();
            }
            content.sort();
        }
        keys.into_iter().zip(contents).collect()
    }
}
