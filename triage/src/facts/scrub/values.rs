//! Judges a value by how it looks.

use itertools::Itertools;

const PLACEHOLDERS: [&str; 14] = [
    "true",
    "false",
    "on",
    "off",
    "yes",
    "no",
    "none",
    "null",
    "nil",
    "nullptr",
    "undefined",
    "redacted",
    "hidden",
    "required",
];

/// Whether it only stands for a secret, as `$TOKEN` and `<token>` do, or says that there is none.
pub fn is_a_placeholder(value: &str) -> bool {
    let is_a_variable = value.strip_prefix('$').is_some_and(|name| {
        name.starts_with(['{', '(']) || name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_')
    });
    let is_bracketed =
        ["<>", "%%", "{}", "[]"].iter().any(|ends| value.starts_with(&ends[..1]) && value.ends_with(&ends[1..]));
    value.is_empty()
        || value.starts_with("***")
        || value.starts_with("--")
        || is_a_variable
        || is_bracketed
        || PLACEHOLDERS.iter().any(|word| value.eq_ignore_ascii_case(word))
}

/// Whether someone could have chosen it as a password, unlike a word, a number, a path or a piece of code.
pub fn looks_like_a_password(value: &str) -> bool {
    let has = |test: fn(&u8) -> bool| value.as_bytes().iter().any(test);
    let is_code = value.contains("::") || value.contains("->") || value.contains("()") || value.starts_with("0x");
    let is_a_path =
        value.starts_with(['/', '~']) || value.starts_with("./") || value.contains(":\\") || value.contains("://");
    let is_mixed = has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic);
    !is_code && !is_a_path && (value.len() >= 6 && is_mixed || looks_generated(value))
}

/// Whether it switches between capitals, small letters and digits as often as random text does.
pub fn looks_generated(value: &str) -> bool {
    let sort = |byte: u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let sorts = value.bytes().filter(u8::is_ascii_alphanumeric).map(sort);
    let switches = sorts.tuple_windows().filter(|(earlier, later)| earlier != later).count();
    let is_one_word = value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=_-.~".contains(&byte));
    let has_digits = value.bytes().any(|byte| byte.is_ascii_digit());
    // Words in camel case switch twice each.
    is_one_word && value.len() >= 12 && 10 * switches >= if has_digits { 3 } else { 5 } * value.len()
}

/// Whether it could be a line of a key in PEM form, which is Base64 in lines of 64 or 70 characters.
pub fn is_a_line_of_a_key(word: &str, is_alone: bool) -> bool {
    let is_base64 =
        word.trim_end_matches('=').bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/".contains(&byte));
    let capitals = word.bytes().filter(u8::is_ascii_uppercase).count();
    let has_both_cases = 5 * capitals >= word.len() && word.bytes().any(|byte| byte.is_ascii_lowercase());
    let is_full = matches!(word.len(), 64 | 70 | 76) && !word.starts_with("_Z");
    let is_the_last = is_alone && (word.ends_with('=') && word.len() >= 8 || word.len() >= 16 && looks_generated(word));
    is_base64 && has_both_cases && (is_full || is_the_last)
}
