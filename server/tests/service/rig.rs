//! A fake master, a database and the fleetwatch processes that use them.

use std::{
    fs::{self, File},
    path::PathBuf,
    process::{Child, Command, Output, Stdio},
    time::{Duration, Instant},
};

use fleetwatch::{
    clock,
    simulator::{Master, Simulation, World},
};
use fleetwatch_triage::Span;
use serde_json::Value;
use sqlx::{AnyConnection, AssertSqlSafe, Connection, Executor, migrate::Migrator};
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_fleetwatch");
pub static MIGRATIONS: Migrator = sqlx::migrate!("../migrations");
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Rig {
    pub master: Master,
    pub folder: TempDir,
    pub database: String,
    /// The config file.
    pub config: String,
}

/// It is killed when it is dropped.
pub struct Server {
    pub process: Child,
    pub url: String,
    log: PathBuf,
    pub http: reqwest::Client,
}

/// Waits until `check` gives a value.
pub async fn eventually<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = check().await {
            return value;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
}

pub async fn run(mut command: Command) -> Output {
    tokio::task::spawn_blocking(move || command.output().unwrap()).await.unwrap()
}

pub fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

async fn connect(url: &str) -> AnyConnection {
    sqlx::any::install_default_drivers();
    AnyConnection::connect(url).await.unwrap()
}

impl Rig {
    /// An empty fleet whose clock stands ten days ago.
    pub async fn new() -> Self {
        let mut rig = Self::on_sqlite().await;
        rig.use_new_database().await;
        rig
    }

    /// One whose clock stands `ago` before now, for the answers that need a source to be current.
    pub async fn current(ago: Span) -> Self {
        let rig = Self::new().await;
        rig.world().now = clock::now() - ago;
        rig
    }

    pub async fn on_sqlite() -> Self {
        let master = Master::start().await.unwrap();
        let folder = TempDir::new().unwrap();
        master.world().now = clock::now().floor(Span::DAY) - Span::days(10);
        let database = folder.path().join("first.db").display().to_string();
        Self { master, folder, database, config: String::new() }
    }

    pub async fn use_new_database(&mut self) {
        let name = format!("test_{}", fastrand::u64(..));
        self.database = match std::env::var("FLEETWATCH_TEST_POSTGRES") {
            Ok(server) => {
                connect(&server).await.execute(AssertSqlSafe(format!("CREATE DATABASE {name}"))).await.unwrap();
                let mut url = url::Url::parse(&server).unwrap();
                url.set_path(&name);
                url.into()
            }
            Err(_) => self.folder.path().join(name).display().to_string(),
        };
    }

    /// Fills the world with `days` of a simulated fleet, and returns the simulation to go on with.
    pub fn simulate(&self, seed: u64, builders: usize, days: i64) -> Simulation {
        let end = self.world().now;
        let mut simulation = Simulation::new(seed, end - Span::days(days), builders, 30.0);
        simulation.run_until(&mut self.world(), end);
        simulation
    }

