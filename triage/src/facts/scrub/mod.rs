//! Makes outside text fit to store: no credentials, no e-mail addresses and no NUL.

use std::{borrow::Cow, sync::LazyLock};

use regex::{Captures, Regex};

const MASK: &str = "***";

/// How the name of something secret ends.
const SECRET_NAME: &str = "(?:token|secret|password|passwd|passphrase|_pass|[_-]pwd|_pat|credentials?|_auth\
                           |(?:api|access|secret|private|signing|license|licence|account|deploy)[_-]?key)";
/// A quoted value, or one that runs to the next separator. `$NAME` is only a reference.
const VALUE: &str = r#"("[^"$][^"]*"|'[^'$][^']*'|["']?[^\s"'&$=][^\s"'&]*)"#;

/// Each has one group, which is the secret, and comes with words of which a text must have one to match.
static CREDENTIALS: [(&[&str], LazyLock<Regex>); 7] = [
    // A password may hold `/` and `@`, but `host:8080/a@b` is a port and a path.
    (&["://"], LazyLock::new(|| pattern(r#"://[^\s/:@'"\[]*:((?:\d*[^\s\d/'"][^\s'"]*|\d+))@[\w\[]"#))),
    (&["://"], LazyLock::new(|| pattern(r#"https?://([^\s/:@'"]+)@"#))),
    (
        &["token", "secret", "pass", "pwd", "_pat", "credential", "_auth", "key"],
        LazyLock::new(|| {
            let assigned = format!(r"{SECRET_NAME}=");
            let flag = format!(r"(?:^|\s)-[\w-]*{SECRET_NAME}['\x22,]* +");
            let field = format!(r#"(?:{SECRET_NAME}["']|[a-z][_-][\w-]*{SECRET_NAME}|api[_-]?key|password) ?: +"#);
            let compact = format!(r#"{SECRET_NAME}":"#);
            pattern(&format!("(?:{assigned}|{flag}|{field}|{compact}){VALUE}"))
        }),
    ),
    (
        &["authorization", "bearer", "cookie"],
        LazyLock::new(|| {
            pattern(r#"(?:authorization["']? ?[:=] *["']?(?:[a-z]+ +)?|\bbearer +|\bcookie: +)([\w*][\w*.~+/=-]{2,})"#)
        }),
    ),
    (&["sig", "key="], LazyLock::new(|| pattern(r#"[?&](?:sig|[\w-]*signature|key)=([^\s"'&]+)"#))),
    (&["curl"], LazyLock::new(|| pattern(r#"\bcurl\b.* (?:-u|--user)[ =]?["']?[^\s:]+:([^\s"']+)"#))),
    (
        &["ghp_", "gho_", "ghs_", "ghu_", "github_pat_", "glpat-", "xox", "hooks"],
        LazyLock::new(|| {
            pattern(
                r"\b(?:gh[posu]_|github_pat_|glpat-|xox[abprs]-|hooks\.slack\.com/services/|/api/webhooks/)([\w/-]{16,})",
            )
        }),
    ),
];

static ADDRESS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(://| ?<)?([\w.%+\[\]-]+)(?:@|%40)(?:[\w-]+\.)+[a-z]{2,}\b(>|:[\w~/.])?"));
static LOGIN: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(?:ssh|sftp|scp|rsync) "));

fn pattern(text: &str) -> Regex {
    // The classes that are negated must still match whole characters.
    let ascii = text.replace(r"\w", "0-9A-Za-z_").replace(r"\b", r"(?-u:\b)");
    Regex::new(&format!("(?i){ascii}")).expect("a fixed pattern")
}

/// NUL goes too, because PostgreSQL refuses it.
pub fn scrub(text: &str) -> String {
    let text = text.replace('\0', "");
    let text = mask(&text);
    if !text.contains('@') && !text.contains("%40") {
        return text.into_owned();
    }
    let kept = |found: &Captures| {
        let is_in_url = found.get(1).is_some_and(|before| before.as_str() == "://");
        let has_path = found.get(3).is_some_and(|after| after.as_str().starts_with(':'));
        let is_login =
            is_in_url || has_path || &found[2] == "git" || LOGIN.is_match(&text[..found.get_match().start()]);
        if is_login { found[0].to_owned() } else { String::new() }
    };
    ADDRESS.replace_all(&text, kept).into_owned()
}

/// The text with `***` in place of each credential.
pub fn mask(text: &str) -> Cow<'_, str> {
    let lower = text.to_ascii_lowercase();
    let mut text = Cow::Borrowed(text);
    for (_, pattern) in CREDENTIALS.iter().filter(|(words, _)| words.iter().any(|word| lower.contains(word))) {
        if let Cow::Owned(masked) = pattern.replace_all(&text, without_the_secret) {
            text = Cow::Owned(masked);
        }
    }
    text
}

fn without_the_secret(found: &Captures) -> String {
    let whole = found.get_match();
    let secret = found.get(1).expect("each pattern has one group");
    let before = &whole.as_str()[..secret.start() - whole.start()];
    let after = &whole.as_str()[secret.end() - whole.start()..];
    // `--token --verbose` gives no token.
    if before.ends_with(' ') && secret.as_str().starts_with("--") {
        return whole.as_str().to_owned();
    }
    let quote = secret.as_str().get(..1).filter(|first| ["\"", "'"].contains(first)).unwrap_or_default();
    let closing = if secret.len() > 1 && secret.as_str().ends_with(quote) { quote } else { "" };
    format!("{before}{quote}{MASK}{closing}{after}")
}

#[cfg(test)]
mod tests {
    use super::scrub;

    #[test]
    fn addresses_go() {
        assert_eq!(scrub("Dev 1 <dev.1+llvm@mail.example.org>"), "Dev 1");
        assert_eq!(scrub("mail 1+bot[bot]@example.org now\0"), "mail  now");
    }

    #[test]
    fn credentials_are_masked_and_the_rest_of_the_line_stays() {
        for line in [
            "fatal: unable to access 'https://ci:%@10.0.0.5/llvm/': Failed to connect",
            "fetching https://ci:%@git.example.org/llvm",
            "redis://:%@[::1]:6379",
            "GET /archive?ref=main&private_token=%&depth=1",
            "upload --api-token=% --verbose",
            "upload --password % --verbose",
            "+ export DEPLOY_TOKEN=%",
            "AWS_SECRET_ACCESS_KEY=\"%\" make",
            "-DSIGNING_PASSWORD='%' -GNinja",
            "curl -H 'Authorization: Bearer %' https://example.org",
            "> authorization: Basic %",
            "curl -H \"PRIVATE-TOKEN: %\" https://example.org",
            r#"{"access_token":"%", "password": "%"}"#,
            "curl -s -u ci:% https://example.org",
            "https://store.example.org/a?sv=1&sig=%",
        ] {
            for secret in ["hunter2", "9hun/ter+2=="] {
                let masked = line.replace('%', "***");
                assert_eq!(scrub(&line.replace('%', secret)), masked);
                assert_eq!(scrub(&masked), masked);
            }
        }
        assert_eq!(scrub("https://ci:p@ss@example.org/"), "https://ci:***@example.org/");
        assert_eq!(scrub("https://0123456789abcdef@example.org/"), "https://***@example.org/");
        assert_eq!(scrub("using ghp_0123456789abcdefghij"), "using ghp_***");
    }

    #[test]
    fn commands_symbols_and_errors_stay_whole() {
        for line in [
            "git clone git@github.com:llvm/llvm-project.git",
            "git clone ssh://builder@git.example.org/llvm",
            "ssh -p 22 tester@board.example.org uname",
            "scp a.out tester@board.example.org:/tmp",
            "memcpy@GLIBC_2.14 ?lex@llvm@@YAXXZ @@@BUILD_STEP a.b@@@",
            "http://cache:8080/packages/left@1.2.0",
            "PWD=/b/build TOKEN=$TOKEN -DLLVM_TOKEN_LIMIT=3",
            "error: unexpected token: newline; if (token==end) Token = next();",
            "error: use of undeclared identifier 'token'",
            "opt -passes=sroa -debug-pass=Structure -run-pass none -verify",
            "llc -run-pass=greedy -o - a.mir",
        ] {
            assert_eq!(scrub(line), line);
        }
    }
}
