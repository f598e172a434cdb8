//! Tokens of the Murmur3 partitioner.
