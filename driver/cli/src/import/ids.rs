//! Where a record's id comes from.

use ringwire::documents::{Json, Path};
use serde::Deserialize;

use crate::args::ImportArgs;
use crate::failure::{Failure, Outcome};
use crate::json::{id_at, id_from};
use crate::random;

pub(super) enum Ids {
    Random,
    At(Path),
    Exported,
}

pub(super) struct Document {
    pub(super) id: String,
    pub(super) json: Json,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Exported {
    document_id: Json,
    data: Json,
}

impl Ids {
    pub(super) fn from_args(args: &ImportArgs) -> Outcome<Self> {
        match args.id_path.as_deref().map(Path::parse) {
            Some(Ok(path)) if path.is_root() => Err(Failure::usage("--id-path is empty")),
            Some(Ok(path)) => Ok(Self::At(path)),
            Some(Err(error)) => Err(Failure::usage(error).context("--id-path")),
            None if args.exported => Ok(Self::Exported),
            None => Ok(Self::Random),
        }
    }

    pub(super) fn identify(&self, record: Json) -> Result<Document, String> {
        match self {
            Self::Random => {
                let id = random::uuid().map_err(|error| format!("cannot make an id: {error}"))?;
                Ok(Document { id: id.to_string(), json: record })
            }
            Self::At(path) => Ok(Document { id: id_from(&id_at(&record, path)?)?, json: record }),
            Self::Exported => {
                let exported = record.decode::<Exported>().ok().filter(|_| record.as_str().starts_with('{'));
                let exported = exported.ok_or(r#"expected {"documentId": …, "data": …}, as export writes it"#)?;
                Ok(Document { id: id_from(&exported.document_id)?, json: exported.data })
            }
        }
    }

    /// Whether `record` was written by `export` but is not being read as such.
    pub(super) fn overlooks_export(&self, record: &Json) -> bool {
        matches!(self, Self::Random)
            && record.as_str().starts_with(r#"{"documentId":"#)
            && record.decode::<Exported>().is_ok()
    }
}
