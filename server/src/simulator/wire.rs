//! Answers Buildbot's REST API from a world, traps included.

use std::{collections::HashMap, ops::Range};

use fleetwatch_triage::Outcome;
use itertools::Itertools;
use serde_json::{Value, json};

use super::{
    Reason, Trouble, World, forcing,
    trouble::{CONFIGURE, STEPS},
};

/// A step's id, and its log's, is its build's id times this plus its number.
const STEP_IDS: usize = 8;
/// The id of a failed test's own log is its step's plus this.
const TEST_LOG_IDS: usize = 1 << 30;
/// A build's children are among so many of the builds after it.
const MOST_CHILDREN: usize = 10;

struct Query(HashMap<String, Vec<String>>);

impl Query {
    fn all(&self, key: &str) -> &[String] {
        self.0.get(key).map_or(&[], Vec::as_slice)
    }

    fn number(&self, key: &str) -> Option<usize> {
        self.all(key).first()?.parse().ok()
    }

    fn ids(&self, key: &str, existing: &Range<usize>) -> impl Iterator<Item = usize> {
        self.all(key).iter().flat_map(|id| id.parse()).filter(|id| existing.contains(id))
    }

    /// The ids among `ids` that the filters on `column` leave.
    fn narrow(&self, column: &str, ids: Range<usize>) -> Range<usize> {
        let bound = |operator| self.number(&format!("{column}__{operator}")).map(|id| id + 1);
        bound("gt").unwrap_or(0).max(ids.start)..bound("le").unwrap_or(usize::MAX).min(ids.end)
    }

    fn page(&self, ids: impl DoubleEndedIterator<Item = usize>) -> Vec<usize> {
        let limit = self.number("limit").unwrap_or(usize::MAX);
        if self.all("order").first().is_some_and(|order| order.starts_with('-')) {
            ids.rev().take(limit).collect()
        } else {
            ids.take(limit).collect()
        }
    }
}

/// The reply to `GET /api/v2/{path}?{query}`, or `None` for a 404.
pub fn answer(world: &World, path: &str, query: &str) -> Option<Value> {
    let query = Query(url::form_urlencoded::parse(query.as_bytes()).into_owned().into_group_map());
    let parts = path.split('/').collect_vec();
    let id = parts.get(1).and_then(|id| id.parse::<usize>().ok());
    let existing = world.pruned_builds + 1..world.builds.len() + 1;
    let forced = forcing::ids(world);
    let builds =
        |ids: Vec<usize>| ids.into_iter().map(|id| build(world, id, !query.all("property").is_empty())).collect_vec();
    let (key, records) = match parts.as_slice() {
        ["builders"] => ("builders", builders(world)),
        ["workers"] => ("workers", workers(world)),
        ["masters"] => {
            ("masters", vec![json!({ "masterid": 1, "active": true }), json!({ "masterid": 2, "active": false })])
        }
        ["buildrequests"] if query.all("buildrequestid").is_empty() => ("buildrequests", requests(world)),
        // A build, its request and its buildset have the same id.
        ["buildrequests"] => {
            let request = |id: usize| json!({ "buildrequestid": id, "buildsetid": id, "builderid": world.builds[id - 1].builder + 1, "submitted_at": 0 });
            let of_forced = query.ids("buildrequestid", &forced).map(|id| forcing::request(world, id));
            ("buildrequests", query.ids("buildrequestid", &existing).map(request).chain(of_forced).collect())
        }
        ["builders", _, "buildrequests"] => {
            let is_wanted = |own: &usize| Some(world.forced[own - forcing::FIRST_ID].builder + 1) == id;
            let ids = query.page(query.narrow("buildrequestid", forced).filter(is_wanted));
            ("buildrequests", ids.into_iter().map(|id| forcing::request(world, id)).collect())
        }
        ["buildrequests", _, "builds"] => {
            let request = world.forced.get(id?.checked_sub(forcing::FIRST_ID)?)?;
            ("builds", builds(Vec::from_iter(request.build.map(|place| place + 1))))
        }
        ["buildsets"] => {
            let of_forced = query.ids("bsid", &forced).map(|id| forcing::buildset(world, id));
            ("buildsets", query.ids("bsid", &existing).map(|id| buildset(world, id)).chain(of_forced).collect())
        }
        ["forceschedulers"] => ("forceschedulers", vec![forcing::scheduler(world)]),
        ["builds"] if query.all("buildid").is_empty() => {
            let is_wanted = |id: &usize| query.all("complete").is_empty() || world.builds[id - 1].ending.is_none();
            ("builds", builds(query.page(query.narrow("buildid", existing).filter(is_wanted))))
        }
        ["builds"] => ("builds", builds(query.ids("buildid", &existing).collect())),
        ["builders", _, "builds"] => {
            let numbers = query.narrow("number", 0..usize::MAX);
            let is_wanted = |own: &usize| {
                Some(world.builds[own - 1].builder + 1) == id
                    && numbers.contains(&(world.builds[own - 1].number as usize))
            };
            ("builds", builds(query.page(existing.filter(is_wanted))))
        }
        ["changes"] => {
            let is_wanted =
                |id: &usize| query.all("revision").iter().all(|revision| world.commits[id - 1].revision == *revision);
            let ids = query.page(query.narrow("changeid", 1..world.commits.len() + 1).filter(is_wanted));
            // Buildbot sends changes in the reverse of the order asked for.
            ("changes", ids.into_iter().rev().map(|id| change(world, id)).collect())
        }
        ["builds", _, "steps"] => ("steps", steps(world, id?)),
        ["steps", _, "logs"] => ("logs", logs(world, id?)),
        ["logs", _, "contents"] => {
            ("logchunks", vec![contents(world, id?, query.number("offset")? as u64, query.number("limit")? as u64)?])
        }
        _ => return None,
    };
    Some(Value::from_iter([(key, Value::Array(records)), ("meta", json!({}))]))
}

