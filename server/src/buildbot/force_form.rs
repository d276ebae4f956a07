//! Fills in a force scheduler's form. Each master has its own fields, so they are read from its API.

use fleetwatch_triage::experiments::Question;
use serde::Deserialize;
use serde_json::{Map, Value, json};

/// Buildbot can insist on an address, which it may then send mail to.
const USER_NAME: &str = "fleetwatch <fleetwatch@fleetwatch.invalid>";

#[derive(Debug, Deserialize)]
pub struct ForceScheduler {
    pub name: String,
    builder_names: Vec<String>,
    enabled: Option<bool>,
    all_fields: Vec<Field>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Field {
    name: Option<String>,
    /// What its value is sent as.
    #[serde(rename = "fullName")]
    full_name: Option<String>,
    #[serde(rename = "type")]
    kind: FieldKind,
    required: bool,
    default: Value,
    choices: Vec<Value>,
    strict: bool,
    fields: Vec<Field>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum FieldKind {
    Nested,
    Fixed,
    Bool,
    List,
    Username,
    #[default]
    #[serde(other)]
    Text,
}

/// The build that is wanted.
#[derive(Clone, Copy)]
pub struct Order<'a> {
    pub question: Question,
    /// Buildbot's id for it.
    pub builder: u32,
    pub revision: &'a str,
    pub branch: &'a str,
    pub codebase: &'a str,
    pub repository: &'a str,
    pub worker: Option<&'a str>,
    pub reason: &'a str,
}

pub struct FilledForm {
    pub scheduler: String,
    pub values: Map<String, Value>,
}

/// Why no form can ask for a build.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Unsuitable {
    #[error("the builder has no force scheduler")]
    NoScheduler,
    #[error("its force form takes no revision")]
    NoRevision,
    #[error("its force form does not allow the branch {0}")]
    OtherBranch(String),
    #[error("its force form has no box for a clean build")]
    NoCleanFlag,
    #[error("its force form requires `{0}`, which has no default")]
    NeedsField(String),
}

/// The first of a builder's forms that can ask for this build.
pub fn fill<'s>(
    schedulers: impl IntoIterator<Item = &'s ForceScheduler>,
    order: Order,
) -> Result<FilledForm, Unsuitable> {
    let mut first_refusal = None;
    for scheduler in schedulers.into_iter().filter(|scheduler| scheduler.enabled != Some(false)) {
        match scheduler.values(order) {
            Ok(values) => return Ok(FilledForm { scheduler: scheduler.name.clone(), values }),
            Err(why) => first_refusal = first_refusal.or(Some(why)),
        }
    }
    Err(first_refusal.unwrap_or(Unsuitable::NoScheduler))
}

impl ForceScheduler {
    pub fn serves(&self, builder: &str) -> bool {
        self.builder_names.iter().any(|name| name == builder)
    }

    fn values(&self, order: Order) -> Result<Map<String, Value>, Unsuitable> {
        let all = flattened(&self.all_fields);
        let codebases: Vec<_> = all.iter().filter(|field| field.child("revision").is_some()).collect();
        let codebase = match codebases[..] {
            [only] => only,
            _ => codebases.iter().find(|field| field.name() == order.codebase).ok_or(Unsuitable::NoRevision)?,
        };
        let revision = codebase.child("revision").filter(|field| field.accepts(order.revision));
        let mut chosen = vec![(revision.ok_or(Unsuitable::NoRevision)?, json!(order.revision))];
        match codebase.child("branch") {
            Some(field) if field.accepts(order.branch) => chosen.push((field, json!(order.branch))),
            Some(field) if field.default != "" => return Err(Unsuitable::OtherBranch(order.branch.to_owned())),
            _ => {}
        }
        let repository = codebase.child("repository").filter(|field| field.required && !field.has_a_default());
        chosen.extend(repository.map(|field| (field, json!(order.repository))));
        let named = |name| all.iter().copied().find(|field| field.name() == name);
        chosen.extend(named("reason").map(|field| (field, field.reason_for(order))));
        let worker = named("workername").zip(order.worker).filter(|(field, worker)| field.accepts(worker));
        chosen.extend(worker.map(|(field, worker)| (field, json!(worker))));
        if order.question == Question::CleanBuild {
            let is_a_clean_flag = |field: &&&Field| field.kind == FieldKind::Bool && field.name().contains("clean");
            let flags: Vec<_> = all.iter().filter(is_a_clean_flag).collect();
            if flags.is_empty() {
                return Err(Unsuitable::NoCleanFlag);
            }
            chosen.extend(flags.into_iter().map(|field| (*field, json!(true))));
        }

        let mut values: Map<_, _> = chosen.into_iter().map(|(field, value)| (field.key(), value)).collect();
        // Buildbot does not fall back on the default of a required field.
        for field in all.iter().filter(|field| field.required && field.kind != FieldKind::Nested) {
            if !values.contains_key(&field.key()) {
                values.insert(field.key(), field.usual_value()?);
            }
        }
        values.insert("builderid".to_owned(), json!(order.builder));
        Ok(values)
    }
}

impl Field {
    fn name(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }

    fn key(&self) -> String {
        self.full_name.clone().unwrap_or_default()
    }

