//! What is kept of a request. The secrets here are made up as the tests run.

use fastrand::Rng;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use toolcue_cooccur::internal::stored_request;
use toolcue_cooccur::{CoOccurrenceTracker, RequestStorage};

use crate::support::{is_on_disk, session, sessions};

const ALPHANUMERIC: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
const HEX: &str = "0123456789abcdef";

fn stored(request: &str) -> String {
    stored_request(RequestStorage::Redacted, request).into_owned()
}

fn drawn(random: &mut Rng, alphabet: &str, length: usize) -> String {
    (0..length)
        .map(|_| char::from(random.choice(alphabet.bytes()).unwrap()))
        .collect()
}

/// Each text has `{}` where its secret goes.
fn secrets(random: &mut Rng) -> Vec<(String, String)> {
    let (base64, base64_url) = (format!("{ALPHANUMERIC}+/"), format!("{ALPHANUMERIC}-_"));
    let pem = |edge| format!("-----{edge} OPENSSH {} KEY-----", "PRIVATE");
    [
        ("use sk-proj-{} for it", &*base64_url, 48),
        ("the key is sk-ant-api03-{}.", &base64_url, 93),
        ("push with ghp_{}", ALPHANUMERIC, 36),
        ("github_pat_{}", ALPHANUMERIC, 82),
        ("glpat-{}", &base64_url, 20),
        ("slack xoxb-1234567890-1234567890123-{}", ALPHANUMERIC, 24),
        ("stripe sk_live_{}", ALPHANUMERIC, 24),
        ("maps AIza{}", &base64_url, 35),
        ("hf_{}", &ALPHANUMERIC[..52], 34),
        ("id AKIA{} please", &ALPHANUMERIC[26..], 16),
        ("AWS_SECRET_ACCESS_KEY={}", &base64, 40),
        ("it is {}, I think", &base64, 40),
        ("or maybe {}", &base64_url, 43),
        ("twilio {}", HEX, 32),
        ("jwt eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJkYW5hIn0.{}", &base64_url, 43),
        ("curl -H 'Authorization: Bearer {}' it", &ALPHANUMERIC[..26], 12),
        ("curl -H 'Authorization: Basic {}=='", &base64, 14),
        (
            "connect to postgres://app:{}@db.internal/orders",
            "abcdef/#!$@",
            12,
        ),
        ("clone https://{}@git.example.com/repo", &ALPHANUMERIC[..26], 10),
        ("GET /v1/items?page=2&api_key={}&q=shoes", &ALPHANUMERIC[..26], 10),
        ("{\"client_secret\": \"two {}\"}", &ALPHANUMERIC[..26], 10),
        ("AccountName=files;AccountKey={}==;", &base64, 86),
        ("my Password is {}", "abcdef!?", 10),
        ("log in with password '{}'", "abcdef !?", 10),
        ("mysql --password {}", &ALPHANUMERIC[..26], 10),
        ("export DB_PASS={}", &ALPHANUMERIC[..26], 10),
        (
            "https://hooks.slack.com/services/T0000/B0000/{}",
            ALPHANUMERIC,
            24,
        ),
        (
            &format!("{}\n{{}}\n{}", pem("BEGIN"), pem("END")),
            &ALPHANUMERIC[..26],
            64,
        ),
        (&format!("{}\n{{}}", pem("BEGIN")), &ALPHANUMERIC[..26], 64),
    ]
    .map(|(text, alphabet, length)| {
        let secret = drawn(random, alphabet, length);
        (text.replace("{}", &secret), secret)
    })
    .into()
}

#[test]
fn no_piece_of_a_key_or_a_labelled_password_is_kept() {
    let random = &mut Rng::with_seed(3);
    let leaks = |(request, secret): &(String, String)| {
        let kept = stored(request);
        (0..=secret.len() - 8).any(|at| kept.contains(&secret[at..at + 8]))
    };
    let leaked: Vec<_> = (0..100).flat_map(|_| secrets(random)).filter(leaks).collect();
    assert_eq!(leaked, []);
}

