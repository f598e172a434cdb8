//! Just enough of native protocol v4 to ask a node whether it is ready.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use crate::settings::{PASSWORD, USER};

const ERROR: u8 = 0x00;
const STARTUP: u8 = 0x01;
const AUTHENTICATE: u8 = 0x03;
const QUERY: u8 = 0x07;
const AUTH_RESPONSE: u8 = 0x0f;
const BAD_CREDENTIALS: [u8; 4] = [0, 0, 1, 0];
const ONE: u8 = 1;
const ALL: u8 = 5;

const TIMEOUT: Duration = Duration::from_secs(15);
const MAX_REPLY_BYTES: u32 = 64 * 1024;

#[derive(Debug)]
pub(crate) struct Probe(TcpStream);

impl Probe {
    /// Connects and logs in. A refused login is `PermissionDenied`.
    pub(crate) fn connect(address: SocketAddr) -> io::Result<Self> {
        let socket = TcpStream::connect_timeout(&address, TIMEOUT)?;
        socket.set_read_timeout(Some(TIMEOUT))?;
        let mut probe = Self(socket);
        let (reply, _) = probe.exchange(STARTUP, b"\0\x01\0\x0bCQL_VERSION\0\x053.0.0")?;
        if reply == AUTHENTICATE {
            probe.exchange(AUTH_RESPONSE, &with_length(format!("\0{USER}\0{PASSWORD}").as_bytes()))?;
        }
        Ok(probe)
    }

    /// Succeeds if the node knows `peers` other members of the ring, and they all answer it.
    pub(crate) fn check_peers(&mut self, peers: usize) -> io::Result<()> {
        let known = self.count("SELECT count(host_id) FROM system.peers", ONE)?;
        if known != peers as u64 {
            return Err(io::Error::other(format!("it knows {known} peers, not {peers}")));
        }
        if peers > 0 {
            // The table has two replicas, and a scan at ALL needs both for every range of the ring.
            self.count("SELECT count(*) FROM system_traces.sessions", ALL)?;
        }
        Ok(())
    }

    fn count(&mut self, query: &str, consistency: u8) -> io::Result<u64> {
        let (_, rows) = self.exchange(QUERY, &[&with_length(query.as_bytes())[..], &[0, consistency, 0]].concat())?;
        let count = rows.last_chunk().ok_or(io::ErrorKind::InvalidData)?;
        Ok(u64::from_be_bytes(*count))
    }

    fn exchange(&mut self, opcode: u8, body: &[u8]) -> io::Result<(u8, Vec<u8>)> {
        self.0.write_all(&[&[4, 0, 0, 1, opcode], &with_length(body)[..]].concat())?;
        let mut header = [0; 9];
        self.0.read_exact(&mut header)?;
        let [_, _, _, _, opcode, length @ ..] = header;
        let length = u32::from_be_bytes(length);
        if length > MAX_REPLY_BYTES {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let mut reply = vec![0; length as usize];
        self.0.read_exact(&mut reply)?;
        if opcode != ERROR {
            return Ok((opcode, reply));
        }
        let kind =
            if reply.starts_with(&BAD_CREDENTIALS) { io::ErrorKind::PermissionDenied } else { io::ErrorKind::Other };
        let message = String::from_utf8_lossy(reply.get(6..).unwrap_or_default());
        Err(io::Error::new(kind, message.split('\0').next().unwrap_or_default()))
    }
}

fn with_length(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}
