//! No budget, character cap or deny rule is ever broken.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use toolcue::{Error, Limits, Outcome, Provider, Router, TaskBudget, Tool, Transcript, Turn};

use crate::support::*;

const TEXT: &str = "((red|green|blue|cold|warm|größe) ){0,12}";

fn seeded() -> ProptestConfig {
    ProptestConfig {
        cases: 150,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

fn name(number: usize) -> String {
    format!("{}__t{number}x", ["open", "wide", "secret"][number % 3])
}

prop_compose! {
    fn routers()(
        descriptions in vec(TEXT, 3..120),
        history in vec((TEXT, vec(0..30_usize, 1..5)), 0..7),
        weight in prop::sample::select(&["0", "0.5", "auto"]),
    ) -> Router {
        let router = router(descriptions.iter().enumerate().map(|(at, text)| Tool::new(&name(at), text)).collect(), weight);
        let sessions = history.into_iter().map(|(request, calls)| Transcript::new([Turn::new(request).with_calls(calls.into_iter().map(name))]));
        router.tracker().learn(sessions).unwrap();
        router
    }
}

prop_compose! {
    fn limits()(k in prop::option::of(0..9_usize), on in any::<[bool; 5]>(), floor in 0.0..0.6) -> Limits {
        let mut limits = k.into_iter().fold(Limits::new(), Limits::k).brief(on[0]).distinct(on[1]);
        limits = if on[2] { limits.pin(name(0)).pin(name(1)) } else { limits };
        limits = if on[3] { limits.floor(floor) } else { limits };
        if on[4] { limits.provider(Provider::OpenAi) } else { limits }
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_list_of_a_session_exceeds_its_budget(
        router in routers(), limits in limits(), budget in 0..500_usize, share in 0.0..1.0, by_task: bool, requests in vec(TEXT, 1..6),
    ) {
        let mut task = TaskBudget::default();
        task.base = [budget; 3];
        let limits = if by_task { limits.task_budget(task) } else { limits.tokens(budget).share("server:wide", share) };
        let session = router.session();
        for request in requests {
            session.ask(&request);
            for result in [session.rank("red blue", Vec::new(), &limits), session.route(&limits)] {
                let shortlist = match result {
                    Err(Error::PinsOverBudget { tokens, budget, .. }) if tokens > budget => continue,
                    other => other.unwrap(),
                };
                let sent: usize = shortlist.definitions().iter().map(|tool| tool.to_string().len() / 4).sum();
                prop_assert_eq!(Some(sent), shortlist.tokens());
                prop_assert!(sent <= if by_task { shortlist.budget().unwrap() } else { budget }, "over budget");
                let mut names = shortlist.names();
                names.sort_unstable();
                prop_assert!(names.is_sorted_by(|a, b| a < b), "a tool is listed twice");
            }
            session.record(&name(1), Outcome::Ok).unwrap();
        }
    }

    #[test]
    fn a_budget_is_filled_greedily_from_the_whole_ranking(router in routers(), request in TEXT, budget in 0..900_usize, k in 1..60_usize) {
        let all = route_within(&router, &request, &[], &Limits::new().tokens(usize::MAX));
        let mut left = budget;
        let fitting = all.hits().iter().filter(|hit| left.checked_sub(hit.tokens().unwrap()).map(|rest| left = rest).is_some());
        let wanted: Vec<_> = fitting.take(k).map(|hit| hit.name()).collect();
        let found = route_within(&router, &request, &[], &Limits::tools(k).tokens(budget));
        prop_assert_eq!(found.names(), wanted);
    }

    #[test]
    fn a_denied_tool_appears_by_no_path(router in routers(), limits in limits(), request in TEXT, by_name: bool, last in 0..6_usize) {
        let limits = limits.deny("server:secret").tokens(300);
        let session = router.session();
        session.ask(&if by_name { "t2x".to_owned() } else { request });
        session.record(&name(last), Outcome::Ok).unwrap();
        let everything = [
            session.answer_search("t5x", &limits).unwrap(),
            session.rank("t5x", Vec::new(), &limits).unwrap().to_json(true).to_string(),
            session.route(&limits).unwrap().to_json(true).to_string(),
            router.digest(9_999, &limits).unwrap(),
            serde_json::to_string(&router.audit(&limits).unwrap()).unwrap(),
            router.suggest(&name(2), &limits).unwrap().concat(),
            format!("{:?}", router.deferred_tools(&limits.clone().provider(Provider::Anthropic)).unwrap()),
            session.route(&limits.pin("secrex__t2x")).unwrap_err().to_string(),
        ];
        prop_assert!(!everything.concat().contains("secret"), "{everything:#?}");
    }

    #[test]
    fn a_digest_keeps_its_cap_and_cuts_no_line(tools in vec(("[a-zé]{1,9}(__x)?", "\\PC{0,30}\n?"), 0..30), cap in 0..400_usize) {
        let router = router(tools.iter().map(|(name, text)| Tool::new(name, text)).collect(), "0");
        let [whole, capped] = [usize::MAX, cap].map(|cap| router.digest(cap, &Limits::new()).unwrap());
        prop_assert!(capped.chars().count() <= cap);
        let left_out = whole.lines().count() + 1 - capped.lines().count();
        let kept = capped.strip_suffix(&format!("({left_out} more available)\n"));
        prop_assert!(capped.is_empty() || capped == whole || kept.is_some_and(|kept| whole.starts_with(kept) && kept.ends_with('\n')));
    }

    #[test]
    fn any_text_routes_to_scores_in_range(router in routers(), requests in vec(any::<String>(), 0..4), last in any::<String>()) {
        let transcript = Transcript::new(requests.iter().map(|request| Turn::new(format!("{request} red")).with_calls([&*last])));
        for hit in &router.route(&transcript, &Limits::tools(500)).unwrap() {
            prop_assert!(hit.score() > 0.0 && hit.score() <= 1.0, "{hit:?}");
        }
    }
}