#[test]
fn a_labelled_value_gives_way_and_the_words_around_it_stay() {
    for form in [
        "**Password:** `{}` for the demo",
        "**API key**: {} and go",
        "['password' => '{}', 'user' => 'dana']",
        r#"password := "{}""#,
        r#"let password: &str = "{}";"#,
        "password:\t{}",
        "password\t{}",
        "Password:\r\n  {}\r\nthanks",
        "Password\n{}",
        "with a password of '{}'",
        "the password to '{}' is {}",
        "`Password:` `{}`",
        "password: |\n  {}",
        "<password>{}</password> <user>dana</user>",
        r#"<wsse:Password Type="text">{}</wsse:Password>"#,
        "<key>password</key><string>{}</string>",
        "<td>Password</td><td>{}</td>",
        r#"<add key="ApiKey" value="{}"/>"#,
        r#"{\"password\": \"{}\", \"user\": \"dana\"}"#,
        r#"{\\\"client_secret\\\":\\\"{}\\\"}"#,
        r#"{"name":"DB_PASSWORD","value":"{}"}"#,
        "- name: DB_PASSWORD\n  value: {}",
        "| password | {} |\n| host | db |",
        "| user | password | role |\n|---|---|---|\n| dana | {} | admin |\n| lee | {} | guest |",
        "user,password,role\ndana,{},admin",
        "my api key is {} so use it",
        "my GitHub token is {}",
        "the password for the staging database is {}",
        "change my password to “{}”",
        "set the password to {} as agreed",
        "the password to my account is {}",
        r#"login.setPassword("{}")"#,
        "tool --api-key {} --verbose",
        "mysql -h db -p{} shop",
        "?api_key={}&q=shoes",
    ] {
        assert_eq!(
            stored(&form.replace("{}", "swordfish")),
            form.replace("{}", "[secret]")
        );
    }
    for flag in ["-u ", "-u", "-sSu ", "--user ", "--user="] {
        let command = format!("curl {flag}{{}} https://example.com");
        assert_eq!(
            stored(&command.replace("{}", "admin:swordfish")),
            command.replace("{}", "[credentials]")
        );
    }
    assert_eq!(
        stored("log in with password hunter22 please"),
        "log in with password [secret] please"
    );
}

#[test]
fn a_log_that_was_stored_with_its_secrets_is_known_again() {
    let folder = tempfile::tempdir().unwrap();
    let log = || [session("s", "**Password:** `swordfish`", "a b")];
    let unredacted = CoOccurrenceTracker::builder()
        .path(folder.path())
        .requests(RequestStorage::Full);
    unredacted.build().unwrap().learn(log()).unwrap();

    let tracker = CoOccurrenceTracker::open(&folder).unwrap();
    let (again, exported) = (
        tracker.learn(log()).unwrap(),
        tracker.learn(sessions(&tracker)).unwrap(),
    );
    assert_eq!(
        (
            again.calls + exported.calls,
            again.known + exported.known,
            sessions(&tracker).len()
        ),
        (0, 4, 1)
    );
}

#[test]
fn addresses_and_long_numbers_give_way_to_placeholders() {
    for (request, expected) in [
        (
            "mail dana.o+news@mail.example.co.uk, then rené@example.fr.",
            "mail [email], then [email].",
        ),
        (
            "call +1 (415) 555-0132 or 020 7946 0958",
            "call [number] or [number]",
        ),
        (
            "card 4111 1111 1111 1111, SSN 078-05-1120",
            "card [number], SSN [number]",
        ),
        ("pay GB82 WEST 1234 5698 7654 32 today", "pay [number] today"),
        (
            "ping 192.0.2.17 and 2001:db8::8a2e:370:7334",
            "ping [address] and [address]",
        ),
        ("open 0b9c1f4e-7a52-4d0e-9c3b-5e1f2a6d8b70", "open [key]"),
        (
            "read redis://:hunter2@cache:6379/0",
            "read redis://[credentials]@cache:6379/0",
        ),
    ] {
        assert_eq!(stored(request), expected);
    }
}

#[test]
fn ordinary_requests_are_kept_word_for_word() {
    for request in [
        "Book 2 seats on flight UA1234 for 2026-03-14 09:30 under $1,250.50",
        "compare 2025-01-01 - 2025-12-31 with v1.2.3",
        "open src/components/UserProfileSettings/index.test.tsx and call getUserAccountByEmailAddress",
        "run mcp__github__create_pull_request on https://example.com/docs/getting-started?page=2",
        "reset my password, count the tokens, and explain basic authentication",
        "use std::collections::HashMap in task-management-application",
        "my password is wrong and my API key is not working, so send a password reset link",
        "I forgot the password to my account. The secret is patience, and the token is ERC20",
        "set max_tokens: 100 and tokenizer=bpe, then ask the secretary: where is it?",
        "run docker run -u 1000:1000 -p 8080:80 app, date -u +%H:%M, and sort -u names",
        "generate a password with 12 characters\nand mail it",
        "résumé の要約を作って 🙂",
    ] {
        assert_eq!(stored(request), request);
    }
}