fn builders(world: &World) -> Vec<Value> {
    let record = |(builder, id): (&super::world::SimBuilder, usize)| {
        let masters = Vec::from_iter((!builder.retired && !builder.is_on_stopped_master).then_some(1));
        let tag = builder.name.split('-').next();
        json!({ "builderid": id, "name": builder.name, "tags": [tag], "masterids": masters, "description": null, "projectid": null })
    };
    world.builders.iter().zip(1..).map(record).collect()
}

fn workers(world: &World) -> Vec<Value> {
    let assignments = world.builders.iter().zip(1..).flat_map(|(builder, id)| {
        builder.workers.iter().map(move |worker| (*worker, json!({ "builderid": id, "masterid": 1 })))
    });
    let mut assignments = assignments.into_group_map();
    let workers = world.workers.iter().enumerate().map(|(place, worker)| {
        json!({
            "workerid": place + 1, "name": worker.name, "paused": false, "pause_reason": null, "graceful": false,
            "connected_to": Vec::from_iter(worker.connected.then(|| json!({ "masterid": 1 }))),
            "configured_on": assignments.remove(&place).unwrap_or_default(),
            "workerinfo": { "admin": "The lab <lab@example.org>\n", "host": "A simulated machine\n", "version": "3.11.7", "access_uri": null },
        })
    });
    workers.collect()
}

fn requests(world: &World) -> Vec<Value> {
    let waiting = world.builders.iter().zip(1..).filter_map(|(builder, id)| Some((builder.waiting?, id)));
    let record = |(since, id): (fleetwatch_triage::Time, usize)| json!({ "buildrequestid": id, "builderid": id, "claimed": false, "complete": false, "results": -1, "submitted_at": since.0 });
    waiting.map(record).collect()
}

fn build(world: &World, id: usize, with_properties: bool) -> Value {
    let own = &world.builds[id - 1];
    let mut record = json!({
        "buildid": id, "number": own.number, "builderid": own.builder + 1, "workerid": own.worker + 1,
        "masterid": if world.builders[own.builder].is_on_stopped_master { 2 } else { 1 },
        "buildrequestid": id, "started_at": own.started.0, "complete": own.ending.is_some(), "state_string": own.summary,
        "complete_at": own.ending.map(|(at, _)| at.0), "results": own.ending.map(|(_, outcome)| outcome.code()), "properties": {},
    });
    if with_properties {
        let projects = &world.builders[own.builder].projects;
        let commit = own.commit.map(|commit| &world.commits[commit]);
        let scheduler = match own.reason {
            Reason::Commit if projects.is_empty() => "all".to_owned(),
            Reason::Commit => format!("main:{}", projects.join(",")),
            Reason::Forced(..) | Reason::Requested => "by-hand".to_owned(),
            Reason::Try => "patches".to_owned(),
            Reason::Triggered(_) => "children".to_owned(),
        };
        let properties = &mut record["properties"];
        properties["revision"] = json!([commit.map_or("", |commit| &commit.revision), "Build"]);
        properties["branch"] = json!([commit.map_or("", |commit| commit.branch), "Build"]);
        properties["scheduler"] = json!([scheduler, "Scheduler"]);
        if let Reason::Forced(branch, revision) = own.reason {
            properties["got_revision"] =
                json!([commit.map_or("f".repeat(40), |commit| commit.revision.clone()), "Git"]);
            properties["revision"] = json!([revision, "Build"]);
            properties["branch"] = json!([branch, "Build"]);
        }
        if matches!(own.reason, Reason::Forced(..) | Reason::Requested) {
            properties["reason"] = json!(["force build", "Force Build Form"]);
        }
    }
    record
}

