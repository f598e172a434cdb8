//! Real nodes are killed, frozen, restarted, moved, added and removed under a session with default settings.

mod launcher;
mod load;
mod outages;
mod stage;
mod topology;
