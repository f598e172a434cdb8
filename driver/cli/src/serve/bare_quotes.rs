//! Lets a URL hold bare quotes, as in `?where={"a":{"$eq":1}}`.
//!
//! Stargate takes them and curl sends them as typed, but hyper answers with an empty 400. So they are percent-encoded
//! on the way in. To find each request line this follows `Content-Length`; after any other framing it changes nothing.

use std::collections::VecDeque;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

/// Enough of a header to hold a `Content-Length`.
const KEPT_HEADER_BYTES: usize = 48;

pub(super) struct BareQuotes<S> {
    stream: S,
    requests: Requests,
    /// What one read grew to, and has not been handed on yet.
    encoded: VecDeque<u8>,
}

#[derive(Default)]
struct Requests {
    place: Place,
    /// The start of the current header, in lower case.
    header: Vec<u8>,
    content_length: Option<u64>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    #[default]
    BetweenRequests,
    RequestLine,
    Headers,
    Body(u64),
    Unknown,
}

impl<S> BareQuotes<S> {
    pub(super) fn new(stream: S) -> Self {
        Self { stream, requests: Requests::default(), encoded: VecDeque::new() }
    }
}

impl Requests {
    /// Takes the next bytes of the connection. Returns what to pass on in their place, if that differs.
    fn encode(&mut self, bytes: &[u8]) -> Option<Vec<u8>> {
        let (mut encoded, mut copied, mut at) = (Vec::new(), 0, 0);
        while let Some(&byte) = bytes.get(at) {
            match (self.place, byte) {
                (Place::Unknown, _) => break,
                (Place::Body(left), _) => {
                    let passed = left.min((bytes.len() - at) as u64);
                    self.place = if passed == left { Place::BetweenRequests } else { Place::Body(left - passed) };
                    at += passed as usize;
                    continue;
                }
                (Place::BetweenRequests, b'\r' | b'\n') => {}
                (Place::BetweenRequests, _) => self.place = Place::RequestLine,
                (Place::RequestLine, b'\n') => self.place = Place::Headers,
                (Place::RequestLine, b'"' | b'<' | b'>') => {
                    encoded.extend(&bytes[copied..at]);
                    encoded.extend(percent_encoding::percent_encode_byte(byte).bytes());
                    copied = at + 1;
                }
                (Place::Headers, b'\n') => {
                    self.place = self.after_header().unwrap_or(Place::Unknown);
                    self.header.clear();
                }
                (Place::Headers, _) if self.header.len() < KEPT_HEADER_BYTES => {
                    self.header.push(byte.to_ascii_lowercase());
                }
                (Place::RequestLine | Place::Headers, _) => {}
            }
            at += 1;
        }
        (copied > 0).then(|| [&encoded, &bytes[copied..]].concat())
    }

    /// `None` if the header leaves any doubt about where the request ends.
    fn after_header(&mut self) -> Option<Place> {
        if matches!(&self.header[..], b"" | b"\r") {
            return Some(Place::Body(self.content_length.take().unwrap_or(0)));
        }
        if let Some(digits) = self.header.strip_prefix(b"content-length:") {
            if self.header.len() == KEPT_HEADER_BYTES || self.content_length.is_some() {
                return None;
            }
            self.content_length = Some(str::from_utf8(digits.trim_ascii()).ok()?.parse().ok()?);
        }
        (!self.header.starts_with(b"transfer-encoding")).then_some(Place::Headers)
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for BareQuotes<S> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        if self.encoded.is_empty() {
            let start = buffer.filled().len();
            ready!(Pin::new(&mut self.stream).poll_read(cx, buffer))?;
            let Some(encoded) = self.requests.encode(&buffer.filled()[start..]) else { return Poll::Ready(Ok(())) };
            buffer.set_filled(start);
            self.encoded = encoded.into();
        }
        let count = self.encoded.len().min(buffer.remaining());
        buffer.put_slice(&self.encoded.make_contiguous()[..count]);
        self.encoded.drain(..count);
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for BareQuotes<S> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(cx, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncReadExt;

    use super::*;

    const BARE: &str = "GET /c?where={\"a\":\"<>\"} HTTP/1.1\r\nIf-Match: \"x\"\r\n\r\n";
    const ENCODED: &str = "GET /c?where={%22a%22:%22%3C%3E%22} HTTP/1.1\r\nIf-Match: \"x\"\r\n\r\n";

    /// Reads `sent` in pieces of every size.
    async fn assert_becomes(sent: &str, expected: &str) {
        for size in 1..=sent.len() {
            let (mut stream, mut piece, mut read) = (BareQuotes::new(sent.as_bytes()), vec![0; size], Vec::new());
            while let count @ 1.. = stream.read(&mut piece).await.unwrap() {
                read.extend(&piece[..count]);
            }
            assert_eq!(String::from_utf8(read).unwrap(), expected, "in pieces of {size}");
        }
    }

    #[tokio::test]
    async fn only_request_lines_change() {
        let put = format!("PUT /c/1 HTTP/1.1\r\nContent-LENGTH:  {} \r\n\r\n{BARE}\r\n", BARE.len());
        assert_becomes(&format!("{BARE}{put}{BARE}{BARE}"), &format!("{ENCODED}{put}{ENCODED}{ENCODED}")).await;
    }

    #[tokio::test]
    async fn nothing_changes_after_a_doubtful_length() {
        let padded = format!("Content-Length: {:033}", 10);
        for header in
            ["Transfer-Encoding: chunked", "Content-Length: 1, 1", "Content-Length: 1\nContent-Length: 2", &padded]
        {
            let sent = format!("PUT /c/1 HTTP/1.1\r\n{header}\r\n\r\n{BARE}{BARE}");
            assert_becomes(&sent, &sent).await;
        }
    }
}
