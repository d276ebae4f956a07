//! What people can do about an incident.

use leptos::prelude::*;

use crate::{
    Cause, Links,
    components::*,
    model::{Access, IncidentView, Session},
};

const SILENCES: [(&str, &str); 5] =
    [("4h", "4 hours"), ("1d", "1 day"), ("7d", "7 days"), ("30d", "30 days"), ("0s", "End the silence")];

pub fn incident_forms(incident: &IncidentView, access: Access, links: Links) -> AnyView {
    let sign_in = links.to(format_args!("/sign-in?incident={}", incident.id));
    when_signed_in(access, sign_in, |session| {
        let forms = Forms { incident, session };
        let can_be_corrected = incident.failures > 0;
        view! {
            {forms.claim()}
            {forms.note()}
            {forms.form("issue", "Save", (remembered_name(), issue_field(incident.issue.clone())))}
            {forms.silence()}
            {can_be_corrected.then(|| forms.correct())}
            {incident.verdict.corrected.then(|| forms.form("take-back", "Take the correction back", remembered_name()))}
            {sign_out(session, links)}
        }
    })
}

struct Forms<'a> {
    incident: &'a IncidentView,
    session: &'a Session,
}

impl Forms<'_> {
    fn form(&self, action: &str, button: &str, fields: impl IntoAny) -> AnyView {
        form(self.session, format!("{}/{action}", self.incident.link), button, fields)
    }

    fn claim(&self) -> Vec<AnyView> {
        let fields = view! {
            {your_name(self.session)}
            <label>"What you will do"<input name="note" maxlength="300" placeholder="Clearing the disk" /></label>
        };
        let Some(claim) = &self.incident.claim else { return vec![self.form("claim", "Claim", fields)] };
        let from = || hidden("from", &claim.name);
        vec![
            self.form("claim", &format!("Take over from {}", claim.name), (from(), fields)),
            self.form("release", &format!("Release the claim of {}", claim.name), (from(), remembered_name())),
        ]
    }

    fn note(&self) -> AnyView {
        let fields = view! {
            {your_name(self.session)}
            <label>"A note for the timeline"<input name="note" maxlength="300" required /></label>
        };
        self.form("note", "Add", fields)
    }

    fn silence(&self) -> AnyView {
        let builders = each(&self.incident.builders, |name| {
            view! { <option value=name.clone()>{format!("Builder {name}")}</option> }
        });
        let lengths = each(SILENCES, |(value, text)| view! { <option value=value>{text}</option> });
        let fields = view! {
            {your_name(self.session)}
            <label>"Silence"<select name="builder"><option value="">"This incident"</option>{builders}</select></label>
            <label class="short">"For"<select name="length">{lengths}</select></label>
            <label>"Why"<input name="reason" maxlength="300" /></label>
        };
        self.form("silence", "Silence", fields)
    }

    fn correct(&self) -> AnyView {
        let current = self.incident.verdict.cause;
        let causes = each(Cause::ALL, |cause| {
            view! { <option value=cause.as_str() selected=*cause == current>{cause.label()}</option> }
        });
        let fields = view! {
            {your_name(self.session)}
            <label class="short">"The real cause"<select name="cause">{causes}</select></label>
            <label>"The culprit, if known"<input name="culprit" maxlength="64" placeholder="Hash or PR number" /></label>
            <label>"Why"<input name="note" maxlength="300" /></label>
        };
        self.form("correct", "Correct", fields)
    }
}
