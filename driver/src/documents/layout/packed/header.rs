//! The table's comment: the format's version, what is indexed, and any JSON Schema.

use serde::{Deserialize, Serialize};

use crate::documents::errors::{corrupt, input};
use crate::documents::json::Json;
use crate::documents::path::Segment;
use crate::documents::settings::Search;
use crate::{Error, ErrorKind, Result};

const FORMAT: &str = "ringwire-packed";
const VERSION: u64 = 1;

#[derive(Debug)]
pub(super) struct Header {
    pub(super) search: Search,
    pub(super) schema: Option<Json>,
}

/// What the comment of every version has.
#[derive(Deserialize)]
struct Claim {
    format: String,
    version: Json,
}

#[derive(Deserialize, Serialize)]
struct Comment {
    format: String,
    version: u64,
    search: Vec<Vec<String>>,
    ranges: Vec<Vec<StoredSegment>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    schema: Option<Json>,
}

#[derive(Deserialize, Serialize)]
#[serde(untagged)]
enum StoredSegment {
    Key(String),
    Index(u32),
}

/// The version, if the comment is that of a packed table.
pub(super) fn claimed_version(comment: &str) -> Option<Json> {
    serde_json::from_str::<Claim>(comment).ok().filter(|claim| claim.format == FORMAT).map(|claim| claim.version)
}

impl Header {
    pub(super) fn parse(comment: &str) -> Result<Option<Self>> {
        let Some(version) = claimed_version(comment) else { return Ok(None) };
        if version.decode().ok() != Some(VERSION) {
            let message =
                format!("it is in version {version} of the packed format, and this build knows only {VERSION}");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let comment: Comment =
            serde_json::from_str(comment).map_err(|cause| corrupt(format_args!("its comment: {cause}")))?;
        let segment = |stored| match stored {
            StoredSegment::Key(key) => Segment::Key(key),
            StoredSegment::Index(index) => Segment::Index(index),
        };
        let ranges = comment.ranges.into_iter().map(|path| path.into_iter().map(segment).collect()).collect();
        Ok(Some(Self { search: Search { prefixes: comment.search, ranges }, schema: comment.schema }))
    }

    pub(super) fn into_comment(self) -> Result<String> {
        let stored = |segment: &Segment| match segment {
            Segment::Key(key) => StoredSegment::Key(key.clone()),
            Segment::Index(index) => StoredSegment::Index(*index),
        };
        let ranges = self.search.ranges.iter().map(|path| path.segments().iter().map(stored).collect()).collect();
        let Self { search: Search { prefixes: search, .. }, schema } = self;
        serde_json::to_string(&Comment { format: FORMAT.into(), version: VERSION, search, ranges, schema })
            .map_err(input)
    }
}
