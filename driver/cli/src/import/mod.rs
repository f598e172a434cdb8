//! `ringwire import`: a thread cuts the input into records while the main one writes them.

mod brackets;
mod ids;
mod records;
mod store;
mod window;
mod writer;

use std::io::{self, IsTerminal, Read};

use indicatif::{ProgressBar, ProgressStyle};
use ringwire::documents::{Collection, Layout, Namespace, Replication};
use ringwire::{ErrorKind, Session};
use tokio::sync::mpsc;

use self::ids::Ids;
use self::records::{Record, Records};
use self::writer::Writer;
use crate::args::{ImportArgs, LayoutArg};
use crate::failure::{Exit, Failure, Outcome};
use crate::input::{Input, decoded, unreadable};
use crate::target::Target;
use crate::terminal::{counted, note};

pub(crate) async fn run(target: &Target, args: ImportArgs) -> Outcome {
    let ids = Ids::from_args(&args)?;
    let input = Input::open(&args.file)?;
    let session = target.connect().await?;
    let collection = destination(&session, &args).await?;

    let is_typed = args.file.as_os_str() == "-" && io::stdin().is_terminal();
    if is_typed {
        note("Reading documents from the terminal; end with Ctrl-D");
    }
    let progress = if is_typed { ProgressBar::hidden() } else { progress_bar(input.size) };
    let mut records = read_in_background(progress.wrap_read(input.bytes));
    let mut writer = Writer::new(collection, ids, args.concurrency.into(), progress.clone());
    let mut unread = None;
    while writer.is_healthy() {
        tokio::select! {
            // Bad records and failed writes are reported even while the input is silent.
            () = writer.settle_one(), if !writer.is_idle() => {}
            record = records.recv(), if writer.has_room() => match record {
                Some(Ok(record)) => writer.start(record),
                Some(Err(error)) => unread = Some(unreadable(&input.name, error)),
                None => break,
            },
        }
    }
    let tally = writer.finish().await;
    progress.finish_and_clear();

    note(format_args!("Imported {} into {}", counted(tally.imported, "document"), args.collection));
    match tally.fatal.or(unread) {
        Some(failure) => Err(failure),
        None if tally.refused == 0 => Ok(()),
        None => Err(Failure::new(Exit::BadRecords, format!("left out {}", counted(tally.refused, "bad record")))),
    }
}

async fn destination(session: &Session, args: &ImportArgs) -> Outcome<Collection> {
    let (keyspace, name) = (&args.collection.keyspace, &args.collection.name);
    let layout = Layout::from(args.layout.unwrap_or(LayoutArg::Packed));
    if let Some(replicas) = args.replicas {
        Namespace::create(session, keyspace, Replication::Simple(replicas)).await?;
    }
    let collection = Collection::create(session, keyspace, name, layout).await.map_err(|error| match error.kind() {
        ErrorKind::NotFound => Failure::from(error).advise("to create the keyspace too, add --replicas 1 (or more)"),
        _ => error.into(),
    })?;
    if args.layout.is_some() && collection.layout() != layout {
        note(format_args!("warning: {} exists, and stays {}", args.collection, collection.layout()));
    }
    Ok(collection)
}

/// The channel closes after the last record, or after an error.
fn read_in_background(bytes: impl Read + Send + 'static) -> mpsc::Receiver<io::Result<Record>> {
    // A record may be large, so few wait.
    let (sender, receiver) = mpsc::channel(2);
    std::thread::spawn(move || {
        let mut records = Records::new(decoded(bytes));
        while let Some(record) = records.read().transpose() {
            let is_last = record.is_err();
            if sender.blocking_send(record).is_err() || is_last {
                break;
            }
        }
    });
    receiver
}

/// It draws only when standard error is a terminal.
fn progress_bar(size: Option<u64>) -> ProgressBar {
    let (bar, template) = match size {
        Some(size) => (ProgressBar::new(size), "{wide_bar} {bytes} of {total_bytes}, {bytes_per_sec}, {eta} left"),
        None => (ProgressBar::new_spinner(), "{spinner} {bytes}, {bytes_per_sec}"),
    };
    bar.with_style(ProgressStyle::with_template(template).expect("the templates are valid"))
}
