//! Starts real Apache Cassandra nodes without Docker.