    pub fn world(&self) -> std::sync::MutexGuard<'_, World> {
        self.master.world()
    }

    /// The settings are variables, so that a test's flags override them.
    pub fn configure(&self, mut command: Command) -> Command {
        let config = self.folder.path().join("fleetwatch.toml");
        fs::write(&config, &self.config).unwrap();
        command.current_dir(&self.folder).stdin(Stdio::null()).env("FLEETWATCH_CONFIG", config);
        command
            .env("FLEETWATCH_SOURCE", format!("lab={}", self.master.url()))
            .env("FLEETWATCH_DATABASE", &self.database);
        command.envs([
            ("FLEETWATCH_LISTEN", "127.0.0.1:0"),
            ("FLEETWATCH_POLL_EVERY", "50ms"),
            ("FLEETWATCH_REQUEST_RATE", "100000"),
        ]);
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.configure(Command::new(BINARY));
        command.args(arguments);
        command
    }

    pub async fn sync(&self) {
        let output = run(self.command(&["sync"])).await;
        assert!(output.status.success(), "{}", stderr(&output));
    }

    pub async fn sync_source(&self, source: &str) {
        assert!(run(self.command(&["sync", "--source", source])).await.status.success());
    }

    /// A server that has caught up.
    pub async fn serve(&self) -> Server {
        let server = self.start(&[]).await;
        server.settle().await;
        server
    }

    pub async fn start(&self, arguments: &[&str]) -> Server {
        self.launch(self.command(arguments)).await
    }

    pub async fn launch(&self, mut command: Command) -> Server {
        let log = self.folder.path().join(format!("{}.log", fastrand::u64(..)));
        let process = command.stderr(File::create(&log).unwrap()).spawn().unwrap();
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).redirect(reqwest::redirect::Policy::none());
        let mut server = Server { process, url: String::new(), log, http: http.build().unwrap() };
        server.url = eventually("the server's address", async || {
            assert!(server.process.try_wait().unwrap().is_none(), "{}", server.log());
            Some(
                format!("http://{}", server.log().split_once("serving http://")?.1.split_once('/')?.0)
                    .replace("0.0.0.0", "127.0.0.1"),
            )
        })
        .await;
        server
    }

    pub async fn sql(&self) -> AnyConnection {
        let is_file = !self.database.starts_with("postgres");
        connect(&if is_file { format!("sqlite://{}?mode=rwc", self.database) } else { self.database.clone() }).await
    }

    /// Makes the database one that this schema wrote, from its file in `tests/stored`.
    pub async fn load_rows_of_schema(&self, version: i64) -> AnyConnection {
        let mut connection = self.sql().await;
        MIGRATIONS.run_to(version, &mut connection).await.unwrap();
        let rows = fs::read_to_string(format!("{}/tests/stored/{version:04}.sql", env!("CARGO_MANIFEST_DIR"))).unwrap();
        // The two databases spell a binary literal differently.
        let rows = if self.database.starts_with("postgres") { rows.replace(",X'", ",'\\x") } else { rows };
        connection.execute(sqlx::raw_sql(AssertSqlSafe(rows))).await.unwrap();
        connection
    }

    /// The first column of each row, which must be text.
    pub async fn select(&self, query: &'static str) -> Vec<String> {
        sqlx::query_scalar(query).fetch_all(&mut self.sql().await).await.unwrap()
    }

    /// Every stored fact and judgement, without the numbers that incidents happened to get.
    pub async fn stored_history(&self) -> Vec<String> {
        let mut rows = Vec::new();
        for query in [
            "SELECT id || ' ' || builder || ' ' || number || ' ' || COALESCE(finished_at, 0) || ' ' || COALESCE(outcome, -1) \
             || ' ' || COALESCE(revision, '') FROM builds",
            "SELECT detail FROM commits",
            "SELECT build || detail FROM reports",
            "SELECT 'excerpt ' || build FROM excerpts",
            "SELECT build || detail FROM verdicts",
            "SELECT detail FROM incidents WHERE merged_into IS NULL AND withdrawn = 0 AND detail NOT LIKE '%\"failures\":0%'",
            "SELECT day || ' ' || builder || ' ' || builds || ' ' || infra || ' ' || by_commit || ' ' || flaky || ' ' || undecided \
             || ' ' || broken_secs FROM daily_totals WHERE builds + broken_secs > 0",
        ] {
            rows.extend(self.select(query).await);
        }
        let numbers = regex::Regex::new(
            r#""incidents":\[[^\]]*\]|"incident":\d+|,"absorbed":\[[^\]]*\]|,"first":\{[^}]*\}|^\{"id":\d+,"title""#,
        )
        .unwrap();
        let mut rows: Vec<String> = rows.iter().map(|row| numbers.replace_all(row, "").into_owned()).collect();
        rows.sort();
        rows
    }

    /// Checks that what is stored is what one undisturbed sync of the same world stores.
    pub async fn assert_undisturbed(&mut self) {
        let disturbed = self.stored_history().await;
        self.use_new_database().await;
        self.sync().await;
        let clean = self.stored_history().await;
        assert!(!clean.is_empty());
        let only =
            |these: &[String], those: &[String]| these.iter().find(|row| those.binary_search(row).is_err()).cloned();
        assert_eq!((only(&disturbed, &clean), only(&clean, &disturbed)), (None, None));
    }
}

