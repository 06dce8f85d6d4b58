//! Real PostgreSQL, MariaDB and MySQL servers on loopback. Each is started once, on first use, and
//! stops when the tests' process ends. A test has a database of its own.
//!
//! MySQL needs the feature `other-servers`. `RTUNNEL_TEST_MYSQL` chooses its version, for
//! `scripts/setup` too.

use std::fs;
use std::io::Write;
use std::net::TcpStream;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};

use tempfile::TempDir;

use super::certificates::Certificates;
use super::{Process, Scratch, free_port, tools, wait_until};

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
    MySql,
}

/// MariaDB is no proof for MySQL, but Debian has only the former.
pub fn engines() -> impl Iterator<Item = Engine> {
    let mysql = cfg!(feature = "other-servers").then_some(Engine::MySql);
    [Engine::Postgres, Engine::MariaDb].into_iter().chain(mysql)
}

/// One on each of the servers that speak MySQL's protocol.
pub fn mysqls() -> impl Iterator<Item = Database> {
    engines().filter(|&engine| engine != Engine::Postgres).map(Database::new)
}

/// One on each kind of server, and one behind a pooler.
pub fn all() -> impl Iterator<Item = Database> {
    engines().map(Database::new).chain([Database::pooled()])
}

pub struct Database {
    pub engine: Engine,
    pub name: String,
    pub port: u16,
    server: &'static Server,
    pooler: Option<(Process, Scratch)>,
}

impl Database {
    /// An empty one, on a server whose time zone is UTC.
    pub fn new(engine: Engine) -> Self {
        static SERVERS: [OnceLock<Server>; 3] = [const { OnceLock::new() }; 3];
        Self::on(
            SERVERS[engine as usize]
                .get_or_init(|| Server::start(engine, &Certificates::new(), "")),
        )
    }

    pub fn on_own_server(engine: Engine, certificates: &Certificates) -> Self {
        Self::on(Box::leak(Box::new(Server::start(engine, certificates, ""))))
    }

    /// On a server that logs its changes, MySQL's with GTIDs.
    pub fn logged(engine: Engine) -> Self {
        static SERVERS: [OnceLock<Server>; 3] = [const { OnceLock::new() }; 3];
        let gtids = if engine == Engine::MySql {
            "--gtid-mode=ON --enforce-gtid-consistency=ON"
        } else {
            ""
        };
        Self::on(SERVERS[engine as usize].get_or_init(|| Server::logging(engine, gtids)))
    }

    /// On such a server of its own, MySQL's without GTIDs. Takes further arguments for the server.
    pub fn logged_alone(engine: Engine, arguments: &str) -> Self {
        Self::on(Box::leak(Box::new(Server::logging(engine, arguments))))
    }

    fn on(server: &'static Server) -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("shop{}", NEXT.fetch_add(1, Ordering::Relaxed));
        server.try_sql(None, &format!("CREATE DATABASE {name}")).unwrap();
        Self { engine: server.engine, name, port: server.port, server, pooler: None }
    }

    /// Behind a PgBouncer that wipes the session after each transaction, so that relying on any
    /// part of it fails.
    pub fn pooled() -> Self {
        Self::pooled_with("server_reset_query_always = 1\nserver_round_robin = 1")
    }

