//! A simulated master's force scheduler, and the records of the requests that it has taken.

use fleetwatch_triage::Outcome;
use serde_json::{Value, json};

use super::{World, world::ForcedRequest};

/// A forced request's id, and its buildset's, is its place plus this.
pub const FIRST_ID: usize = 1 << 28;

pub fn scheduler(world: &World) -> Value {
    let field = |name| json!({ "name": name, "fullName": name, "type": "text", "default": "" });
    let group = |fields: [Value; 2]| json!({ "name": "", "fullName": null, "type": "nested", "fields": fields });
    let clean = json!({ "name": "clean", "fullName": "clean", "type": "bool", "default": false });
    let builders: Vec<_> = world.builders.iter().map(|builder| &builder.name).collect();
    let fields = [group([field("reason"), clean]), group([field("branch"), field("revision")])];
    json!({ "name": "force", "enabled": true, "builder_names": builders, "all_fields": fields })
}

/// Takes a JSON-RPC call and gives its reply, or `None` if it names no builder or no commit.
pub fn force(world: &mut World, call: &Value) -> Option<Value> {
    let values = &call["params"];
    let builder = values["builderid"].as_u64()? as usize - 1;
    let commit = world.commits.iter().position(|commit| values["revision"] == commit.revision)?;
    let reason = values["reason"].as_str()?.to_owned();
    let id = FIRST_ID + world.forced.len();
    world.forced.push(ForcedRequest { builder, commit, reason, at: world.now, build: None, is_collapsed: false });
    Some(json!({ "jsonrpc": "2.0", "id": call["id"], "result": [id, { (builder + 1).to_string(): id }] }))
}

pub fn ids(world: &World) -> std::ops::Range<usize> {
    FIRST_ID..FIRST_ID + world.forced.len()
}

pub fn request(world: &World, id: usize) -> Value {
    let own = &world.forced[id - FIRST_ID];
    let ending = own.build.and_then(|build| world.builds[build].ending).map(|(_, outcome)| outcome);
    let outcome = if own.is_collapsed { Some(Outcome::Skipped) } else { ending };
    json!({
        "buildrequestid": id, "buildsetid": id, "builderid": own.builder + 1, "submitted_at": own.at.0,
        "claimed": own.build.is_some(), "complete": outcome.is_some(), "results": outcome.map_or(json!(-1), |outcome| json!(outcome.code())),
    })
}

pub fn buildset(world: &World, id: usize) -> Value {
    let revision = &world.commits[world.forced[id - FIRST_ID].commit].revision;
    json!({ "bsid": id, "sourcestamps": [{ "ssid": id, "codebase": "", "revision": revision }] })
}
