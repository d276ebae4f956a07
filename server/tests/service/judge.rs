//! A judge that follows history fact by fact must rule as a new one does on all of it.

use std::{collections::BTreeSet, sync::Arc};

use fastrand::Rng;
use fleetwatch::simulator::Trouble;
use fleetwatch_triage::{
    IncidentId, Outcome, Span, Time,
    cause::{Context, Layout},
    facts::*,
    incidents::{Changes, Incidents, Inputs, Judge, Judgements},
    logs::{LogReader, RuleSet},
    symptoms::Symptoms,
};

use crate::script::broken_parser;

const BUILDERS: u32 = 6;
const WORKERS: u32 = 4;

/// A fleet with no regard for likelihood: failures overlap, and builds, logs and commits come late.
struct Chaos {
    random: Rng,
    history: History,
    troubles: Vec<Arc<Symptoms>>,
    /// The trouble that each builder has for now.
    afflictions: Vec<Option<usize>>,
    unread: Vec<(BuilderId, BuildId, usize)>,
    builds: u32,
}

fn symptoms(rules: &RuleSet, trouble: Trouble) -> Arc<Symptoms> {
    let mut reader = LogReader::new(rules, Default::default());
    reader.feed(trouble.lines.join("\n").as_bytes());
    let number = trouble.step as u32;
    let findings = reader.finish().findings;
    let step = Step { number, name: "ninja".into(), outcome: Some(Outcome::Failure), duration: None, tolerated: false };
    let log = Log {
        step: number,
        name: "stdio".into(),
        slug: "stdio".into(),
        lines: 9,
        state: LogState::Whole,
        section: None,
        section_lines: [0; 2],
        usual: Vec::new(),
        failed_tests: Vec::new(),
        findings,
    };
    Arc::new(
        Symptoms::of(Outcome::Failure, &Report { steps: vec![step], logs: vec![log], ..Report::default() }).unwrap(),
    )
}

fn revision(number: usize) -> Revision {
    format!("{number:040x}").as_str().into()
}

impl Chaos {
    fn new(seed: u64, troubles: Vec<Arc<Symptoms>>) -> Self {
        let mut history = History::default();
        (0..BUILDERS).for_each(|id| history.put_builder(Builder { id: BuilderId(id), ..Builder::default() }));
        (0..WORKERS).for_each(|id| {
            history.put_worker(Worker { id: WorkerId(id), name: format!("w{id}"), ..Worker::default() })
        });
        let afflictions = vec![None; BUILDERS as usize];
        Self { random: Rng::with_seed(seed), history, troubles, afflictions, unread: Vec::new(), builds: 0 }
    }

    fn step(&mut self) {
        let pause = if self.random.u8(..60) == 0 { Span::hours(20) } else { Span::minutes(20) };
        self.history.now = self.history.now + Span(self.random.i64(1..pause.0));
        match self.random.u8(..10) {
            0..2 => self.land(),
            2 if !self.unread.is_empty() => {
                let (builder, id, trouble) = self.unread.swap_remove(self.random.usize(..self.unread.len()));
                let build = self.history.build_mut(builder, id).unwrap();
                build.inspected = true;
                build.symptoms = Some(self.troubles[trouble].clone());
            }
            _ => self.build(),
        }
    }

    fn land(&mut self) {
        let number = self.history.commits.all().len();
        let file = self.random.choice(["clang/lib/Parse/Parser.cpp", "llvm/test/b.c", "lld/ELF/Driver.cpp"]).unwrap();
        let reverted = number.checked_sub(self.random.usize(1..12)).filter(|_| self.random.u8(..5) == 0);
        Arc::make_mut(&mut self.history.commits).extend([Commit {
            id: CommitId(number as i64),
            revision: revision(number),
            branch: "main".into(),
            repository: String::new(),
            codebase: String::new(),
            seen: self.history.now,
            author: String::new(),
            title: String::new(),
            link: String::new(),
            files: vec![file.into()],
            reverts: reverted.iter().map(|number| revision(*number).as_str().into()).collect(),
            mentions: Vec::new(),
        }]);
    }

