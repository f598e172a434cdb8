//! Cuts JSON Lines, pretty-printed documents or one JSON array into records, and carries on after a bad one.
//!
//! A JSON parser cannot resume after an error. So records are first delimited by their brackets, and where those
//! do not pair up, by lines and indentation.

use std::io::{self, Read};

use ringwire::documents::Json;
use serde::de::IgnoredAny;

use super::brackets::{Brackets, Step};
use super::window::Window;

/// No larger write fits in a request to Cassandra.
pub(super) const MAX_RECORD_BYTES: usize = 16 << 20;
/// How far to look for the end of what may be a key.
const MAX_KEY_BYTES: usize = 1024;
const BLANK: &[u8] = b" \t\r";
/// Found between records when files were joined.
const BYTE_ORDER_MARK: [u8; 3] = [0xEF, 0xBB, 0xBF];

pub(super) struct Record {
    /// The line that it starts on.
    pub(super) line: u64,
    /// The document, or what is wrong with it.
    pub(super) json: Result<Json, String>,
}

pub(super) struct Records<R> {
    input: Window<R>,
    place: Place,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Start,
    /// The file is a sequence of documents, some of which may be arrays.
    Sequence,
    /// The file is an array of documents.
    InArray,
    OutsideArray,
}

impl<R: Read> Records<R> {
    pub(super) fn new(source: R) -> Self {
        Self { input: Window::new(source), place: Place::Start }
    }

    pub(super) fn read(&mut self) -> io::Result<Option<Record>> {
        loop {
            self.input.skip_while(|byte| byte.is_ascii_whitespace() || byte == b',')?;
            let line = self.input.line();
            let json = match (self.input.peek(0)?, self.place) {
                (None, Place::InArray) => {
                    self.place = Place::OutsideArray;
                    Err("the array is never closed, so the file may be cut short".to_owned())
                }
                (None, _) => return Ok(None),
                (Some(0xEF), _) if self.at_byte_order_mark()? => {
                    self.input.consume(BYTE_ORDER_MARK.len());
                    continue;
                }
                (Some(b'{'), Place::Start) => {
                    self.place = Place::Sequence;
                    continue;
                }
                (Some(b'['), Place::Start) => {
                    self.place = if self.is_first_of_many_lines()? { Place::Sequence } else { Place::OutsideArray };
                    continue;
                }
                (Some(b'['), Place::OutsideArray) => {
                    self.input.consume(1);
                    self.place = Place::InArray;
                    continue;
                }
                (Some(b']'), Place::InArray) => {
                    self.input.consume(1);
                    self.place = Place::OutsideArray;
                    continue;
                }
                (Some(b'{' | b'['), _) => self.document()?,
                (Some(b'"'), _) if self.is_member_at(0)? => {
                    // What is nested below it is indented further, and is no document either.
                    let column = self.input.column();
                    let skipped = self.skip_broken(line, column.saturating_sub(1), column > 0)?;
                    Err(format!("invalid JSON: a key is outside any object{skipped}"))
                }
                (Some(_), _) => Err(self.stray_text()?),
            };
            return Ok(Some(Record { line, json }));
        }
    }

    fn at_byte_order_mark(&mut self) -> io::Result<bool> {
        Ok([self.input.peek(0)?, self.input.peek(1)?, self.input.peek(2)?] == BYTE_ORDER_MARK.map(Some))
    }

    /// Whether the array ahead ends on this line and has another record after it, as in JSON Lines.
    fn is_first_of_many_lines(&mut self) -> io::Result<bool> {
        let mut brackets = Brackets::default();
        for offset in 0..MAX_RECORD_BYTES {
            match self.input.peek(offset)?.filter(|&byte| byte != b'\n').map(|byte| brackets.step(byte)) {
                Some(Step::Open) => {}
                Some(Step::Closed) => {
                    return Ok(matches!(self.input.peek_past(offset + 1, b" \t\r\n")?, Some(b'{' | b'[')));
                }
                Some(Step::Broken) | None => break,
            }
        }
        Ok(false)
    }

    fn document(&mut self) -> io::Result<Result<Json, String>> {
        let (line, column) = (self.input.line(), self.input.column());
        let is_pretty = self.input.peek_past(1, BLANK)? == Some(b'\n');
        let mut brackets = Brackets::default();
        let (mut length, mut step, mut spans_lines) = (0, Step::Open, false);
        while step == Step::Open && length < MAX_RECORD_BYTES {
            let Some(byte) = self.input.peek(length)? else { break };
            step = brackets.step(byte);
            spans_lines |= byte == b'\n';
            length += 1;
        }
        let problem = match step {
            Step::Closed if self.may_end_at(length, spans_lines)? => {
                return Ok(parse(self.input.consume(length), line, column));
            }
            Step::Closed => "other text follows the closing bracket".to_owned(),
            Step::Open if length == MAX_RECORD_BYTES => {
                self.input.consume(length);
                self.input.skip_while(|byte| {
                    step = brackets.step(byte);
                    step == Step::Open
                })?;
                let problem = format!("the record is larger than {} MiB", MAX_RECORD_BYTES >> 20);
                if step == Step::Closed {
                    self.input.consume(1);
                    return Ok(Err(problem));
                }
                problem
            }
            _ => "invalid JSON: a bracket, quote or comma is missing or out of place".to_owned(),
        };
        let skipped = self.skip_broken(line, column, is_pretty)?;
        Ok(Err(format!("{problem}{skipped}")))
    }

