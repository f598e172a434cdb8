//! A request as the session handles it: the work, its options, and how they become a message.

use std::sync::Arc;
use std::time::Duration;

use ringwire_protocol::request::{Message, Parameters, Request};

use super::options::Options;
use super::prepared::{Parsed, ResultShape};
use super::profile::FullProfile;
use super::statement::sealed::Source;
use super::work::{Step, Work};
use super::{Cursor, Session, clock};
use crate::cluster::{Cluster, Route};
use crate::types::Values;
use crate::{Consistency, Error, ErrorKind, ProtocolVersion, Result};

#[derive(Clone)]
pub(super) struct Job {
    pub(super) session: Session,
    pub(super) work: Work,
    pub(super) options: Options,
}

/// A job's options, with its profile's in place of those that it leaves out.
#[derive(Clone, Copy)]
pub(super) struct Terms<'a> {
    pub(super) profile: &'a FullProfile,
    pub(super) consistency: Consistency,
    pub(super) page_size: u32,
    pub(super) deadline: Duration,
    pub(super) is_write: bool,
    pub(super) is_idempotent: bool,
    pub(super) is_conditional: bool,
}

impl Terms<'_> {
    #[inline]
    pub(super) fn may_speculate(&self) -> bool {
        self.is_idempotent && !self.is_conditional && self.profile.speculation.extra_attempts > 0
    }
}

impl Job {
    #[inline]
    pub(super) fn new(session: &Session, source: Source<'_>, values: &impl Values) -> Self {
        let mut options = Options::default();
        let work = session.check_open().and_then(|()| match source {
            Source::Text(text) => match session.0.cache.find(text) {
                Some(parsed) => Step::bound(parsed, values).map(Work::One),
                None => Step::unbound(text, values, true).map(Work::One),
            },
            Source::Prepared(prepared) => {
                options.clone_from(&prepared.options);
                Step::prepared(&prepared.parsed, values).map(Work::One)
            }
            Source::Batch(batch) => {
                options.is_idempotent = Some(batch.is_idempotent);
                batch.to_work(values)
            }
        });
        Self { session: session.clone(), work: work.unwrap_or_else(Work::Failed), options }
    }

    /// Makes the request fail with this, unless it has a reason already.
    #[cold]
    pub(super) fn refuse(&mut self, kind: ErrorKind, message: &str) {
        if !matches!(self.work, Work::Failed(_)) {
            self.work = Work::Failed(Error::new(kind, message).in_statement(self.work.summary()));
        }
    }

    #[inline]
    pub(super) fn terms(&self) -> Result<Terms<'_>> {
        let options = &self.options;
        let profile = self.session.0.profiles.find(options.rare().profile.as_deref())?;
        let is_read = matches!(self.work.verb(), "SELECT" | "PREPARE" | "LIST" | "DESCRIBE");
        Ok(Terms {
            profile,
            consistency: options.consistency.unwrap_or(profile.consistency),
            page_size: options.page_size.unwrap_or(profile.page_size),
            deadline: options.deadline.unwrap_or(profile.deadline),
            is_write: !is_read,
            is_idempotent: options.is_idempotent.unwrap_or(is_read),
            is_conditional: self.work.steps().iter().any(|step| step.text().shape.is_conditional),
        })
    }

    /// The write time. It is taken once, so that a repeated write cannot undo a later one.
    #[inline]
    pub(super) fn timestamp(&self, terms: &Terms<'_>) -> Option<i64> {
        self.options.timestamp.or_else(|| terms.is_write.then(clock::next_timestamp))
    }

    #[inline]
    pub(super) fn route<'a>(&self, cluster: &'a Cluster, terms: &Terms<'_>) -> Route<'a> {
        let partition = self.options.rare().partition.or_else(|| self.work.steps().iter().find_map(Step::partition));
        Route::new(cluster, partition, terms.consistency, terms.is_conditional)
    }

    #[inline]
    pub(super) fn parameters(&self, terms: &Terms<'_>, timestamp: Option<i64>) -> Parameters<'_> {
        Parameters {
            consistency: terms.consistency,
            serial_consistency: Some(self.options.serial_consistency.unwrap_or(terms.profile.serial_consistency)),
            page_size: terms.page_size,
            paging_state: self.options.rare().cursor.as_ref().map_or(&[], Cursor::paging_state),
            timestamp,
            ..Parameters::default()
        }
    }

    #[inline]
    pub(super) fn message<'a>(&'a self, request: Request<'a>) -> Message<'a> {
        let rare = self.options.rare();
        Message { request, tracing: rare.is_traced, payload: &rare.payload }
    }

    /// `expected` is what [`Parsed::expected_result`] gave, and must be kept to read the reply by.
    #[inline]
    pub(super) fn execute_request<'a>(
        &self,
        step: &'a Step,
        parsed: &'a Parsed,
        expected: Option<&'a ResultShape>,
        parameters: Parameters<'a>,
    ) -> Request<'a> {
        // On v4 a node would not tell us that the columns have changed, so it is always asked for them.
        let skip_metadata = expected.is_some_and(|shape| shape.metadata.is_some() && !shape.id.is_empty())
            && self.session.protocol_version() >= ProtocolVersion::V5;
        let result_id = expected.map_or(&parsed.first_result_id, |shape| &shape.id);
        Request::Execute {
            id: &parsed.id,
            result_id,
            parameters: Parameters { values: step.values(), skip_metadata, ..parameters },
        }
    }
}

impl Parsed {
    /// The columns that a SELECT last had. Those of a conditional write differ from one reply to the next.
    #[inline]
    pub(super) fn expected_result(&self) -> Option<Arc<ResultShape>> {
        self.text.is_select().then(|| self.result.load_full())
    }
}