#[test]
fn a_secret_that_the_length_limit_would_cut_in_two_is_still_removed() {
    let kept = stored(&format!(
        "{} dana.private@example.com {}",
        "x ".repeat(1018),
        "é".repeat(10_000)
    ));
    assert!(kept.len() <= 2048 && kept.contains("[email]") && !kept.contains("dana"));
}

#[test]
fn each_setting_stores_what_it_says() {
    for (setting, expected) in [
        ("redacted", "mail [email]"),
        ("off", ""),
        ("full", "mail dana@example.com"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let tracker = CoOccurrenceTracker::builder()
            .path(folder.path())
            .requests(setting.parse().unwrap());
        let tracker = tracker.build().unwrap();
        tracker
            .learn([session("s", "mail dana@example.com", "a")])
            .unwrap();
        let mut recorder = tracker.session();
        recorder.ask("mail dana@example.com");
        recorder.record("a".into()).unwrap();
        let requests: Vec<String> = sessions(&tracker)
            .into_iter()
            .map(|mut s| s.turns.remove(0).request)
            .collect();
        assert_eq!(requests, [expected; 2]);
        assert_eq!(is_on_disk(&folder, "dana"), setting == "full");
    }
    assert!(
        "some"
            .parse::<RequestStorage>()
            .unwrap_err()
            .to_string()
            .contains("redacted, off or full")
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 5000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_label_separator_and_quoting_keeps_the_value(
        label in prop::sample::select(&[
            "password", "Password", "DB_PASSWORD", "passwd", "passphrase", "apiKey", "API key", "x-api-key",
            "client_secret", "secret", "token", "access_token", "SECRET_KEY_BASE", "credentials",
        ][..]),
        around_label in prop::sample::select(&[
            "L#", "**L**#", "**L#**", "__L#__", "`L`#", "'L'#", "\"L\"#", "\\\"L\\\"#", "config[\"L\"]#", "<b>L#</b>", "- L#",
        ][..]),
        separator in prop::sample::select(&[":", "=", " =", " =>", " :=", " ->", "\t=", "："][..]),
        space in prop::sample::select(&["", " ", "   ", "\t", "\n", "\r\n  ", "\n\n", "\u{a0}"][..]),
        quotes in prop::sample::select(&[
            "V", "**V**", "'V W'", "\"V W\"", "`V W`", "\\\"V W\\\"", "“V W”", "```\nV\nW\n```", "\"V\\\" W\"", "'V''W'",
            "[\"V W\"]", "<code>V</code>",
        ][..]),
        words in prop::array::uniform2("[QXZJ]{3}[a-z0-9!#$%&*+,./:;=?@^_~é-]{0,6}[QXZJ]"),
    ) {
        let value = quotes.replace('V', &words[0]).replace('W', &words[1]);
        let labelled = around_label.replace('#', separator).replace('L', label);
        let kept = stored(&format!("use {labelled}{space}{value} and go on"));
        // `&name=` is taken for a URL's next parameter.
        prop_assume!(!words[0].contains('&') || !words[0].contains('='));
        prop_assert!(!kept.contains(['Q', 'X', 'Z', 'J']) && kept.ends_with(" and go on"), "{}", kept);
    }

    #[test]
    fn redacting_again_changes_nothing(
        padding in prop::sample::select(&[0, 0, 1000, 1015][..]),
        pieces in prop::collection::vec(prop::sample::select(&[
            "token", "password", " is ", "=", ":", "://", "@", "a", ".com", "1", "234", "5678", "-", ".", " ", "'",
            "\"", "`", "**", "|", "\t", ",", "\\", "<password>", "</", "“", " -u ", " for ", "&", "Bearer ", "sk-", "aB3xY9kQ2mZ7", "[key]", "é", "\0", "::", "\n",
        ][..]), ..24),
    ) {
        let once = stored(&("x ".repeat(padding) + &pieces.concat()));
        prop_assert_eq!(stored(&once), once);
    }
}
