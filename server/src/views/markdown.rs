//! Outside text in Markdown that people post elsewhere.

/// It must not mention anyone, or link anywhere.
pub fn markdown_text(text: &str) -> String {
    let escaped = |letter: char| r"\`*_[]<>#!~|&".contains(letter).then_some('\\').into_iter().chain([letter]);
    text.chars().flat_map(escaped).collect::<String>().replace('@', "@\u{200b}")
}

/// The fence is longer than any run of backticks in the text, which therefore cannot end it.
pub fn fenced(text: &str) -> String {
    let longest_run = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}\n{text}\n{fence}")
}
