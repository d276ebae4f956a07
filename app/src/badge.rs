//! The SVG status badge, for READMEs and wikis. It carries its own colours.

use leptos::prelude::*;

use crate::{model::Standing, pages::render, text::shorten};

pub fn badge(name: &str, status: &str, standing: Standing) -> String {
    let name = shorten(&name.replace(char::is_control, " "), 60);
    let width = |text: &str| text.chars().count() * 13 / 2 + 14;
    let left = width(&name);
    let right = width(status);
    let label = format!("{name}: {status}");
    let status = status.to_owned();
    render("", || {
        view! {
            <svg xmlns="http://www.w3.org/2000/svg" width=left + right height="20" role="img" aria-label=label>
                <rect width=left + right height="20" rx="3" fill="#3d444d" />
                <rect x=left width=right height="20" rx="3" fill=standing.badge_colour() />
                <g fill="#fff" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11" text-anchor="middle">
                    <text x=left / 2 y="14" textLength=left - 14>{name}</text>
                    <text x=left + right / 2 y="14" textLength=right - 14>{status}</text>
                </g>
            </svg>
        }
    })
}
