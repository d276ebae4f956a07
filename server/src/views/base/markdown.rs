//! Outside text in Markdown that people post elsewhere.

/// It must not mention anyone, or link anywhere.
pub fn markdown_text(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for letter in text.chars() {
        if r"\`*_[]<>#!~|&".contains(letter) {
            escaped.push('\\');
        }
        escaped.push(letter);
    }
    escaped.replace('@', "@\u{200b}")
}

/// The fence is longer than any run of backticks in the text, which therefore cannot end it.
pub fn fenced(text: &str) -> String {
    let longest_run = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}\n{text}\n{fence}")
}