    /// A surplus closing bracket must not pass the first half of a record off as a whole one.
    fn may_end_at(&mut self, length: usize, spans_lines: bool) -> io::Result<bool> {
        // A record on a line of its own is not blamed for the next line.
        let next = self.input.offset_past(length, if spans_lines { b" \t\r\n," } else { b" \t\r," })?;
        if self.is_member_at(next)? {
            return Ok(false);
        }
        if self.place == Place::InArray {
            return Ok(self.input.peek_past(length, BLANK)? != Some(b'}'));
        }
        Ok(matches!(self.input.peek_past(length, b" \t\r,")?, None | Some(b'\n' | b'{' | b'[' | 0xEF)))
    }

    /// Whether `"key":` is at `offset`.
    fn is_member_at(&mut self, offset: usize) -> io::Result<bool> {
        if self.input.peek(offset)? != Some(b'"') {
            return Ok(false);
        }
        let mut escaped = false;
        for at in offset + 1..offset + MAX_KEY_BYTES {
            match self.input.peek(at)? {
                None | Some(b'\n') => break,
                Some(b'"') if !escaped => return Ok(self.input.peek_past(at + 1, BLANK)? == Some(b':')),
                Some(byte) => escaped = byte == b'\\' && !escaped,
            }
        }
        Ok(false)
    }

    /// Moves to where the next record seems to start. Says what that leaves out, if it is more than one record's line.
    fn skip_broken(&mut self, line: u64, column: usize, is_pretty: bool) -> io::Result<String> {
        let in_array = self.place == Place::InArray;
        loop {
            self.input.skip_while(|byte| byte != b'\n')?;
            let last_line = self.input.line();
            self.input.skip_while(|byte| byte.is_ascii_whitespace())?;
            let resumes = match self.input.peek(0)? {
                None if in_array => {
                    self.place = Place::OutsideArray;
                    return Ok("; the rest of the array is skipped".to_owned());
                }
                None => true,
                Some(b'{' | b'[') if self.input.column() <= column => true,
                // Some programs print `}, {` between the elements.
                Some(b'}') if in_array && self.input.column() == 0 && self.input.peek_past(1, b" ,")? == Some(b'{') => {
                    self.input.consume(1);
                    true
                }
                Some(b']') if in_array => self.input.column() < column,
                Some(b'"' | b'}' | b']') => false,
                Some(_) => !is_pretty && !in_array,
            };
            if resumes {
                return Ok(if last_line == line { String::new() } else { format!("; skipped to line {last_line}") });
            }
        }
    }

    /// Consumes an element of the array, or else a line, that is no document.
    fn stray_text(&mut self) -> io::Result<String> {
        let in_array = self.place == Place::InArray;
        let mut excerpt = Vec::new();
        let (mut in_string, mut escaped) = (false, false);
        self.input.skip_while(|byte| {
            if byte == b'\n' || (in_array && !in_string && matches!(byte, b',' | b']')) {
                return false;
            }
            in_string ^= byte == b'"' && !escaped;
            escaped = byte == b'\\' && !escaped;
            if excerpt.len() < 40 {
                excerpt.push(byte);
            }
            true
        })?;
        Ok(format!("expected a JSON object or array, found: {}", String::from_utf8_lossy(&excerpt).trim_end()))
    }
}

/// `line` and `column` say where `bytes` lie, so that an error can point into the file.
fn parse(bytes: &[u8], line: u64, column: usize) -> Result<Json, String> {
    let text = str::from_utf8(bytes).map_err(|_| "the text is not UTF-8; save the file as UTF-8".to_owned())?;
    Json::parse(text).map_err(|refusal| {
        let Err(error) = serde_json::from_str::<IgnoredAny>(text) else { return refusal.to_string() };
        let message = error.to_string();
        let cause = message.split(" at line ").next().unwrap_or_default();
        match error.line() {
            0 | 1 => format!("invalid JSON: {cause} at column {}", column + error.column()),
            later => format!("invalid JSON: {cause} at line {}, column {}", line + later as u64 - 1, error.column()),
        }
    })
}

#[cfg(test)]
mod tests;
