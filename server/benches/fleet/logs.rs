//! `explain` on long logs, beside ripgrep.

use std::{fs, process::Command};

use anyhow::Result;

use crate::{
    Figures, median,
    probe::{ROUNDS, time_command},
    shown,
};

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

pub fn measure() -> Result<Figures> {
    let folder = tempfile::tempdir()?;
    let mut figures = Figures::new();
    let path = folder.path().join("log");
    for (label, line) in [
        ("ninja and lit", progress as fn(usize) -> String),
        ("The same with timestamps", stamped),
        ("Commands and warnings", verbose),
    ] {
        let mut log = String::new();
        for index in (0..).take_while(|index| line(*index).len() * index < SIZE) {
            log += &line(index);
        }
        log.insert_str(log[..SIZE / 2].rfind('\n').map_or(0, |end| end + 1), ERROR);
        fs::write(&path, log)?;
        let mut ours = Vec::new();
        let mut theirs = Vec::new();
        for _ in 0..ROUNDS {
            ours.push(time_command(Command::new(env!("CARGO_BIN_EXE_fleetwatch")).arg("explain").arg(&path))?);
            theirs.push(time_command(
                Command::new("rg").args(["-c", "-e", "error:", "-e", "FAILED", "-e", "No space left"]).arg(&path),
            )?);
        }
        let ours = median(ours);
        let theirs = median(theirs);
        figures.push((
            label.to_owned(),
            format!("{}; `rg -c` {}: {:.1}x", shown(ours), shown(theirs), ours.div_duration_f64(theirs)),
        ));
    }
    Ok(figures)
}
