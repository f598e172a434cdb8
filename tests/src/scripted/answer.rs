//! What Cassandra would answer.

use super::state::State;
use super::{NodeSettings, system};
use crate::wire::{Malformed, Opcode, Reply, Request, Statement, Table, Type, code, digest};

/// What a node remembers about one connection.
#[derive(Default)]
pub(super) struct Conversation {
    version: Option<u8>,
    phase: Phase,
    keyspace: Option<String>,
}

#[derive(Clone, Copy, Debug, Default)]
enum Phase {
    #[default]
    Opened,
    LoggingIn,
    Ready,
}

impl Conversation {
    pub(super) fn version(&self) -> u8 {
        self.version.unwrap_or_default()
    }

    /// Also fills in the text of prepared statements, and the keyspace in use if the request names none.
    pub(super) fn answer(&mut self, state: &mut State, node: usize, request: &mut Request) -> Result<Reply, Malformed> {
        let settings = &state.nodes[node].settings;
        if request.version > settings.newest_version {
            let message = format!("Invalid or unsupported protocol version ({})", request.version);
            return Ok(Reply::error(code::PROTOCOL, message));
        }
        if *self.version.get_or_insert(request.version) != request.version {
            return Err(format!("a v{} request on a v{} connection", request.version, self.version()));
        }
        request.keyspace = request.keyspace.take().or_else(|| self.keyspace.clone());
        Ok(match (self.phase, request.opcode) {
            (_, Opcode::Options) => Reply::Supported,
            (Phase::Opened, Opcode::Startup) if request.options.contains_key("CQL_VERSION") => self.start(settings),
            (Phase::LoggingIn, Opcode::AuthResponse) => self.log_in(settings, request),
            (Phase::Ready, Opcode::Register) => Reply::Ready,
            (Phase::Ready, Opcode::Prepare) => prepare(state, node, request),
            (Phase::Ready, opcode) if opcode.is_statement() => self.run(state, node, request),
            (phase, opcode) => return Err(format!("an unexpected {opcode:?} while {phase:?}")),
        })
    }

    fn start(&mut self, settings: &NodeSettings) -> Reply {
        let reply;
        (self.phase, reply) = match settings.login {
            Some(_) => (Phase::LoggingIn, Reply::Authenticate("org.apache.cassandra.auth.PasswordAuthenticator")),
            None => (Phase::Ready, Reply::Ready),
        };
        reply
    }

    fn log_in(&mut self, settings: &NodeSettings, request: &Request) -> Reply {
        let (user, password) = settings.login.unwrap_or_default();
        if request.token != Some(format!("\0{user}\0{password}").into_bytes()) {
            return Reply::error(code::AUTHENTICATION, "Provided username and/or password are incorrect");
        }
        self.phase = Phase::Ready;
        Reply::AuthSuccess
    }

    fn run(&mut self, state: &State, node: usize, request: &mut Request) -> Reply {
        let prepared = &state.nodes[node].prepared;
        let mut ids = request.statements.iter().filter_map(|statement| statement.id.as_ref());
        if let Some(unknown) = ids.find(|&id| !prepared.contains_key(id)).cloned() {
            request.statements.iter_mut().for_each(|statement| statement.text.clear());
            return Reply::Unprepared(unknown);
        }
        for Statement { text, id, values } in &mut request.statements {
            if let Some(id) = id {
                text.clone_from(&prepared[id]);
            }
            if text.matches('?').count() != values.len() {
                return Reply::error(code::INVALID, "Invalid amount of bind variables");
            }
        }
        let text = request.text();
        match text.split_once(' ').unwrap_or((text, "")) {
            ("USE", name) => self.use_keyspace(state, name.trim_matches('"')),
            ("SELECT", rest) if rest.contains(" FROM system") => system::select(state, node, rest),
            ("SELECT", _) => Reply::Rows(Table::of_keys([request.key().unwrap_or(text.as_bytes())])),
            ("CREATE" | "ALTER" | "DROP", _) => Reply::SchemaChange,
            (_, rest) if rest.contains(" IF ") => Reply::Rows(Table {
                columns: vec![("[applied]", Type::BOOLEAN)],
                rows: vec![vec![Some(vec![1])]],
                paging_state: None,
            }),
            _ => Reply::Void,
        }
    }

    fn use_keyspace(&mut self, state: &State, name: &str) -> Reply {
        if !state.keyspaces.contains_key(name) {
            return Reply::error(code::INVALID, format!("Keyspace '{name}' does not exist"));
        }
        self.keyspace = Some(name.to_owned());
        Reply::SetKeyspace(name.to_owned())
    }
}

/// As in Cassandra, the id of a statement that names no keyspace depends on the one in use.
fn prepare(state: &mut State, node: usize, request: &Request) -> Reply {
    let text = request.text();
    let named = text.split(' ').find_map(|word| word.strip_suffix(".items"));
    let Some(keyspace) = named.or(request.keyspace.as_deref()) else {
        return Reply::error(code::INVALID, "No keyspace has been specified");
    };
    let id = digest((keyspace, text));
    state.nodes[node].prepared.insert(id.clone(), text.to_owned());
    let names = std::iter::once("key").chain(std::iter::repeat("value")).take(text.matches('?').count());
    let markers = Table { columns: names.map(|name| (name, Type::TEXT)).collect(), ..Table::default() };
    let result = if text.starts_with("SELECT") { Table::of_keys([""; 0]) } else { Table::default() };
    Reply::Prepared { id, keyspace: keyspace.to_owned(), markers, result }
}
