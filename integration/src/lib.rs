//! What the tests against real Cassandra share.
