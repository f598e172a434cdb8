//! Scripted nodes and a fault proxy, for tests that need no JVM.
