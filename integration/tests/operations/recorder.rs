//! A `tracing` subscriber that keeps the spans and events of the threads that ask for it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::Once;

use tracing::field::{Field, Visit};
use tracing::span::{self, Attributes, Id};
use tracing::subscriber::Interest;
use tracing::{Event, Metadata, Subscriber};

thread_local!(static ENTRIES: RefCell<Option<Vec<Entry>>> = const { RefCell::new(None) });

/// A span or an event.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) target: &'static str,
    pub(crate) fields: BTreeMap<&'static str, String>,
}

/// Must come before any use of the driver, as a call site remembers whether it found a subscriber.
pub(crate) fn install() {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| tracing::subscriber::set_global_default(Recorder).unwrap());
}

pub(crate) fn start() {
    ENTRIES.set(Some(Vec::new()));
}

/// The entries so far whose target starts with `prefix`.
pub(crate) fn entries(prefix: &str) -> Vec<Entry> {
    ENTRIES.with_borrow(|all| all.iter().flatten().filter(|entry| entry.target.starts_with(prefix)).cloned().collect())
}

struct Recorder;

impl Recorder {
    fn add(metadata: &'static Metadata<'static>, fill: impl FnOnce(&mut Entry)) -> Id {
        let mut entry = Entry { target: metadata.target(), fields: BTreeMap::new() };
        fill(&mut entry);
        Id::from_u64(ENTRIES.with_borrow_mut(|all| {
            let all = all.as_mut().unwrap();
            all.push(entry);
            all.len() as u64
        }))
    }
}

impl Subscriber for Recorder {
    fn register_callsite(&self, _: &'static Metadata<'static>) -> Interest {
        Interest::sometimes()
    }

    fn enabled(&self, _: &Metadata<'_>) -> bool {
        ENTRIES.with_borrow(Option::is_some)
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        Self::add(span.metadata(), |entry| span.record(entry))
    }

    fn record(&self, span: &Id, values: &span::Record<'_>) {
        ENTRIES.with_borrow_mut(|all| values.record(&mut all.as_mut().unwrap()[span.into_u64() as usize - 1]));
    }

    fn event(&self, event: &Event<'_>) {
        Self::add(event.metadata(), |entry| event.record(entry));
    }

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn enter(&self, _: &Id) {}

    fn exit(&self, _: &Id) {}
}

impl Visit for Entry {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.record_debug(field, &format_args!("{value}"));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.fields.insert(field.name(), format!("{value:?}"));
    }
}
