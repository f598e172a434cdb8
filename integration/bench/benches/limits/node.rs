//! A scripted node in memory, with a collection in each layout. It shares the thread, so its work is in the times too.

use anyhow::Result;
use ringwire::{Session, SessionBuilder};
use ringwire_tests::wire::{Cell, KEYSPACE, Reply, Request, Table, Type};
use ringwire_tests::{Action, Opcode, ScriptedCluster, Seen, Stage};
use tokio::runtime::Runtime;

pub(crate) const BIGINT: Type = Type(&[0x02]);
pub(crate) const BLOB: Type = Type(&[0x03]);
pub(crate) const DOUBLE: Type = Type(&[0x07]);
const BIGINT_SET: Type = Type(&[0x22, 0x02]);

pub(crate) const PACKED: &str = "packed";
pub(crate) const SHREDDED: &str = "shredded";
/// A shredded table of one level, whose rows are small enough to reach the limit on their number.
pub(crate) const SHALLOW: &str = "shallow";
pub(crate) const SHREDDED_DEPTH: usize = 64;

pub(crate) struct Node {
    pub(crate) session: Session,
    cluster: ScriptedCluster,
    runtime: Runtime,
}

impl Node {
    pub(crate) fn start() -> Result<Self> {
        // On a paused clock, no deadline passes while the thread is at work.
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().start_paused(true).build()?;
        let (cluster, session) = runtime.block_on(async {
            let cluster = ScriptedCluster::new(1);
            cluster.on(answer);
            cluster.builder().connect().await.map(|session| (cluster, session))
        })?;
        Ok(Self { session, cluster, runtime })
    }

    pub(crate) fn run<F: IntoFuture>(&self, request: impl FnOnce() -> F) -> F::Output {
        self.cluster.clear_history();
        self.runtime.block_on(async { request().await })
    }

    /// A builder that can reach nothing but this node.
    pub(crate) fn builder(&self) -> SessionBuilder {
        self.cluster.bare_builder()
    }

    /// Answers the application's reads with these rows from now on. They are encoded once, here.
    pub(crate) fn hold(&self, rows: Table) {
        let (flags, opcode, body) = Reply::Rows(rows).write(&Request::default());
        self.cluster.behave();
        self.cluster.on(answer);
        self.cluster.on(move |seen| {
            let is_read = seen.is_application() && seen.text().starts_with("SELECT");
            is_read.then(|| Reply::Raw { flags, opcode, body: body.clone() }.into())
        });
    }
}

fn answer(seen: &Seen) -> Option<Action> {
    if seen.opcode == Opcode::Prepare {
        return Some(with_typed_markers(Request::clone(seen)));
    }
    let (from, _) = seen.text().split_once(" FROM system_schema.")?.1.split_once(' ')?;
    let table = str::from_utf8(seen.statements.first()?.values.get(1)?.as_deref()?).ok()?;
    Some(Reply::Rows(describe(from, table)?).into())
}

/// A scripted node calls every marker text. This keeps the id that it gave, and mends the types.
fn with_typed_markers(request: Request) -> Action {
    let before_markers = request.text().split_inclusive('?').filter(|part| part.ends_with('?'));
    let columns =
        before_markers.map(|part| match part.rsplit(' ').find(|word| word.starts_with(char::is_alphabetic)) {
            Some("TIMESTAMP") => ("value", BIGINT),
            Some("body" | "path") => ("value", BLOB),
            Some("terms") => ("value", BIGINT_SET),
            _ => ("value", Type::TEXT),
        });
    let markers = Table { columns: columns.collect(), ..Table::default() };
    Action::answer().edit(Stage::Body, move |body| {
        let id = body[6..][..u16::from_be_bytes([body[4], body[5]]).into()].to_vec();
        let (keyspace, markers) = (KEYSPACE.into(), markers.clone());
        (_, _, *body) = Reply::Prepared { id, keyspace, markers, result: Table::default() }.write(&request);
    })
}

/// What the schema table `from` says of a collection.
fn describe(from: &str, table: &str) -> Option<Table> {
    const PACKED_COMMENT: &str = r#"{"format":"ringwire-packed","version":1,"search":[[]],"ranges":[]}"#;
    let (name, text) = (("table_name", Type::TEXT), |name| (name, Type::TEXT));
    let (columns, rows) = match from {
        "tables" => {
            let comment = if table == PACKED { PACKED_COMMENT } else { "" };
            (vec![name, ("id", Type::UUID), text("comment")], vec![vec![cell(table), cell([1; 16]), cell(comment)]])
        }
        "columns" => {
            let position = ("position", Type::INT);
            let row = |(column, kind, position, cql_type): Column| {
                vec![cell(table), cell(column), cell(kind), cell(position.to_be_bytes()), cell("asc"), cell(cql_type)]
            };
            let columns = vec![name, text("column_name"), text("kind"), position, text("order"), text("type")];
            (columns, columns_of(table).into_iter().map(row).collect())
        }
        "indexes" => {
            let indexed: &[&str] = if table == PACKED { &["terms"] } else { &["leaf", "text_value", "dbl_value"] };
            let row = |column: &&str| vec![cell(table), cell("CUSTOM"), index_options(column)];
            (vec![name, text("kind"), ("options", Type::TEXT_MAP)], indexed.iter().map(row).collect())
        }
        _ => return None,
    };
    Some(Table { columns, rows, paging_state: None })
}

/// A name, a kind, a position and a type.
type Column = (String, &'static str, i32, &'static str);

fn columns_of(table: &str) -> Vec<Column> {
    let mut columns = vec![("key".to_owned(), "partition_key", 0, "text")];
    let regular = |(name, cql_type): (&str, _)| (name.to_owned(), "regular", -1, cql_type);
    if table == PACKED {
        columns.push(("path".to_owned(), "clustering", 0, "blob"));
        columns.extend([("body", "blob"), ("terms", "set<bigint>")].map(regular));
    } else {
        let depth = if table == SHALLOW { 1 } else { SHREDDED_DEPTH };
        columns.extend((0..).take(depth).map(|level| (format!("p{level}"), "clustering", level, "text")));
        let values = [("leaf", "text"), ("text_value", "text"), ("dbl_value", "double"), ("bool_value", "boolean")];
        columns.extend(values.map(regular));
    }
    columns
}

fn index_options(column: &str) -> Cell {
    let mut map = 2u32.to_be_bytes().to_vec();
    for text in ["class_name", "sai", "target", column] {
        map.extend((text.len() as u32).to_be_bytes().into_iter().chain(text.bytes()));
    }
    Some(map)
}

pub(crate) fn cell(bytes: impl AsRef<[u8]>) -> Cell {
    Some(bytes.as_ref().to_vec())
}
