//! One incident, and what people can do about it.

use leptos::prelude::*;

use super::document;
use crate::{
    Cause, Links,
    components::*,
    model::{Access, AffectedRow, Frame, IncidentPage, IncidentView, Revert, Standing},
    text::count,
};

pub fn incident(frame: Frame, page: IncidentPage) -> String {
    let IncidentPage { incident, working, blame, builders, workers, teams, silenced_until, access, refusal, revert } =
        page;
    document(|| {
        let actions = actions(&incident, access, frame.links());
        let ending = incident.ending();
        let closure = incident.closed_as.map(|closure| view! { <p class="panel claim">{closure.meaning()}</p> });
        let over = if closure.is_some() { Standing::Idle } else { Standing::Passing };
        let IncidentView { id, title, verdict, opened_at, resolved_at, claim, issue, duration, failures, .. } =
            incident;
        let broken = Standing::Broken(verdict.cause);
        let (standing, label) = if resolved_at.is_some() { (over, ending) } else { (broken, "Open") };
        let log = builders
            .first()
            .and_then(|row| row.first.clone())
            .map(|build| view! { <a href=format!("{}#log", build.href)>"The error in its log"</a> });
        let claim = claim.map(|claim| {
            let note = (!claim.note.is_empty()).then(|| format!(": {}", claim.note));
            view! { <p class="panel claim"><b>{format!("Claimed by {}", claim.name)}</b>" on "<When at=claim.at />{note}</p> }
        });
        let spread = format!("{}, {}", count(builders.len(), "builder"), count(failures, "failed build"));
        let rows = each(builders, |row| affected(row, broken));
        view! {
            <Page frame title=format!("Incident {id}")>
                <div class="heading"><h1>{title}</h1><Pill standing label /></div>
                <ul class="facts">
                    <li>{format!("Incident {id}")}</li>
                    <li>"Opened "<When at=opened_at /></li>
                    {resolved_at.map(|at| view! { <li>{ending}" "<When at /></li> })}
                    <li>{format!("For {duration}")}</li>
                    {silenced_until.map(|at| view! { <li><b>"Silenced until "<When at /></b></li> })}
                    {contacts(teams)}
                </ul>
                {closure}
                {issue.map(|url| view! { <p class="panel claim"><b>"Known: "</b><Out url=Some(url.clone()) text=url /></p> })}
                {claim}
                <Verdict verdict><p class="more">{log}</p>{unfold(working)}</Verdict>
                <Suspects blame />
                {revert.map(how_to_revert)}
                <Panel title="What it broke" note=spread>
                    <Table head=&["Now", "Builder", "First", "Last", "Failures#", "Recovered"] rows />
                    <p class="more"><span class="quiet">"Workers"</span>{each(workers, |link| view! { <To link /> })}</p>
                </Panel>
                <Panel title="Claim, silence or correct it" id="actions">{refusal.map(|why| view! { <p class="refusal" role="alert">{why}</p> })}{actions}</Panel>
            </Page>
        }
    })
}

fn how_to_revert(Revert { command, later }: Revert) -> impl IntoView {
    let warning = (!later.is_empty()).then(|| {
        view! {
            <p class="hint"><b>"It may not revert cleanly. "</b>"These later commits change the same files:"</p>
            <ul class="commits">{each(later, |commit| view! { <li><CommitLine commit /></li> })}</ul>
        }
    });
    view! { <Panel title="To revert the suspect" id="revert"><Copyable text=command />{warning}</Panel> }
}

fn affected(row: AffectedRow, broken: Standing) -> impl IntoView {
    let (standing, label) = match (row.recovered, row.closure) {
        (None, _) => (broken, "Broken"),
        (Some(_), None) => (Standing::Passing, "Recovered"),
        (Some(_), Some(closure)) => (Standing::Idle, closure.label()),
    };
    let silence = row.silenced_until.map(|at| view! { <small>"Silenced until "<When at /></small> });
    view! {
        <tr>
            <td><Pill standing label /></td>
            <td class="grow"><a class="line" href=row.builder.href>{row.builder.text}</a>{silence}</td>
            <td>{to(row.first)}</td>
            <td>{to(row.last)}</td>
            <td class="n">{row.failures}</td>
            <td>{when(row.recovered.filter(|_| row.closure.is_none()))}</td>
        </tr>
    }
}

fn actions(incident: &IncidentView, access: Access, links: Links) -> AnyView {
    let key = match access {
        Access::SignedIn(key) => key,
        Access::SignedOut => {
            let href = links.to(format_args!("/sign-in?incident={}", incident.id));
            return view! { <p class="empty"><a href=href>"Sign in with the write token"</a>" to make changes."</p> }.into_any();
        }
        Access::Off => return view! { <p class="empty">"Changes are off. To turn them on, set "<code>"write_token"</code>" in the config."</p> }.into_any(),
    };
    let form = |action: &str, button: &str, fields: AnyView| {
        view! {
            <form class="action" method="post" action=format!("{}/{action}", incident.link)>
                <input type="hidden" name="key" value=key.clone() />{fields}<button>{button.to_owned()}</button>
            </form>
        }
    };
    let from =
        || incident.claim.as_ref().map(|claim| view! { <input type="hidden" name="from" value=claim.name.clone() /> });
    let (take, release) = match &incident.claim {
        Some(claim) => (format!("Take over from {}", claim.name), format!("Release the claim of {}", claim.name)),
        None => ("Claim".to_owned(), String::new()),
    };
    let claim = view! {
        {from()}
        <label>"Your name"<input name="name" maxlength="60" required /></label>
        <label>"Note"<input name="note" maxlength="300" placeholder="Clearing the disk" /></label>
    };
    let builders = each(
        incident.builders.clone(),
        |name| view! { <option value=name.clone()>{format!("Builder {name}")}</option> },
    );
    let lengths = [("4h", "4 hours"), ("1d", "1 day"), ("7d", "7 days"), ("30d", "30 days"), ("0s", "End the silence")];
    let silence = view! {
        <label>"Silence"<select name="builder"><option value="">"This incident"</option>{builders}</select></label>
        <label>"For"<select name="length">{each(lengths, |(value, text)| view! { <option value=value>{text}</option> })}</select></label>
        <label>"Why"<input name="reason" maxlength="300" /></label>
    };
    let causes = each(
        Cause::ALL,
        |cause| view! { <option value=cause.as_str() selected=*cause == incident.verdict.cause>{cause.label()}</option> },
    );
    let correct = view! {
        <label>"The real cause"<select name="cause">{causes}</select></label>
        <label>"The culprit, if known"<input name="culprit" maxlength="64" placeholder="Hash or PR number" /></label>
        <label>"Why"<input name="note" maxlength="300" /></label>
    };
    view! {
        {form("claim", &take, claim.into_any())}
        {incident.claim.is_some().then(|| form("release", &release, from().into_any()))}
        {form("silence", "Silence", silence.into_any())}
        {(incident.failures > 0).then(|| form("correct", "Correct", correct.into_any()))}
        {incident.verdict.corrected.then(|| form("take-back", "Take the correction back", ().into_any()))}
        <form class="action" method="post" action=links.to("/sign-out")>
            <input type="hidden" name="key" value=key.clone() /><button>"Sign out"</button>
        </form>
    }
    .into_any()
}
