//! Reads a log, a comment or a saved e-mail through the log reader.

use std::io::{self, Read};

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use fleetwatch_triage::logs::LogReader;
use mail_parser::MessageParser;

/// The start of the input, which decides what it is.
const PEEK: u64 = 8192;
const LONGEST_MAIL: u64 = 32 << 20;

pub fn read(input: impl Read, reader: &mut LogReader) -> Result<()> {
    // PowerShell saves UTF-16, with a byte-order mark.
    let mut input = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input);
    let mut start = Vec::new();
    input.by_ref().take(PEEK).read_to_end(&mut start)?;
    ensure!(
        start.len() as u64 == PEEK || !start.trim_ascii().is_empty(),
        "it is empty; give a build log, an llvm-ci notice or a build's URL"
    );
    let controls = start.iter().filter(|byte| byte.is_ascii_control() && !b"\t\n\r\x08\x0c\x1b".contains(byte)).count();
    ensure!(controls * 20 <= start.len(), "it is binary, not text; if it is compressed, unpack it first");

    if is_mail(&start) {
        input.take(LONGEST_MAIL).read_to_end(&mut start)?;
        ensure!((start.len() as u64) < LONGEST_MAIL, "it is an e-mail of more than {} MB", LONGEST_MAIL >> 20);
        let mail = MessageParser::default().parse(&start).context("it is an e-mail that cannot be read")?;
        reader.feed(mail.body_text(0).context("it is an e-mail with no text")?.as_bytes());
    } else {
        stream(start.as_slice().chain(input), reader)?;
    }
    Ok(())
}

fn stream(mut input: impl Read, reader: &mut LogReader) -> io::Result<()> {
    let mut buffer = vec![0; 1 << 17];
    loop {
        match input.read(&mut buffer)? {
            0 => return Ok(()),
            length => reader.feed(&buffer[..length]),
        }
    }
}

/// Only a MIME message can have an encoded body; any other reads as plain text.
fn is_mail(start: &[u8]) -> bool {
    let headers = MessageParser::default().parse_headers(start);
    headers.is_some_and(|mail| {
        mail.header("Received").is_some() || mail.from().is_some() && mail.header("Content-Type").is_some()
    })
}
