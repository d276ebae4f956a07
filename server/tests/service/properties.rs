//! Seeded property tests of the log reader, the sync cursor and incident grouping.

use fleetwatch::simulator::Trouble;
use fleetwatch_triage::{
    Span,
    logs::{LogReader, Reading, RuleSet},
};
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed, TestRunner},
};

use crate::{rig::*, script::*};

fn check<S: Strategy>(strategy: S, test: impl Fn(S::Value)) {
    let config = Config { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let passes = |value| {
        test(value);
        Ok(())
    };
    TestRunner::new(config).run(&strategy, passes).unwrap();
}

fn logs() -> impl Strategy<Value = Vec<String>> {
    let troubles = [
        broken_parser(),
        Trouble::link("lex"),
        Trouble::tests(&["A :: b.c", "A :: d.c"]),
        Trouble::disk_full(),
        Trouble::no_gpu(),
    ];
    let mut pieces = Vec::from(troubles.map(|trouble| trouble.lines));
    pieces.extend([
        vec!["[1/9] Building CXX object a.o".to_owned(); 70],
        vec!["PASS: A :: out of memory (1 of 2)".to_owned()],
    ]);
    prop::collection::vec(prop::sample::select(pieces), 0..8).prop_map(|pieces| pieces.concat())
}

fn read(rules: &RuleSet, log: &[u8], piece: usize) -> Reading {
    let mut reader = LogReader::new(rules, Default::default());
    log.chunks(piece).for_each(|piece| reader.feed(piece));
    reader.finish()
}

#[test]
fn a_log_reads_the_same_in_any_pieces_and_from_its_excerpt() {
    let rules = RuleSet::default();
    check((logs(), 1..400_usize), |(lines, piece)| {
        let log = lines.join("\n");
        let whole = read(&rules, log.as_bytes(), usize::MAX);
        let pieces = read(&rules, log.as_bytes(), piece);
        assert_eq!((&pieces.findings, &pieces.excerpt), (&whole.findings, &whole.excerpt));
        assert_eq!(LogReader::reread(&rules, Default::default(), &whole.excerpt).findings, whole.findings);
    });
}

#[test]
fn colours_timestamps_and_line_endings_change_nothing() {
    let rules = RuleSet::default();
    let prefixes = prop::sample::select(vec![
        "",
        "12:03:55 ",
        "2026-01-02T03:04:05.678Z ",
        "[03:04:05] ",
        "# | ",
        "12>",
        "[llvm build] ",
    ]);
    check((logs(), prefixes, any::<bool>(), any::<bool>()), |(lines, prefix, coloured, crlf)| {
        let dress = |line: &String| {
            let line =
                if coloured { format!("\x1b[1m{}\x1b[0m", line.replace("rror", "r\x1b[31mror")) } else { line.clone() };
            format!("{prefix}{line}{}", if crlf { "\r\n" } else { "\n" })
        };
        let dressed = read(&rules, lines.iter().map(dress).collect::<String>().as_bytes(), 4096);
        assert_eq!(dressed.findings, read(&rules, lines.join("\n").as_bytes(), 4096).findings);
    });
}

#[test]
fn any_bytes_give_a_bounded_reading() {
    let rules = RuleSet::default();
    check((prop::collection::vec(any::<u8>(), 0..300), logs()), |(noise, lines)| {
        let log = lines.iter().flat_map(|line| [line.as_bytes(), &noise, b"\n"]).collect::<Vec<_>>().concat();
        assert!(read(&rules, &log, 999).findings.iter().all(|finding| finding.text.chars().count() <= 400));
    });
    let flood: String = (0..20_000)
        .map(|index| format!("FAIL: A :: {index}.c (1 of 2)\n********************\n{index}.c:1:1: error: x\n"))
        .collect();
    let reading = read(&rules, (flood + &"x".repeat(1 << 22) + "\nwrite: No space left on device").as_bytes(), 1 << 16);
    assert!(reading.findings.len() < 100 && reading.excerpt.0.len() < 1200 && reading.findings[0].rule == "disk-full");
}

/// Polls and restarts cut history at random points, so builds arrive running, late and out of order.
#[tokio::test]
async fn however_history_arrives_the_same_builds_verdicts_and_incidents_are_stored() {
    for seed in 0..3 {
        let mut rig = Rig::new().await;
        let mut random = fastrand::Rng::with_seed(seed);
        let mut simulation = rig.simulate(100 + seed, 40, 1);
        let mut server = rig.serve().await;
        for _ in 0..14 {
            let until = rig.world().now + Span::minutes(random.i64(1..400));
            simulation.run_until(&mut rig.world(), until);
            match random.u8(..5) {
                0 => {
                    drop(server);
                    server = rig.start(&[]).await;
                }
                1 => tokio::time::sleep(std::time::Duration::from_millis(random.u64(..60))).await,
                _ => server.settle().await,
            }
        }
        server.settle().await;
        drop(server);
        rig.assert_undisturbed().await;
    }
}
