//! Real PostgreSQL and MariaDB servers on loopback. Each is started once, on first use, and stops
//! when the tests' process ends. A test has a database of its own.

use std::fs;
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex};

use tempfile::TempDir;

use super::certificates::Certificates;
use super::{free_port, tools, wait_until};

/// May do everything.
pub const USER: &str = "loader";
pub const PASSWORD: &str = "tide-42-lantern";

/// Stands in for root, as which PostgreSQL will not run.
const NOBODY: u32 = 65_534;

/// Runs a server until standard input closes, which it does however the tests end.
const KEEPER: &str = r#"signal=$1; shift
"$@" >log 2>&1 &
read -r _; kill -s "$signal" $!; wait; rm -rf "$PWD""#;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Engine {
    Postgres,
    MariaDb,
}

pub struct Database {
    pub engine: Engine,
    pub name: String,
    pub port: u16,
    server: &'static Server,
}

impl Database {
    /// An empty one, on a server whose time zone is UTC.
    pub fn new(engine: Engine) -> Self {
        static POSTGRES: LazyLock<Server> = LazyLock::new(|| Server::start(Engine::Postgres));
        static MARIADB: LazyLock<Server> = LazyLock::new(|| Server::start(Engine::MariaDb));
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        let server: &Server = if engine == Engine::Postgres { &POSTGRES } else { &MARIADB };
        let name = format!("shop{}", NEXT.fetch_add(1, Ordering::Relaxed));
        server.try_sql(None, &format!("CREATE DATABASE {name}")).unwrap();
        Self { engine, name, port: server.port, server }
    }

    pub fn postgres() -> Self {
        Self::new(Engine::Postgres)
    }

    pub fn mariadb() -> Self {
        Self::new(Engine::MariaDb)
    }

    /// A JDBC URL without parameters.
    pub fn url(&self) -> String {
        let scheme = if self.engine == Engine::Postgres { "postgresql" } else { "mysql" };
        format!("jdbc:{scheme}://127.0.0.1:{}/{}", self.port, self.name)
    }

    /// The options by which a block names this database. `parameters` is empty or like `?a=b`.
    pub fn options(&self, parameters: &str) -> String {
        format!(
            "url = \"{}{parameters}\", username = {USER}, password = \"{PASSWORD}\"",
            self.url()
        )
    }

    /// Runs statements in the server's own client, and gives the rows: cells are divided by `|`,
    /// and a null is `NULL`.
    #[track_caller]
    pub fn sql(&self, statements: &str) -> Vec<String> {
        self.server.try_sql(Some(&self.name), statements).unwrap_or_else(|error| panic!("{error}"))
    }

    /// The path of the authority behind the server's certificate. TLS is offered, not required.
    pub fn authority(&self) -> String {
        self.server.folder.join("ca.pem").display().to_string()
    }
}

struct Server {
    engine: Engine,
    port: u16,
    folder: PathBuf,
    keeper: Mutex<Child>,
}

impl Server {
    fn start(engine: Engine) -> Self {
        let (port, folder) = (free_port(), TempDir::new().unwrap().keep());
        let certificates = Certificates::new();
        for name in ["ca.pem", "server.pem", "server.key"] {
            fs::copy(certificates.path(name), folder.join(name)).unwrap();
            fs::set_permissions(folder.join(name), fs::Permissions::from_mode(0o600)).unwrap();
        }
        let keeper = match engine {
            Engine::Postgres => start_postgres(&folder, port),
            Engine::MariaDb => start_mariadb(&folder, port),
        };
        let server = Self { engine, port, folder, keeper: Mutex::new(keeper) };
        wait_until("the database answers", || {
            let log = fs::read_to_string(server.folder.join("log")).unwrap_or_default();
            assert!(!log.contains("Aborting") && !log.contains("is shut down"), "{log}");
            assert!(server.keeper.lock().unwrap().try_wait().unwrap().is_none(), "{log}");
            log.contains("ready to accept connections") || log.contains("ready for connections")
        });
        let user = match engine {
            Engine::Postgres => format!("CREATE ROLE {USER} SUPERUSER LOGIN PASSWORD '{PASSWORD}'"),
            Engine::MariaDb => format!("GRANT ALL ON *.* TO {USER} IDENTIFIED BY '{PASSWORD}'"),
        };
        server.try_sql(None, &user).unwrap();
        server
    }

