//! Makes outside text fit to store.

use std::sync::LazyLock;

use regex::Regex;

static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)(?: ?<)?[\w.%+\[\]-]+(?:@|%40)(?:[\w-]+\.)+[A-Za-z]{2,}\b>?").expect("a fixed pattern")
});

/// The text without e-mail addresses, and without NUL, which PostgreSQL refuses.
pub fn scrub(text: &str) -> String {
    let text = text.replace('\0', "");
    match text.contains(['@', '%']) {
        true => ADDRESS.replace_all(&text, "").into_owned(),
        false => text,
    }
}

#[cfg(test)]
mod tests {
    use super::scrub;

    #[test]
    fn addresses_go_and_symbols_stay() {
        assert_eq!(scrub("Dev 1 <dev.1+llvm@mail.example.org>"), "Dev 1");
        assert_eq!(scrub("mail 1+bot[bot]@example.org now\0"), "mail  now");
        for symbol in ["memcpy@GLIBC_2.14", "?lex@llvm@@YAXXZ", "@@@BUILD_STEP a.b@@@"] {
            assert_eq!(scrub(symbol), symbol);
        }
    }
}