impl Server {
    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    #[cfg(unix)]
    pub fn signal(&self, name: &str) {
        let command = format!("kill -{name} {}", self.process.id());
        assert!(Command::new("sh").args(["-c", &command]).status().unwrap().success());
    }

    /// Sends a form with the tests' write token, and returns the status and the body.
    pub async fn send(&self, path: &str, form: &str) -> (u16, String) {
        let request = self.http.post(format!("{}{path}", self.url)).bearer_auth("the-write-token");
        let reply = request.body(form.to_owned()).send().await.unwrap();
        (reply.status().as_u16(), reply.text().await.unwrap())
    }

    /// Sends SIGTERM and waits for a clean exit.
    #[cfg(unix)]
    pub async fn terminate(&mut self) {
        self.signal("TERM");
        assert!(eventually("the exit", async || self.process.try_wait().unwrap()).await.success());
    }

    pub async fn get(&self, path: &str) -> reqwest::Response {
        self.http.get(format!("{}{path}", self.url)).send().await.unwrap()
    }

    pub async fn page(&self, path: &str) -> String {
        let response = self.get(path).await;
        assert_eq!(response.status(), 200, "{path}");
        response.text().await.unwrap()
    }

    pub async fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.page(path).await).unwrap()
    }

    /// All records of `/api/v1/{name}`, over all of its pages.
    pub async fn list(&self, name: &str) -> Vec<Value> {
        let mut records = Vec::new();
        let mut next = Some(format!("/api/v1/{name}"));
        while let Some(path) = next {
            let page = self.json(&path).await;
            records.extend(page[name.split('?').next().unwrap()].as_array().unwrap().clone());
            next = page["next"].as_str().map(str::to_owned);
        }
        records
    }

    pub async fn status(&self) -> Value {
        self.json("/api/v1/status").await["sources"][0].take()
    }

    /// Waits for a whole poll that began after this call, and for backfill to end.
    pub async fn settle(&self) {
        let goal = self.status().await["polls"].as_u64().unwrap() + 2;
        let is_settled = |source: &Value| source["polls"].as_u64().unwrap() >= goal && source["backfilling"] == false;
        eventually("a poll", async || {
            self.json("/api/v1/status").await["sources"].as_array().unwrap().iter().all(is_settled).then_some(())
        })
        .await;
    }

    pub async fn outbox_emptied(&self) {
        let has_waiting = |line: &str| line.contains(r#"state="pending""#) && !line.ends_with(" 0.0");
        let is_empty = async || (!self.page("/metrics").await.lines().any(has_waiting)).then_some(());
        eventually("an empty outbox", is_empty).await;
    }

    pub async fn trouble(&self) -> String {
        eventually("an error in the status", async || self.status().await["error"].as_str().map(str::to_owned)).await
    }

    pub async fn builder(&self, name: &str) -> Value {
        self.list("builders").await.into_iter().find(|builder| builder["name"] == name).unwrap()
    }

    /// A builder's failures, oldest first.
    pub async fn failures(&self, builder: &str) -> Vec<Value> {
        self.list("failures").await.into_iter().filter(|failure| failure["builder"] == builder).collect()
    }

    /// The one incident that there is.
    pub async fn incident(&self) -> Value {
        let mut incidents = self.list("incidents").await;
        assert_eq!(incidents.len(), 1, "{incidents:#?}");
        incidents.remove(0)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
        if std::thread::panicking() {
            eprintln!("the server's log:\n{}", self.log());
        }
    }
}