    fn try_sql(&self, database: Option<&str>, statements: &str) -> Result<Vec<String>, String> {
        let is_postgres = self.engine == Engine::Postgres;
        let mut client = Command::new(program(if is_postgres { "psql" } else { "mariadb" }));
        if is_postgres {
            client.args("-XAtq -U postgres -P null=NULL -v ON_ERROR_STOP=1 -h".split(' '));
            client.arg(&self.folder).args(["-p", &self.port.to_string()]);
            client.arg(database.unwrap_or("postgres")).env("PGCLIENTENCODING", "UTF8");
        } else {
            client.args("--no-defaults -BNr -uroot --default-character-set=utf8mb4 -S".split(' '));
            client.arg(self.folder.join("socket")).args(database);
        }
        let mut script = tempfile::NamedTempFile::new().unwrap();
        script.write_all(statements.as_bytes()).unwrap();
        let output = client.stdin(script.reopen().unwrap()).output().unwrap();
        if !output.status.success() {
            return Err(format!("{statements}: {}", String::from_utf8_lossy(&output.stderr)));
        }
        Ok(String::from_utf8_lossy(&output.stdout)
            .lines()
            .map(|row| row.replace('\t', "|"))
            .collect())
    }
}

fn start_postgres(folder: &Path, port: u16) -> Child {
    let is_root = fs::metadata(folder).unwrap().uid() == 0;
    let command = |program: PathBuf| {
        let mut command = Command::new(program);
        if is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    };
    if is_root {
        let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        for path in files.chain([folder.into()]) {
            chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
        }
    }
    let arguments = "-D data -U postgres -E UTF8 --locale=C --no-sync \
                     --auth-local=trust --auth-host=scram-sha-256";
    initialize(command(program("initdb")).args(arguments.split(' ')), folder);
    let settings = format!(
        "port={port} listen_addresses=127.0.0.1 fsync=off full_page_writes=off autovacuum=off \
         shared_buffers=32MB timezone=UTC ssl=on ssl_cert_file=../server.pem ssl_key_file=../server.key"
    );
    let mut keeper = command("sh".into());
    keeper.args(["-c", KEEPER, "sh", "QUIT"]).arg(program("postgres"));
    keeper.args(["-D", "data", "-k"]).arg(folder);
    keep(keeper.args(settings.split(' ').map(|setting| format!("--{setting}"))), folder)
}

fn start_mariadb(folder: &Path, port: u16) -> Child {
    let path = |option: &str, name: &str| format!("--{option}={}", folder.join(name).display());
    let mut common = vec!["--no-defaults".to_owned(), path("datadir", "data")];
    if fs::metadata(folder).unwrap().uid() == 0 {
        common.push("--user=root".into());
    }
    let small = "--innodb-buffer-pool-size=32M --innodb-log-file-size=16M --innodb-doublewrite=0 \
                 --innodb-flush-log-at-trx-commit=0 --debug-no-sync";
    common.extend(small.split(' ').map(String::from));
    let mut install = Command::new(program("mariadb-install-db"));
    install.args(&common).args(["--auth-root-authentication-method=normal", "--skip-test-db"]);
    initialize(&mut install, folder);
    let mut keeper = Command::new("sh");
    keeper.args(["-c", KEEPER, "sh", "KILL"]).arg(program("mariadbd")).args(&common);
    keeper.args([format!("--port={port}"), path("socket", "socket"), path("ssl-ca", "ca.pem")]);
    keeper.args([path("ssl-cert", "server.pem"), path("ssl-key", "server.key")]);
    let settings = "--bind-address=127.0.0.1 --skip-name-resolve --default-time-zone=+00:00 \
                    --character-set-server=utf8mb4";
    keep(keeper.args(settings.split(' ')), folder)
}

fn initialize(command: &mut Command, folder: &Path) {
    let output = command.current_dir(folder).output();
    let output = output.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {output:?}");
}

/// In a process group of its own, the keeper outlives an interrupt and cleans up.
fn keep(keeper: &mut Command, folder: &Path) -> Child {
    keeper.current_dir(folder).process_group(0).stdin(Stdio::piped());
    keeper.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

/// Debian's build, or else conda-forge's.
fn program(name: &str) -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let debian = versions.map(|version| version.path().join("bin"));
    let others = ["/usr/sbin", "/usr/bin"].map(PathBuf::from);
    let conda = ["postgresql/bin", "mariadb/bin", "mariadb/scripts"].map(|bin| tools().join(bin));
    let mut paths = debian.chain(others).chain(conda).map(|folder| folder.join(name));
    paths
        .find(|path| path.is_file())
        .unwrap_or_else(|| panic!("no {name}; `make test` installs it"))
}