fn buildset(world: &World, id: usize) -> Value {
    let parent = match world.builds[id - 1].reason {
        Reason::Triggered(parent) => Some(parent + 1),
        Reason::Commit | Reason::Forced(..) | Reason::Requested | Reason::Try => None,
    };
    // A child gets its parent's sourcestamp.
    let has_a_patch = matches!(world.builds[parent.unwrap_or(id) - 1].reason, Reason::Try);
    let patch = has_a_patch.then(|| json!({ "patchid": id, "body": "" }));
    json!({ "bsid": id, "parent_buildid": parent, "sourcestamps": [{ "ssid": id, "codebase": "", "patch": patch }] })
}

fn change(world: &World, id: usize) -> Value {
    let commit = &world.commits[id - 1];
    json!({
        "changeid": id, "revision": commit.revision, "branch": commit.branch, "comments": commit.message, "files": commit.files,
        "author": format!("Developer {0} <developer{0}@example.org>", id % 23), "committer": null, "category": null,
        "repository": "https://git.example.org/llvm-project.git", "when_timestamp": commit.at.0 - 600,
        "revlink": format!("https://git.example.org/llvm-project/commit/{}", commit.revision),
        "sourcestamp": { "ssid": id, "created_at": commit.at.0 },
    })
}

fn steps(world: &World, id: usize) -> Vec<Value> {
    let Some((own, (ended, outcome))) = world.builds.get(id.wrapping_sub(1)).and_then(|own| Some((own, own.ending?)))
    else {
        return Vec::new();
    };
    let last = own.trouble.as_ref().map_or(STEPS.len() - 1, |trouble| trouble.step);
    let ending = if own.trouble.is_some() && outcome.is_green() { Outcome::Warnings } else { outcome };
    let usual = (ended - own.started).0 - own.overtime.0;
    let at = |step: usize| {
        let overtime = if step > last { own.overtime.0 } else { 0 };
        own.started.0 + usual * (step * step) as i64 / ((last + 1) * (last + 1)) as i64 + overtime
    };
    let children = world.builds[id..]
        .iter()
        .take(MOST_CHILDREN)
        .filter(|child| matches!(child.reason, Reason::Triggered(parent) if parent + 1 == id));
    let links = children.filter_map(|child| {
        let name = format!("{}: {} #{}", child.ending?.1, world.builders[child.builder].name, child.number);
        Some(json!({ "name": name, "url": format!("http://master.invalid/#/builders/{}/builds/{}", child.builder + 1, child.number) }))
    });
    let links = links.collect_vec();
    let record = |step: usize| {
        json!({
            "stepid": id * STEP_IDS + step, "buildid": id, "number": step, "name": STEPS[step], "complete": true, "hidden": false,
            "results": if step == last { ending.code() } else { 0 }, "started_at": at(step), "complete_at": at(step + 1), "urls": if step == last { &links[..] } else { &[] },
        })
    };
    (0..=last).map(record).collect()
}

/// What a build's steps printed.
fn output_of(world: &World, step: usize) -> Option<&Trouble> {
    let build = world.builds.get((step / STEP_IDS).checked_sub(1)?)?;
    build.trouble.as_deref().or(world.usual_output.as_deref())
}

fn logs(world: &World, step: usize) -> Vec<Value> {
    let record = |id: usize, name: &str, format: &str, lines: u64| json!({ "logid": id, "stepid": step, "name": name, "slug": name, "type": format, "num_lines": lines, "complete": true });
    match output_of(world, step) {
        Some(output) if step % STEP_IDS == output.step => {
            let stdio = record(step, "stdio", if output.pruned { "d" } else { "s" }, output.line_count());
            let of_test = record(step + TEST_LOG_IDS, "FAIL: first", "t", output.lines.len() as u64);
            [stdio].into_iter().chain(output.has_test_log.then_some(of_test)).collect()
        }
        Some(_) if step % STEP_IDS == CONFIGURE => vec![record(step, "stdio", "s", 1)],
        _ => Vec::new(),
    }
}

fn contents(world: &World, id: usize, offset: u64, limit: u64) -> Option<Value> {
    let output = output_of(world, id % TEST_LOG_IDS)?;
    let content = if id >= TEST_LOG_IDS {
        output.lines.iter().skip(offset as usize).take(limit as usize).map(|line| format!("{line}\n")).collect()
    } else if id % STEP_IDS == output.step {
        (offset..output.line_count().min(offset + limit)).map(|index| output.line(index) + "\n").collect()
    } else {
        "hcmake -G Ninja -DCMAKE_BUILD_TYPE=Release -DLLVM_ENABLE_ASSERTIONS=ON ../llvm-project/llvm\n".to_owned()
    };
    Some(json!({ "logid": id, "firstline": offset, "content": content }))
}
