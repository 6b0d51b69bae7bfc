//! Splits a history file into lines of text. Damaged text is refused: replacing it would change a payload.

use std::io::{BufRead, BufReader, Read};

use crate::{Refusal, limits};

#[derive(Clone, Copy)]
enum Encoding {
    Utf8,
    /// What Windows PowerShell writes when output is redirected.
    Utf16(fn([u8; 2]) -> u16),
}

pub(super) struct TextLines<R> {
    input: BufReader<R>,
    /// None until the first line is read.
    encoding: Option<Encoding>,
}

impl<R: Read> TextLines<R> {
    pub fn new(input: R) -> Self {
        Self { input: BufReader::with_capacity(1 << 16, input), encoding: None }
    }

    /// The next line with its line end and any byte order mark; empty at the end of the input.
    pub fn next(&mut self) -> Result<String, Refusal> {
        if self.encoding.is_none() {
            // Each of these starts a UTF-16 byte order mark, and never occurs in UTF-8.
            self.encoding = Some(match self.input.fill_buf().map_err(Refusal::invalid)?.first() {
                Some(0xff) => Encoding::Utf16(u16::from_le_bytes),
                Some(0xfe) => Encoding::Utf16(u16::from_be_bytes),
                _ => Encoding::Utf8,
            });
        }
        match self.encoding {
            Some(Encoding::Utf16(unit)) => self.next_utf_16(unit),
            _ => self.next_utf_8(),
        }
    }

    fn next_utf_8(&mut self) -> Result<String, Refusal> {
        let mut bytes = Vec::new();
        (&mut self.input)
            .take(limits::LINE_BYTES as u64 + 1)
            .read_until(b'\n', &mut bytes)
            .map_err(Refusal::invalid)?;
        check_length(bytes.len())?;
        String::from_utf8(bytes).map_err(|_| Refusal::invalid("the line is not UTF-8 text"))
    }

    fn next_utf_16(&mut self, unit: fn([u8; 2]) -> u16) -> Result<String, Refusal> {
        let damaged = || Refusal::invalid("the line is not UTF-16 text");
        let (mut bytes, mut units) = ((&mut self.input).bytes().map(|byte| byte.map_err(Refusal::invalid)), Vec::new());
        while units.last() != Some(&b'\n'.into())
            && let Some(first) = bytes.next()
        {
            units.push(unit([first?, bytes.next().ok_or_else(damaged)??]));
            check_length(units.len())?;
        }
        String::from_utf16(&units).map_err(|_| damaged())
    }
}

fn check_length(length: usize) -> Result<(), Refusal> {
    match length <= limits::LINE_BYTES {
        true => Ok(()),
        false => Err(Refusal::invalid(format_args!("the line is longer than {} bytes", limits::LINE_BYTES))),
    }
}
