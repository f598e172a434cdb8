use std::iter::repeat_with;

/// A name for a keyspace, table or role that no other test uses, in this run or an earlier one.
///
/// It is `prefix` and nine more characters, which need no quoting. Cassandra allows 48 in all.
pub fn unique(prefix: &str) -> String {
    let suffix: String = repeat_with(fastrand::lowercase).take(8).collect();
    format!("{prefix}_{suffix}")
}