    fn child(&self, name: &str) -> Option<&Self> {
        self.fields.iter().find(|field| field.name() == name)
    }

    fn has_a_default(&self) -> bool {
        !self.default.is_null() && self.default != ""
    }

    fn accepts(&self, text: &str) -> bool {
        match self.kind {
            FieldKind::Fixed => self.default == text,
            FieldKind::List => !self.strict || self.choices.iter().any(|choice| choice == text),
            _ => true,
        }
    }

    fn usual_value(&self) -> Result<Value, Unsuitable> {
        if self.has_a_default() {
            Ok(self.default.clone())
        } else if self.kind == FieldKind::Username {
            Ok(json!(USER_NAME))
        } else {
            Err(Unsuitable::NeedsField(self.key()))
        }
    }

    /// Our own words where the form takes free text, and otherwise the nearest of its choices.
    fn reason_for(&self, order: Order) -> Value {
        if self.accepts(order.reason) {
            return json!(order.reason);
        }
        let words: &[&str] = match order.question {
            Question::Bisect => &["bisect", "narrow", "blame", "revision"],
            Question::CleanBuild => &["clean"],
            Question::LastGoodAgain | Question::SameCommitAgain => &["revision", "rebuild"],
        };
        let mentioning = |word: &&str| {
            self.choices.iter().find(|choice| choice.as_str().is_some_and(|text| text.to_lowercase().contains(word)))
        };
        let usual = if self.has_a_default() { Some(&self.default) } else { self.choices.first() };
        words.iter().find_map(mentioning).or(usual).cloned().unwrap_or_default()
    }
}

fn flattened(fields: &[Field]) -> Vec<&Field> {
    fields.iter().flat_map(|field| [field].into_iter().chain(flattened(&field.fields))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const ORDER: Order = Order {
        question: Question::Bisect,
        builder: 7,
        revision: "abc",
        branch: "main",
        codebase: "",
        repository: "https://git.example.org/a.git",
        worker: Some("gpu-1"),
        reason: "See /incidents/3",
    };

    fn field(name: &str, kind: &str, more: Value) -> Value {
        let mut field = json!({ "name": name, "fullName": name, "type": kind, "default": "" });
        field.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        field
    }

    fn form(name: &str, branch: Value, others: &[Value]) -> ForceScheduler {
        let codebase = field("", "nested", json!({ "fields": [branch, field("revision", "text", json!({}))] }));
        let fields = json!([codebase, field("", "nested", json!({ "fields": others }))]);
        serde_json::from_value(json!({ "name": name, "builder_names": ["a"], "all_fields": fields })).unwrap()
    }

    fn any_branch(others: &[Value]) -> [ForceScheduler; 1] {
        [form("force", field("branch", "text", json!({})), others)]
    }

    #[test]
    fn a_plain_form_gets_the_revision_the_branch_the_worker_and_our_reason() {
        let forms = any_branch(&[field("reason", "text", json!({})), field("workername", "list", json!({}))]);
        let wanted = json!({
            "builderid": 7, "revision": "abc", "branch": "main", "reason": "See /incidents/3", "workername": "gpu-1",
        });
        assert_eq!(Value::Object(fill(&forms, ORDER).unwrap().values), wanted);
    }

    #[test]
    fn a_required_choice_of_reason_and_the_clean_flags_follow_the_question() {
        let choices = ["Build a particular revision", "Force clean build", "Narrow down blamelist"];
        let reason = field("reason", "list", json!({ "required": true, "strict": true, "choices": choices }));
        let forms = any_branch(&[reason, field("clean_obj", "bool", json!({ "default": false }))]);
        let values = |question| fill(&forms, Order { question, ..ORDER }).unwrap().values;
        assert_eq!(values(Question::Bisect)["reason"], choices[2]);
        assert_eq!(values(Question::LastGoodAgain)["reason"], choices[0]);
        assert_eq!(values(Question::CleanBuild)["reason"], choices[1]);
        assert_eq!(values(Question::CleanBuild)["clean_obj"], true);
        assert_eq!(values(Question::Bisect).get("clean_obj"), None);
    }

    #[test]
    fn a_form_for_another_branch_is_passed_over() {
        let fixed_to = |branch| form(branch, field("branch", "fixed", json!({ "default": branch })), &[]);
        assert_eq!(fill(&[fixed_to("release"), fixed_to("main")], ORDER).unwrap().scheduler, "main");
        assert_eq!(fill(&[fixed_to("release")], ORDER).err(), Some(Unsuitable::OtherBranch("main".to_owned())));
    }

    #[test]
    fn what_a_form_cannot_ask_for_is_refused_with_the_reason() {
        assert_eq!(fill([], ORDER).err(), Some(Unsuitable::NoScheduler));
        let clean = Order { question: Question::CleanBuild, ..ORDER };
        assert_eq!(fill(&any_branch(&[]), clean).err(), Some(Unsuitable::NoCleanFlag));
        let ticket = |default| any_branch(&[field("ticket", "text", json!({ "required": true, "default": default }))]);
        assert_eq!(fill(&ticket(""), ORDER).err(), Some(Unsuitable::NeedsField("ticket".to_owned())));
        assert_eq!(fill(&ticket("none"), ORDER).unwrap().values["ticket"], "none");
    }
}
