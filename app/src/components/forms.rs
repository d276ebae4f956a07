//! What every form that changes something shares.

use leptos::prelude::*;

use crate::{
    Links,
    model::{Access, Session},
};

/// The forms, or what keeps the viewer from them.
pub fn when_signed_in<V: IntoAny>(access: Access, sign_in: String, forms: impl FnOnce(&Session) -> V) -> AnyView {
    match access {
        Access::SignedIn(session) => forms(&session).into_any(),
        Access::SignedOut => {
            view! { <p class="empty"><a href=sign_in>"Sign in with the write token"</a>" to make changes."</p> }.into_any()
        }
        Access::Off => {
            view! { <p class="empty">"Changes are off. To turn them on, set "<code>"write_token"</code>" in the config."</p> }.into_any()
        }
    }
}

pub fn form(session: &Session, action: String, button: &str, fields: impl IntoAny) -> AnyView {
    view! {
        <form class="action" method="post" action=action>
            {hidden("key", &session.key)}{fields.into_any()}<button>{button.to_owned()}</button>
        </form>
    }
    .into_any()
}

pub fn hidden(name: &'static str, value: &str) -> AnyView {
    view! { <input type="hidden" name=name value=value.to_owned() /> }.into_any()
}

/// The script remembers what is typed here. Nobody is asked whom a proxy has named.
pub fn your_name(session: &Session) -> impl IntoView + use<> {
    session
        .name
        .is_none()
        .then(|| view! { <label class="short">"Your name"<input name="name" maxlength="60" required /></label> })
}

/// For a form that is only a button. The script fills it in.
pub fn remembered_name() -> AnyView {
    hidden("name", "")
}

pub fn issue_field(url: Option<String>) -> impl IntoView {
    view! { <label>"Its issue's URL; empty for none"<input type="url" name="url" value=url /></label> }
}

pub fn sign_out(session: &Session, links: Links) -> AnyView {
    let name = session.name.as_ref().map(|name| view! { <span class="quiet">{format!("You are {name}.")}</span> });
    form(session, links.to("/sign-out"), "Sign out", name)
}
