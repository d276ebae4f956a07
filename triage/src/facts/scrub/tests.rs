use super::{scrub, without_addresses};

#[test]
fn addresses_go() {
    assert_eq!(without_addresses("Dev 1 <dev.1+llvm@mail.example.org>"), "Dev 1");
    assert_eq!(scrub("mail 1+bot[bot]@example.org now\0"), "mail ***@example.org now");
}

#[test]
fn generated_values_are_masked_under_names_that_say_less() {
    for line in ["token: %", "export SERVICE_KEY=%", "Cookie: %", "https://chat.example.org/hooks/%", "password %"] {
        let secret = if line.starts_with("Cookie") { "a=1; id=k3J9xQ2mW7pL5vN8" } else { "k3J9xQ2mW7pL5vN8c4T6hB1zR0" };
        assert!(!scrub(&line.replace('%', secret)).contains("k3J9"), "{line}");
    }
}

#[test]
fn no_line_of_a_private_key_is_kept() {
    let body = ["MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7x2Lq9Zr4Tn0a", "q7Zr2LmW9xKd4Tn0aB+c/Q=="];
    for line in body {
        assert_eq!(scrub(&format!("12:00:01 {line}")), "12:00:01 ***");
    }
    let escaped = format!(r"-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----", body.join(r"\n"));
    assert_eq!(scrub(&escaped), r"-----BEGIN PRIVATE KEY-----\n***-----END PRIVATE KEY-----");
}

#[test]
fn two_cases_of_a_test_stay_two_when_their_parameters_are_masked() {
    for parameters in [["token=k3J9xQ2mW7pL5vN8", "token=a3J9xQ2mW7pL5vN8"], ["ann@example.org", "bob@example.org"]] {
        let [first, second] = parameters.map(|one| scrub(&format!("test_a.py::test_login[{one}] FAILED")));
        assert!(first != second && first.ends_with("] FAILED") && !first.contains(parameters[0]), "{first}");
        assert_eq!(scrub(&first), first);
    }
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
        "cmake -DUPLOAD_PASSWORD:STRING=% ..",
        "Command '['upload', '--token', '%']' returned non-zero exit status 2.",
        "client_secret = %",
        r#"payload {\"api_key\": \"%\"}"#,
        "< Set-Cookie: id=%",
        "  -u ci:% \\",
        "curl -fsSu ci:% https://example.org",
        "sshpass -p % scp a.out board:",
        "docker login -u ci -p % registry.example.org",
        "HTTPS_PROXY=ci:%@proxy:3128",
        "machine example.org login ci password %",
        "<secret>%</secret>",
        "$env:NPM_TOKEN = '%'",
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
        "x.cpp(9): error C2039: 'peekToken': is not a member of 'Lexer'",
        "tester@board2.lab.example.org: Permission denied (publickey,password).",
        "undefined symbol: open@plt.got in logo@3x.png",
        "FAILED test_a.py::test_login[password=short] - assert 0",
        "error: bad password: too weak",
        "num_pass=12 TESTS_PASS=0 CACHE_KEY=3f9a2c7d1e8b4a6f -DUSE_SECRET=OFF",
        "docker run -u 1000:1000 image:v1.2.3@sha256:3f9a2c7d",
        "Running pass: SimplifyCFGPass2 on f",
        "unexpected token: int32_t",
        "_ZN4llvm12SelectionDAG11getConstantERKNS_5APIntERKNS_5SDLocE",
    ] {
        assert_eq!(scrub(line), line);
    }
}
