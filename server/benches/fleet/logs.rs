//! `explain` on long logs, beside ripgrep.

use std::{
    fs,
    io::Read,
    path::{Path, PathBuf},
    process::Command,
    time::Instant,
};

use anyhow::{Context, Result};
use flate2::read::GzDecoder;
use itertools::Itertools;

use crate::{
    Figures, median,
    probe::{ROUNDS, time_command},
    shown,
};

const REAL_LOGS: usize = 4;
const SIZE: usize = 50_000_000;
const ERROR: &str =
    "FAILED: lib/IR/Value.cpp.o\n/b/llvm/lib/IR/Value.cpp:9:3: error: use of undeclared identifier 'x'\n";

fn progress(index: usize) -> String {
    match index % 2 {
        0 => format!("[{index}/900000] Building CXX object lib/Target/CMakeFiles/Target.dir/Part{index}.cpp.o\n"),
        _ => format!("PASS: LLVM :: CodeGen/X86/case-{index}.ll ({index} of 900000)\n"),
    }
}

fn stamped(index: usize) -> String {
    format!("2027-01-01T10:{:02}:{:02}.1234567Z {}", index / 60 % 60, index % 60, progress(index))
}

/// Command lines and warnings, none of which can be skipped by how it starts.
fn verbose(index: usize) -> String {
    format!(
        "/usr/bin/c++ -DNDEBUG -I/b/llvm/include -fPIC -Wall -Werror=date-time -O3 -o Part{index}.o -c /b/llvm/lib/Part{index}.cpp\n\
         /b/llvm/lib/Part{index}.cpp:{index}:7: warning: unused variable 'count' [-Wunused-variable]\n  {index} |   int count = 0;\n      |       ^~~~~\n"
    )
}

pub fn measure(real_logs: Option<&Path>) -> Result<Figures> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("log");
    let mut figures = Figures::new();
    for real in real_logs.map(largest).transpose()?.unwrap_or_default() {
        let log = contents(&real)?;
        fs::write(&path, &log)?;
        let name = real.file_name().unwrap_or_default().display();
        figures.push((format!("{name}, {:.1} MB", log.len() as f64 / 1e6), beside_ripgrep(&path)?));
    }
    for (label, line) in [
        ("50 MB of ninja and lit", progress as fn(usize) -> String),
        ("The same with timestamps", stamped),
        ("50 MB of commands and warnings", verbose),
    ] {
        let mut log = String::new();
        for index in (0..).take_while(|index| line(*index).len() * index < SIZE) {
            log += &line(index);
        }
        log.insert_str(log[..SIZE / 2].rfind('\n').map_or(0, |end| end + 1), ERROR);
        fs::write(&path, log)?;
        figures.push((label.to_owned(), beside_ripgrep(&path)?));
    }
    Ok(figures)
}

fn largest(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut sizes = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        sizes.push((contents(&path)?.len(), path));
    }
    Ok(sizes.into_iter().k_largest(REAL_LOGS).map(|(_, path)| path).collect())
}

fn contents(path: &Path) -> Result<Vec<u8>> {
    if path.extension().is_none_or(|extension| extension != "gz") {
        return Ok(fs::read(path)?);
    }
    let mut log = Vec::new();
    GzDecoder::new(fs::File::open(path)?).read_to_end(&mut log)?;
    Ok(log)
}

fn beside_ripgrep(log: &Path) -> Result<String> {
    let literals = ["-cF", "-e", "error:", "-e", "FAILED", "-e", "No space left"];
    let mut ours = Vec::new();
    let mut theirs = Vec::new();
    for _ in 0..ROUNDS {
        ours.push(time_command(Command::new(env!("CARGO_BIN_EXE_fleetwatch")).arg("explain").arg(log))?);
        let began = Instant::now();
        // It exits with 1 if nothing matches.
        Command::new("rg").args(literals).arg(log).output().context("cannot run rg")?;
        theirs.push(began.elapsed());
    }
    let ours = median(ours);
    let theirs = median(theirs);
    Ok(format!("{}; `rg -cF` {}: {:.1}x", shown(ours), shown(theirs), ours.div_duration_f64(theirs)))
}
