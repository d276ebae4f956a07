//! Commits down, builders across.

use leptos::prelude::*;

use super::document;
use crate::{
    Cause,
    components::*,
    model::{Cell, Frame, Green, GridPage, GridRow, Standing},
    text::{count, short_revision},
};

pub fn grid(frame: Frame, page: GridPage, green: Green) -> String {
    let GridPage { branch, is_folded, columns, rows, older } = page;
    let note = match is_folded {
        true => "Each family's worst build of each commit. A family's name leads to its builders.",
        false => "Each builder's build of each commit",
    };
    document(|| {
        let headings = each(columns, |column| {
            let title = count(column.builders, "builder");
            view! { <th scope="col"><a href=column.link.href title=title>{column.link.text}</a></th> }
        });
        let causes =
            each(Cause::ALL, |cause| view! { <li><Mark standing=Standing::Broken(*cause) />{cause.label()}</li> });
        let table = match rows.is_empty() {
            true => view! { <p class="empty">"No build in view is tied to a commit yet."</p> }.into_any(),
            false => view! {
                <div class="scroll"><table class="grid">
                    <thead><tr><th scope="col">"Commit"</th>{headings}</tr></thead><tbody>{each(rows, row)}</tbody>
                </table></div>
            }
            .into_any(),
        };
        view! {
            <Page frame title="Commits" live=true>
                <h1>"Commits"</h1>
                {newest_green(green)}
                <Panel title=format!("The branch {branch}") note>
                    <ul class="legend">
                        <li><Mark standing=Standing::Passing />"Passed"</li>{causes}
                        <li><i class="swatch good"></i>"Known to be good"</li><li><i class="swatch band"></i>"From a culprit to its fix"</li>
                    </ul>
                    {table}
                    {older.map(|href| view! { <p class="more"><a href=href rel="next">"Older commits"</a></p> })}
                </Panel>
            </Page>
        }
    })
}

fn row(GridRow { commit, is_newest_green, cells }: GridRow) -> impl IntoView {
    let revision = short_revision(&commit.revision).to_owned();
    let green = is_newest_green.then(|| view! { <Pill standing=Standing::Passing label="Newest green" />" " });
    view! {
        <tr>
            <td class="grow"><span class="line">{green}<a class="mono" href=commit.link>{revision}</a>" "{commit.title}</span></td>
            {cells.into_iter().map(cell).collect_view()}
        </tr>
    }
}

fn cell(Cell { build, is_good, is_in_a_band }: Cell) -> impl IntoView {
    let class = if is_in_a_band { Some("band") } else { is_good.then_some("good") };
    let mark = build.map(|(standing, link)| {
        view! { <a class=format!("mark {}", standing.class()) href=link.href title=link.text></a> }
    });
    view! { <td class=class>{mark}</td> }
}
