use std::fmt;

use crate::{Error, Result};

/// A server release from a series that this crate can configure.
#[derive(Clone, Debug)]
pub(crate) struct Version {
    text: String,
    pub(crate) series: Series,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Series {
    V3_11,
    V4_1,
    V5_0,
}

impl Version {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let is_number = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
        let series = match text.rsplit_once('.').filter(|(_, patch)| is_number(patch)) {
            Some(("3.11", _)) => Series::V3_11,
            Some(("4.1", _)) => Series::V4_1,
            Some(("5.0", _)) => Series::V5_0,
            _ => {
                return Err(Error::Config(format!(
                    "cannot run Cassandra {text:?}: name a release of 5.0, 4.1 or 3.11, such as \"5.0.9\""
                )));
            }
        };
        Ok(Self { text: text.to_owned(), series })
    }

    /// The Java releases that the server runs on, best first.
    pub(crate) fn java_releases(&self) -> &'static [u32] {
        match self.series {
            Series::V3_11 => &[8],
            Series::V4_1 => &[11, 8],
            Series::V5_0 => &[17, 11],
        }
    }
}

impl Series {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::V3_11 => "3.11",
            Self::V4_1 => "4.1",
            Self::V5_0 => "5.0",
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_releases_of_known_series_are_accepted() {
        assert_eq!(Version::parse("3.11.19").unwrap().series, Series::V3_11);
        for text in ["", "5.0", "5.0.", "2.2.19", "5.0.9/..", "5.0.9</version>", "latest"] {
            assert!(Version::parse(text).unwrap_err().to_string().contains("such as \"5.0.9\""), "{text}");
        }
    }
}
