//! Finds credentials, by the name or the command that comes with them and by how their value looks.

use std::{ops::Range, sync::LazyLock};

use regex::{Captures, Regex};

use super::{
    TEST_PARAMETERS, pattern,
    values::{is_a_line_of_a_key, is_a_placeholder, looks_generated, looks_like_a_password},
};

/// A way in which a secret is written. The pattern's last group is the secret.
struct Form {
    /// A text must have one of these to match.
    words: &'static [&'static str],
    pattern: LazyLock<Regex>,
    is_secret: fn(&str, &Captures) -> bool,
}

/// How much a name says about its value.
#[derive(PartialEq)]
enum Name {
    /// Such as `password` and `API_TOKEN`.
    Secret,
    /// Such as `token`, which compilers use too.
    PerhapsSecret,
    /// Such as `OPENAI_KEY`.
    SecretIfGenerated,
    Other,
}

const NAME_WORDS: &[&str] = &["token", "secret", "pass", "pwd", "_pat", "credential", "auth", "key", "session"];

static FORMS: [Form; 13] = [
    // A password may hold `/` and `@`, but `host:8080/a@b` is a port and a path.
    Form {
        words: &["://"],
        pattern: LazyLock::new(|| pattern(r#"://[^\s/:@'"\[]*:(\d*[^\s\d/'"][^\s'"]*|\d+)@[a-z0-9_\[]"#)),
        is_secret: always,
    },
    Form { words: &["://"], pattern: LazyLock::new(|| pattern(r#"https?://([^\s/:@'"]+)@"#)), is_secret: always },
    Form {
        words: &["@"],
        pattern: LazyLock::new(|| {
            pattern(
                r#"(proxy['"]?)?(?:^|[\s='"])[a-z][a-z0-9_\\-]*:([^\s:/'"][^\s:'"]*)@[a-z0-9-]+(?:\.[a-z0-9-]+|:\d+\b)"#,
            )
        }),
        is_secret: |value, found| found.get(1).is_some() || !value.contains('/') && looks_like_a_password(value),
    },
    Form {
        words: &["authorization"],
        pattern: LazyLock::new(|| {
            pattern(r#"authorization\\?["']? ?[:=] *\\?["']?([a-z]+ +)?([a-z0-9_][a-z0-9_.~+/=-]{2,})"#)
        }),
        is_secret: |value, found| {
            let has_a_scheme = found.get(1).is_some_and(|word| {
                ["basic", "bearer", "token"].contains(&word.as_str().trim().to_lowercase().as_str())
            });
            has_a_scheme || looks_like_a_password(value)
        },
    },
    Form {
        words: &["bearer"],
        pattern: LazyLock::new(|| pattern(r"\bbearer +([a-z0-9_.~+/=-]+)")),
        is_secret: |value, _| looks_like_a_password(value),
    },
    Form {
        words: &["cookie"],
        pattern: LazyLock::new(|| {
            pattern(
                r#"(?:\bcookie\\?["']?: +|--cookie[ =])\\?["']?[a-z0-9_.-]+=((?:"[^\s";]+"|[^\s"'\\;])+(?:; *[a-z0-9_.-]+=[^\s"'\\;]*)*)"#,
            )
        }),
        is_secret: always,
    },
    Form {
        words: &["sig", "key=", "code="],
        pattern: LazyLock::new(|| pattern(r#"[?&](?:sig|[a-z0-9_-]*signature|key|code)=([^\s"'&]{6,})"#)),
        is_secret: always,
    },
    // The flag may stand on a line that continues the command.
    Form {
        words: &["u ", "-u", "user"],
        pattern: LazyLock::new(|| {
            pattern(
                r#"(curl\b.*?|^\s*(?:-.*?)?)?(?:^|[\s'"])(?:-[a-z]*u|--(?:proxy-)?user)(?:['"], *|[ =])?["']?[^\s:"']+:([^\s"':][^\s"']*)"#,
            )
        }),
        is_secret: |value, found| {
            let is_of_curl = found.get(1).is_some_and(|before| !before.is_empty() || found.get_match().start() == 0);
            !value.starts_with("//") && (looks_like_a_password(value) || is_of_curl && value.parse::<u32>().is_err())
        },
    },
    Form {
        words: &["sshpass", "login", "mysql", "redis-cli"],
        pattern: LazyLock::new(|| {
            let commands = r"(?-i)\b(?:sshpass\b|(?:docker|podman|az|oc|skopeo) login\b.*?)['\x22,]* +['\x22]?-p['\x22,]* *|\bmysql[a-z]* (?:.* )?-p|\bredis-cli (?:.* )?-a +";
            pattern(&format!(r#"(?:{commands})(?:"([^"]+)"|'([^']+)'|([^\s"']+))"#))
        }),
        is_secret: always,
    },
    Form {
        words: &["login"],
        pattern: LazyLock::new(|| pattern(r"\b(?:machine \S+|default) +login \S+ +password +(\S+)")),
        is_secret: always,
    },
    Form {
        words: NAME_WORDS,
        pattern: LazyLock::new(|| pattern(r"<([a-z0-9_:.-]+)>([^<\s][^<]*)</")),
        is_secret: |value, found| is_named_as_secret(&found[1], value, true),
    },
    Form {
        words: &["gh", "github_pat_", "glpat-", "xox", "hooks", "sk-", "hf_", "npm_", "pypi-", "aiza", "eyj"],
        pattern: LazyLock::new(|| {
            let tokens = r"\b(?:gh[posur]_|github_pat_|glpat-|xox[abprs]-|hooks\.slack\.com/services/)|/api/webhooks/";
            pattern(&format!(r"(?-i)(?:({tokens})|/hooks/|\b(?:sk-|hf_|npm_|pypi-|AIza|eyJ))([A-Za-z0-9_/.-]{{16,}})"))
        }),
        is_secret: |value, found| found.get(1).is_some() || value.len() >= 24 && looks_generated(value),
    },
    Form {
        words: &["private key"],
        pattern: LazyLock::new(|| pattern(r"PRIVATE KEY(?: BLOCK)?-----(?:\\n|\s)*([a-z0-9+/][a-z0-9+/=\\\s]{15,})")),
        is_secret: always,
    },
];

/// A name and what joins it to its value, in a shell, CMake, JSON, YAML or a Python list.
static NAMED: LazyLock<Regex> = LazyLock::new(|| {
    let name =
        r"[a-z0-9_.-]*(?:token|secret|password|passwd|passphrase|pass|pwd|_pat|credentials?|auth|key|session(?:_?id)?)";
    pattern(&format!(r#"({name})((?::string|:internal)?=|\\*["']?\]?(?: *(?::=|=>|[:=,]) *| +))"#))
});
static VALUE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^(?:b?\\*"([^"\\]+)\\*"|b?'([^']+)'|\\*["']?([^\s"'&=\\][^\s"'&]*))"#));
static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let token = r"(?:access|api|auth|private|refresh|bearer|security|session|deploy|upload|job|github|gitlab|gh|npm|oauth)[_.-]?token";
    let key = r"(?:api|access|secret|private|signing|license|licence|account|deploy|encryption)[_.-]?key";
    let in_capitals = r"(?-i:^(?:-D)?(?:[A-Z0-9_]*TOKEN|[A-Z0-9_]+_(?:PASS|PWD|PAT|AUTH)))";
    pattern(&format!(
        r"(?:password|passwd|passphrase|secret|credentials?|{token}|{key}|{in_capitals}|^--token|^_auth)$"
    ))
});
static DOUBTFUL_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:token|[_.]pass|[_.-]pwd|_pat|[_.]auth|^auth)$"));
static KEY_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:(?-i:_KEY)|^session(?:_?id)?)$"));
static PUBLIC_KEY: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:cache|public|pub|hash|sort|primary|gpg|host)_key$"));

/// Where each credential is. They may overlap.
pub fn find(text: &str) -> Vec<Range<usize>> {
    let lower = text.to_ascii_lowercase();
    let has_any = |words: &[&str]| words.iter().any(|word| lower.contains(word));
    let mut secrets = Vec::new();
    for form in FORMS.iter().filter(|form| has_any(form.words)) {
        for found in form.pattern.captures_iter(text) {
            let secret = found.iter().flatten().last().expect("a match has its own group");
            if !is_a_placeholder(secret.as_str()) && (form.is_secret)(secret.as_str(), &found) {
                secrets.push(secret.range());
            }
        }
    }
    if has_any(NAME_WORDS) {
        secrets.extend(NAMED.captures_iter(text).filter_map(|found| named_value(text, &found)));
    }
    secrets.extend(line_of_a_key(text));
    secrets
}

fn always(_: &str, _: &Captures) -> bool {
    true
}

fn named_value(text: &str, found: &Captures) -> Option<Range<usize>> {
    let (name, joint) = (&found[1], &found[2]);
    let start = found.get_match().end();
    let value = VALUE.captures(&text[start..])?;
    let is_quoted = value.get(3).is_none();
    let value = value.iter().flatten().last()?;
    let is_assigned = joint.ends_with('=') && !joint.contains(' ');
    let trimmed = if is_quoted || is_assigned {
        value.as_str()
    } else {
        value.as_str().trim_end_matches([',', ';', ')', ']', '}', '.', ':', '\\'])
    };
    let place = start + value.start()..start + value.start() + trimmed.len();

    let is_a_flag = name.starts_with('-') && !joint.contains(':');
    let is_a_whole_line = text[..found.get_match().start()].trim().is_empty() && text[place.end..].trim().is_empty();
    let has_an_operator = joint.contains([':', '=']);
    let is_in_a_test_name = TEST_PARAMETERS.find_iter(text).any(|parameters| parameters.range().contains(&start));
    let is_secret = if is_in_a_test_name {
        kind_of(name) != Name::Other && looks_generated(trimmed.split(']').next().unwrap_or_default())
    } else if has_an_operator || is_a_flag {
        let is_surely_its_value = is_assigned || is_a_flag || is_quoted && !joint.starts_with(':') || is_a_whole_line;
        is_named_as_secret(name, trimmed, is_surely_its_value)
    } else {
        // A sentence goes on after a space too.
        kind_of(name) == Name::Secret && looks_generated(trimmed)
    };
    (is_secret && !is_a_placeholder(trimmed)).then_some(place)
}

fn is_named_as_secret(name: &str, value: &str, is_surely_its_value: bool) -> bool {
    let is_a_count = value.len() <= 3 && value.parse::<u32>().is_ok();
    match kind_of(name) {
        Name::Secret => is_surely_its_value && !is_a_count || looks_like_a_password(value),
        Name::PerhapsSecret => looks_like_a_password(value) && (value.len() >= 12 || is_surely_its_value),
        Name::SecretIfGenerated => looks_generated(value) || value.len() >= 20 && looks_like_a_password(value),
        Name::Other => false,
    }
}

fn kind_of(name: &str) -> Name {
    if SECRET_NAME.is_match(name) {
        Name::Secret
    } else if DOUBTFUL_NAME.is_match(name) {
        Name::PerhapsSecret
    } else if KEY_NAME.is_match(name) && !PUBLIC_KEY.is_match(name) {
        Name::SecretIfGenerated
    } else {
        Name::Other
    }
}

/// An excerpt can begin in the middle of a key, so each line is judged alone.
fn line_of_a_key(text: &str) -> Option<Range<usize>> {
    let line = text.trim_end();
    let word = line.rsplit(char::is_whitespace).next()?;
    let start = line.len() - word.len();
    let has_only_a_prefix = !line[..start].bytes().any(|byte| byte.is_ascii_lowercase());
    is_a_line_of_a_key(word, has_only_a_prefix).then_some(start..line.len())
}
