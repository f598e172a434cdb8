//! The program as a child process.

use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

/// Long enough for Cassandra to start on a busy machine.
pub(crate) const PATIENCE: Duration = Duration::from_secs(300);

pub(crate) struct Ringwire(pub(crate) Command);

pub(crate) struct Output {
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

/// A program that is still running. Dropping this kills it.
pub(crate) struct Running {
    child: Child,
    /// The lines of both its outputs.
    lines: Receiver<String>,
}

pub(crate) fn ringwire(arguments: &[&str]) -> Ringwire {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ringwire"));
    for variable in ["RINGWIRE_URL", "RINGWIRE_USER", "RINGWIRE_PASSWORD", "RINGWIRE_DATA_DIR"] {
        command.env_remove(variable);
    }
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    Ringwire(command).args(arguments)
}

impl Ringwire {
    pub(crate) fn args(mut self, arguments: &[&str]) -> Self {
        self.0.args(arguments);
        self
    }

    pub(crate) fn env(mut self, name: &str, value: &str) -> Self {
        self.0.env(name, value);
        self
    }

    pub(crate) fn input(mut self, bytes: impl AsRef<[u8]>) -> Self {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(bytes.as_ref()).unwrap();
        file.rewind().unwrap();
        self.0.stdin(file);
        self
    }

    #[track_caller]
    pub(crate) fn exits(mut self, code: i32) -> Output {
        let output = self.0.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(code), "{:?}:\n{stderr}", self.0);
        Output { stdout, stderr }
    }

    /// Returns the standard output.
    #[track_caller]
    pub(crate) fn succeeds(self) -> String {
        self.exits(0).stdout
    }

    pub(crate) fn spawn(mut self) -> Running {
        let mut child = self.0.spawn().unwrap();
        let (sender, lines) = mpsc::channel();
        let forward = |pipe: Box<dyn Read + Send>| {
            let sender = sender.clone();
            let mut lines = BufReader::new(pipe).lines().map_while(Result::ok);
            std::thread::spawn(move || lines.try_for_each(|line| sender.send(line)));
        };
        if let Some(stdout) = child.stdout.take() {
            forward(Box::new(stdout));
        }
        forward(Box::new(child.stderr.take().unwrap()));
        Running { child, lines }
    }
}

impl Running {
    /// Waits for a line that holds `marker`, and returns what follows it there.
    #[track_caller]
    pub(crate) fn says(&self, marker: &str) -> String {
        let mut seen = String::new();
        while let Ok(line) = self.lines.recv_timeout(PATIENCE) {
            match line.split_once(marker) {
                Some((_, rest)) => return rest.to_owned(),
                None => seen += &(line + "\n"),
            }
        }
        panic!("the program never said {marker:?}, only:\n{seen}");
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id().cast_signed()), signal).unwrap();
    }

    pub(crate) fn exit_code(mut self) -> Option<i32> {
        self.child.wait().unwrap().code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