    fn build(&mut self) {
        let random = &mut self.random;
        let builder = self.builds % BUILDERS;
        let affliction = &mut self.afflictions[builder as usize];
        if random.u8(..3) == 0 {
            *affliction =
                Some(random.usize(..2 * self.troubles.len())).filter(|trouble| *trouble < self.troubles.len());
        }
        // Now and then it is a rebuild, or of a commit that has not been polled yet.
        let behind = *random.choice(&[1, 1, 1, 1, 1, 2, 0, 9]).unwrap();
        let revision = revision(self.history.commits.all().len().saturating_sub(behind));
        let builder = BuilderId(builder);
        let id = BuildId(self.builds.into());
        let is_read = random.u8(..6) > 0;
        let outcome = match affliction {
            Some(_) => Outcome::Failure,
            None if random.u8(..15) == 0 => Outcome::Retry,
            None => Outcome::Success,
        };
        self.unread.extend(affliction.filter(|_| !is_read).map(|trouble| (builder, id, trouble)));
        self.history.put_build(Build {
            id,
            builder,
            number: self.builds,
            worker: Some(WorkerId((builder.0 + random.u32(..2)) % WORKERS)),
            started: self.history.now - Span::minutes(random.i64(1..60)),
            ending: Some(Ending { at: self.history.now, outcome }),
            head: Arc::new(Head {
                revision: (random.u8(..20) > 0).then_some(revision),
                branch: (*random
                    .choice(&["main", "main", "main", "main", "main", "main", "release/1", "users/a"])
                    .unwrap())
                .into(),
                purpose: if random.u8(..10) == 0 { Purpose::Forced } else { Purpose::Scheduled },
                other_revision: None,
            }),
            branch: None,
            compiled: false,
            is_of_an_older_commit: false,
            inspected: is_read && outcome.is_red(),
            symptoms: affliction.filter(|_| is_read).map(|trouble| self.troubles[trouble].clone()),
        });
        self.history.review_forced_builds();
        self.builds += 1;
    }
}

fn changes(ruling: &Changes) -> BTreeSet<String> {
    let verdicts = ruling.judgements.iter().map(|(build, judgement)| format!("{:?} {judgement:?}", build.id));
    verdicts.chain(ruling.incidents.iter().map(|incident| format!("{incident:?}"))).collect()
}

#[test]
fn a_kept_judge_rules_as_a_new_one_does() {
    let rules = RuleSet::default();
    let troubles = [
        broken_parser(),
        Trouble::tests(&["LLVM :: b.c"]),
        Trouble::tests(&["LLVM :: b.c", "LLVM :: d.c"]),
        Trouble::tests(&["LLVM :: d.c", "LLVM :: e.c"]),
        Trouble::disk_full(),
        Trouble::out_of_memory(),
        Trouble::no_network(),
    ];
    let troubles = Vec::from(troubles.map(|trouble| symptoms(&rules, trouble)));
    let layout = Layout::default();
    for seed in 0..12 {
        let mut chaos = Chaos::new(seed, troubles.clone());
        let mut judge = Judge::default();
        let mut incidents = Incidents::default();
        let mut last = IncidentId(0);
        let mut judgements = Judgements::default();
        for step in 0..300 {
            chaos.step();
            let period = (chaos.history.now - Span::days(2)).floor(Span::DAY)..Time::END;
            let inputs = Inputs {
                context: Context { history: &chaos.history, layout: &layout, corrections: &Default::default() },
                judgements: &judgements,
                incidents: &incidents,
                is_caught_up: true,
                period,
            };
            let mut kept = judge.judge(&inputs);
            let mut new = Judge::default().judge(&inputs);
            _ = new.number(last);
            last = kept.number(last);
            assert_eq!(changes(&kept), changes(&new), "seed {seed}, step {step}");
            kept.judgements.into_iter().for_each(|(build, judgement)| judgements.put(&build, judgement));
            incidents.extend(kept.incidents);
        }
        assert!(incidents.all().count() > 10, "seed {seed} had nothing to judge");
    }
}
