//! The ordinary events that a generated history is made of.
//!
//! An event picks commits, faults and builds by counting back from the newest, so any can be left out of a story.

use fastrand::Rng;

pub const BUILDERS: usize = 4;
/// The first builder also has the last worker.
pub const WORKERS: usize = BUILDERS + 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Line {
    Main,
    Release,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Symptom {
    /// In one of two files.
    Compile(usize),
    Test,
    /// It breaks the test that also flakes.
    FlakyTest,
    Timeout,
}

#[derive(Clone, Copy, Debug)]
pub enum Target {
    Head(Line),
    /// Someone forces a build of an older commit on main.
    Older(usize),
    /// A pull request, or a revision that was typed into the force form, which may mend or break anything.
    Side {
        is_forced: bool,
        breaks: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum Event {
    Harmless(Line),
    /// `builders` has a bit for each builder that it breaks.
    Bad {
        line: Line,
        symptom: Symptom,
        builders: u8,
        touches_the_file: bool,
    },
    Revert(usize),
    /// The newest culprit that is still in place.
    RevertACulprit,
    Reland,
    /// It mends the newest fault on the builders whose bits are set.
    Fix {
        builders: u8,
        mentions_it: bool,
    },
    Build {
        worker: usize,
        target: Target,
        flakes: bool,
    },
    Start {
        worker: usize,
    },
    Finish,
    FillDisk(usize),
    Hang(usize),
    Mend,
    Outage,
    Disconnect(usize),
    WaitHours(i64),
}

pub fn story(seed: u64) -> Vec<Event> {
    let mut random = Rng::with_seed(seed);
    // Some builders are far slower than others.
    let speeds: Vec<u32> = (0..WORKERS).map(|_| random.choice([1, 4, 4, 8]).unwrap()).collect();
    let has_a_release = random.u8(..3) == 0;
    // No log could tell a commit's timeout from that of a machine which hangs already, so a story has only one sort.
    let machines_hang = random.bool();
    let fits = |event: &Event| match event {
        Event::Hang(_) => machines_hang,
        Event::Bad { symptom: Symptom::Timeout, .. } => !machines_hang,
        _ => true,
    };
    (0..random.usize(20..70)).map(|_| event(&mut random, &speeds, has_a_release)).filter(fits).collect()
}

fn event(random: &mut Rng, speeds: &[u32], has_a_release: bool) -> Event {
    let line = if has_a_release && random.u8(..4) == 0 { Line::Release } else { Line::Main };
    let tickets = speeds.iter().enumerate().flat_map(|(worker, speed)| (0..*speed).map(move |_| worker));
    let worker = random.choice(tickets.collect::<Vec<_>>()).unwrap();
    let builders = if random.bool() { u8::MAX } else { random.u8(1..1 << BUILDERS) };
    let symptoms = [
        Symptom::Compile(0),
        Symptom::Compile(0),
        Symptom::Compile(1),
        Symptom::Test,
        Symptom::Test,
        Symptom::FlakyTest,
        Symptom::Timeout,
    ];
    let build = |target, flakes| Event::Build { worker, target, flakes };
    match random.u8(..100) {
        0..14 => Event::Harmless(line),
        14..20 => Event::Bad {
            line,
            symptom: random.choice(symptoms).unwrap(),
            builders,
            touches_the_file: random.u8(..3) > 0,
        },
        20 => Event::Revert(random.usize(..4)),
        21..25 => Event::RevertACulprit,
        25 => Event::Reland,
        26..29 => Event::Fix { builders, mentions_it: random.bool() },
        29..77 => build(Target::Head(line), random.u8(..10) == 0),
        77..79 => build(Target::Older(random.usize(..6)), false),
        79..83 => build(Target::Side { is_forced: random.bool(), breaks: random.bool() }, false),
        83..87 => Event::Start { worker },
        87..91 => Event::Finish,
        91 => Event::FillDisk(worker),
        92 => Event::Hang(worker),
        93 => Event::Outage,
        94 => Event::Disconnect(worker),
        95..99 => Event::Mend,
        _ => Event::WaitHours(random.i64(1..30)),
    }
}
