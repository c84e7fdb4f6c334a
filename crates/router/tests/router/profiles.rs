use toolcue::{Limits, Provider, Settings, TaskBudget};

use crate::support::*;

#[test]
fn a_profile_is_a_set_of_limits() {
    let config: Settings = r#"
        task_budget.new_percent = 50
        [profiles.builder]
        k = 8
        budget = "auto"
        pins = ["server:git"]
        shares = { "tag:mail" = 0.25 }
        provider = "anthropic"
        [profiles.nobody]
        allow = []
    "#
    .parse()
    .unwrap();
    let mut budget = TaskBudget::default();
    budget.new_percent = 50;
    let builder = Limits::tools(8)
        .task_budget(budget)
        .pin("server:git")
        .share("tag:mail", 0.25)
        .provider(Provider::Anthropic);
    assert_eq!(config.profile("builder").unwrap(), builder);
    assert_eq!(config.profile("nobody").unwrap(), Limits::new().allow([""; 0]));
    assert_eq!(
        config.profile("bilder").unwrap_err().to_string(),
        "there is no profile \"bilder\"; did you mean \"builder\"?"
    );
}

#[test]
fn a_bad_profile_names_its_key() {
    for (text, named) in [
        ("[profiles.a]\ndeny = [\"git[\"]", "profiles.a.deny: "),
        ("[profiles.a]\npins = [\"\"]", "profiles.a.pins: "),
        ("[profiles.a]\nbudget = -1", "profiles.a.budget: "),
        ("[profiles.a]\nfloor = 2.0", "profiles.a.floor: "),
        ("[profiles.a]\nprovider = \"x\"", "profiles.a.provider: "),
        ("[profiles.a]\ndenny = []", "unknown field `denny`"),
        ("[profiles.a]\n\nk = \"five\"", "line 3, `k = \"five\"`"),
        ("[task_budget]\ncomplexity = 0", "task_budget.complexity: "),
    ] {
        let message = text.parse::<Settings>().unwrap_err().to_string();
        assert!(message.contains(named), "{message}");
    }
}

#[test]
fn a_file_saved_as_utf_16_reads_the_same() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &file,
        Vec::from_iter(
            "\u{feff}[profiles.a]\r\nk = 2\r\n"
                .encode_utf16()
                .flat_map(u16::to_le_bytes),
        ),
    )
    .unwrap();
    assert_eq!(
        Settings::from_path(&file).unwrap().profile("a").unwrap(),
        Limits::tools(2)
    );
}

#[test]
fn owners_words_are_searched_and_never_shown() {
    let config: Settings =
        "[tools.create_event]\naliases = [\"pencil\"]\n[tools.\"git__*\"]\ntags = [\"vcs\"]"
            .parse()
            .unwrap();
    let router = router(config.annotate(office()), "0");
    let shortlist = route(&router, "pencil me in", &[]);
    assert_eq!(
        shortlist.definitions(),
        [office().get("create_event").unwrap().definition()]
    );
    assert_eq!(
        route_within(&router, "", &[], &Limits::new().pin("tag:vcs"))
            .hits()
            .len(),
        3
    );
}