    /// PostgreSQL behind a PgBouncer in transaction mode, without TLS. Takes further settings.
    pub fn pooled_with(settings: &str) -> Self {
        let (database, folder, port) = (Self::postgres(), Scratch::new(), free_port());
        folder.write("users", format!("\"{USER}\" \"{PASSWORD}\"\n"));
        folder.write(
            "pgbouncer.ini",
            format!(
                "[databases]\n{} = host=127.0.0.1 port={} auth_user={USER}\n[pgbouncer]\n\
                 listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n\
                 auth_type = md5\nauth_file = users\npool_mode = transaction\n{settings}\n",
                database.name, database.port
            ),
        );
        let mut command = unprivileged(&folder.path(""), program("pgbouncer"));
        command.args(["--quiet", "pgbouncer.ini"]).current_dir(folder.path(""));
        let mut process = Process::spawn(&mut command);
        wait_until("PgBouncer listens", || {
            assert!(process.0.try_wait().unwrap().is_none(), "PgBouncer has ended");
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        Self { port, pooler: Some((process, folder)), ..database }
    }

    /// One query of another client of the pooler.
    pub fn sql_as_client(&self, query: &str) -> String {
        assert!(self.pooler.is_some());
        let url = format!("postgresql://{USER}:{PASSWORD}@127.0.0.1:{}/{}", self.port, self.name);
        let output =
            Command::new(program("psql")).args(["-XAt", "-c", query, &url]).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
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

    /// Makes a user with [`PASSWORD`] and only these rights on the table `t`, and gives its name.
    pub fn add_clerk(&self, rights: &str) -> String {
        let user = format!("{}_clerk", self.name);
        let login = if self.engine == Engine::Postgres { "PASSWORD" } else { "IDENTIFIED BY" };
        self.sql(&format!(
            "CREATE USER {user} {login} '{PASSWORD}'; GRANT {rights} ON t TO {user}"
        ));
        user
    }

    /// A table of the numbers from 1, in the column `seq`.
    pub fn sequence(&self, last: usize) -> String {
        match self.engine {
            Engine::Postgres => format!("generate_series(1, {last}) AS seq"),
            Engine::MariaDb => format!("seq_1_to_{last}"),
            Engine::MySql => format!(
                "JSON_TABLE(CONCAT('[', REPEAT('0,', {last} - 1), '0]'), '$[*]' COLUMNS (seq FOR ORDINALITY)) AS numbers"
            ),
        }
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
    fn logging(engine: Engine, arguments: &str) -> Self {
        let log = match engine {
            Engine::Postgres => {
                "--wal_level=logical --max_replication_slots=100 --max_wal_senders=100"
            }
            Engine::MariaDb => "--log-bin=binlog --binlog-format=ROW",
            Engine::MySql => "--log-bin=binlog --sync-binlog=0",
        };
        Self::start(engine, &Certificates::new(), &format!("{log} {arguments}"))
    }

    /// Its `arguments` come last, and so win.
    fn start(engine: Engine, certificates: &Certificates, arguments: &str) -> Self {
        let (port, folder) = (free_port(), TempDir::new().unwrap().keep());
        for name in ["ca.pem", "server.pem", "server.key"] {
            fs::copy(certificates.path(name), folder.join(name)).unwrap();
            fs::set_permissions(folder.join(name), fs::Permissions::from_mode(0o600)).unwrap();
        }
        let mut keeper = match engine {
            Engine::Postgres => postgres(&folder, port),
            Engine::MariaDb => mariadb(&folder, port),
            Engine::MySql => mysql(&folder, port),
        };
        let keeper = keep(keeper.args(arguments.split_whitespace()), &folder);
        let server = Self { engine, port, folder, keeper: Mutex::new(keeper) };
        wait_until("the database answers", || {
            let log = fs::read_to_string(server.folder.join("log")).unwrap_or_default();
            assert!(!log.contains("Aborting") && !log.contains("is shut down"), "{log}");
            assert!(server.keeper.lock().unwrap().try_wait().unwrap().is_none(), "{log}");
            log.contains("ready to accept connections") || log.contains("ready for connections")
        });
        let user = match engine {
            Engine::Postgres => format!("CREATE ROLE {USER} SUPERUSER LOGIN PASSWORD '{PASSWORD}'"),
            _ => {
                format!("CREATE USER {USER} IDENTIFIED BY '{PASSWORD}'; GRANT ALL ON *.* TO {USER}")
            }
        };
        server.try_sql(None, &user).unwrap();
        server
    }

    fn try_sql(&self, database: Option<&str>, statements: &str) -> Result<Vec<String>, String> {
        let is_postgres = self.engine == Engine::Postgres;
        let mut client = Command::new(match self.engine {
            Engine::Postgres => program("psql"),
            Engine::MariaDb => program("mariadb"),
            Engine::MySql => mysql_program("mysql"),
        });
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

/// For a program that will not run as root. It is given the folder.
fn unprivileged(folder: &Path, program: PathBuf) -> Command {
    let mut command = Command::new(program);
    if rustix::process::geteuid().is_root() {
        let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        for path in files.chain([folder.into()]) {
            chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

fn postgres(folder: &Path, port: u16) -> Command {
    let command = |program: PathBuf| unprivileged(folder, program);
    let arguments = "-D data -U postgres -E UTF8 --locale=C --no-sync \
                     --auth-local=trust --auth-host=scram-sha-256";
    initialize(command(program("initdb")).args(arguments.split(' ')), folder);
    let settings = format!(
        "port={port} listen_addresses=127.0.0.1 fsync=off full_page_writes=off autovacuum=off \
         max_connections=300 shared_buffers=32MB timezone=UTC ssl=on ssl_cert_file=../server.pem ssl_key_file=../server.key"
    );
    let mut keeper = command("sh".into());
    keeper.args(["-c", KEEPER, "sh", "QUIT"]).arg(program("postgres"));
    keeper.args(["-D", "data", "-k"]).arg(folder);
    keeper.args(settings.split(' ').map(|setting| format!("--{setting}")));
    keeper
}

/// A server that starts clears its `tmpdir` of other servers' files, so each has its own.
fn mariadb(folder: &Path, port: u16) -> Command {
    let path = |option: &str, name: &str| format!("--{option}={}", folder.join(name).display());
    let mut common = vec!["--no-defaults".to_owned(), path("datadir", "data"), path("tmpdir", "")];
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
    keeper.args(settings.split(' '));
    keeper
}

fn mysql(folder: &Path, port: u16) -> Command {
    let path = |option: &str, name: &str| format!("--{option}={}", folder.join(name).display());
    let mut common = vec!["--no-defaults".to_owned(), path("datadir", "data"), path("tmpdir", "")];
    if fs::metadata(folder).unwrap().uid() == 0 {
        common.push("--user=root".into());
    }
    let small = "--innodb-buffer-pool-size=32M --innodb-redo-log-capacity=16M --innodb-doublewrite=0 \
                 --innodb-flush-log-at-trx-commit=0 --innodb-flush-method=nosync --skip-log-bin \
                 --innodb-log-writer-threads=0 --auto-generate-certs=0";
    common.extend(small.split(' ').map(String::from));
    let server = mysql_program("mysqld");
    initialize(Command::new(&server).args(&common).arg("--initialize-insecure"), folder);
    let mut keeper = Command::new("sh");
    keeper.args(["-c", KEEPER, "sh", "KILL"]).arg(server).args(&common);
    keeper.args([format!("--port={port}"), path("socket", "socket"), path("ssl-ca", "ca.pem")]);
    keeper.args([path("ssl-cert", "server.pem"), path("ssl-key", "server.key")]);
    let settings = "--bind-address=127.0.0.1 --loose-mysqlx=0 --skip-name-resolve \
                    --default-time-zone=+00:00 --character-set-server=utf8mb4 \
                    --collation-server=utf8mb4_0900_ai_ci --secure-file-priv=";
    keeper.args(settings.split(' '));
    keeper
}

fn mysql_program(name: &str) -> PathBuf {
    let version = std::env::var("RTUNNEL_TEST_MYSQL").unwrap_or("8.4".into());
    tools().join(format!("mysql-{version}/bin/{name}"))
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
