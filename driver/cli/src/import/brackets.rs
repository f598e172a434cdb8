//! Finds where a JSON object or array ends, a byte at a time, without judging what is inside.

/// Deeper than this at the end of a line, a record is taken to be a run of unfinished ones.
const MAX_OPEN_AT_LINE_END: usize = 1024;
const MAX_OPEN: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Brackets {
    /// The closing brackets that are still due.
    due: Vec<u8>,
    in_string: bool,
    escaped: bool,
    /// The last byte outside strings that was not white space.
    previous: u8,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Step {
    Open,
    Closed,
    /// The brackets or quotes cannot pair up, so they do not tell where the record ends.
    Broken,
}

impl Brackets {
    /// Takes the next byte. The first must be an opening bracket.
    #[inline]
    pub(super) fn step(&mut self, byte: u8) -> Step {
        if self.in_string {
            match byte {
                b'\n' => return Step::Broken,
                _ if self.escaped => self.escaped = false,
                b'\\' => self.escaped = true,
                b'"' => self.in_string = false,
                _ => {}
            }
            return Step::Open;
        }
        match byte {
            b'\n' if self.due.len() > MAX_OPEN_AT_LINE_END => return Step::Broken,
            b' ' | b'\t' | b'\r' | b'\n' => return Step::Open,
            b'"' => self.in_string = true,
            b'{' | b'[' if !self.expects_value() || self.due.len() == MAX_OPEN => return Step::Broken,
            b'{' => self.due.push(b'}'),
            b'[' => self.due.push(b']'),
            b'}' | b']' => match self.due.pop() {
                Some(due) if due != byte => return Step::Broken,
                _ if self.due.is_empty() => return Step::Closed,
                _ => {}
            },
            _ => {}
        }
        self.previous = byte;
        Step::Open
    }

    fn expects_value(&self) -> bool {
        matches!((self.due.last(), self.previous), (None, _) | (Some(b'}'), b':') | (Some(b']'), b'[' | b','))
    }
}
