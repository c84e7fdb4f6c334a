//! Embeddings, with the real English model.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex};

use toolcue::{
    Catalog, CoOccurrenceTracker, Delivery, EmbedResult, Embedder, Error, Forget, Limits, Outcome, Router,
    RouterBuilder, Tool, Transcript, Turn, Verdict,
};
use toolcue_embed::Model;

use crate::support::*;

static ENGLISH: LazyLock<Model> = LazyLock::new(|| Model::load("english").unwrap());

/// The English model, as a user's own that notes what it is asked and can be made to fail.
#[derive(Default)]
struct Watched {
    texts: Mutex<Vec<String>>,
    is_down: AtomicBool,
    key: Option<String>,
}

impl Watched {
    /// With a key that no earlier run has cached anything under.
    fn with_new_key() -> [Arc<Self>; 2] {
        let key = Some(format!("test {:?}", std::time::SystemTime::now()));
        [(); 2].map(|()| {
            Arc::new(Self {
                key: key.clone(),
                ..Self::default()
            })
        })
    }

    fn take_texts(&self) -> Vec<String> {
        std::mem::take(&mut self.texts.lock().unwrap())
    }
}

impl Embedder for Watched {
    fn embed(&self, texts: &[&str]) -> EmbedResult {
        if self.is_down.load(Relaxed) {
            return Err("the line is dead".into());
        }
        self.texts
            .lock()
            .unwrap()
            .extend(texts.iter().map(|&text| text.to_owned()));
        ENGLISH.embed(texts)
    }

    fn cache_key(&self) -> Option<&str> {
        self.key.as_deref()
    }
}

/// The vectors for so many texts.
type Answer = fn(usize) -> Vec<Vec<f32>>;

struct Fixed(Answer);

impl Embedder for Fixed {
    fn embed(&self, texts: &[&str]) -> EmbedResult {
        Ok(self.0(texts.len()))
    }
}

fn home() -> Catalog {
    catalog(&[
        ("get_forecast", "The weather for a town and a day"),
        ("order_pizza", "Has a restaurant deliver food"),
        ("call_taxi", "Sends a car with a driver"),
        ("play_music", "Starts a playlist on the speakers"),
        ("lock_door", "Turns the key"),
        ("routine_seven", "Runs the seventh scene"),
    ])
}

fn with(embedder: &Arc<Watched>, catalog: Catalog) -> RouterBuilder {
    builder(catalog, "auto").embeddings(Arc::clone(embedder) as _)
}

fn first(router: &Router, request: &str) -> Option<String> {
    route(router, request, &[])
        .names()
        .first()
        .map(|&name| name.to_owned())
}

#[test]
fn a_request_finds_the_tool_that_it_means_with_no_word_in_common() {
    let (by_words, by_meaning) = (
        router(home(), "auto"),
        with(&Arc::default(), home()).build().unwrap(),
    );
    for (request, wanted) in [
        ("will it rain?", "get_forecast"),
        ("I am hungry", "order_pizza"),
        ("I need a cab", "call_taxi"),
    ] {
        assert_eq!(first(&by_words, request), None);
        assert_eq!(first(&by_meaning, request).unwrap(), wanted);
    }
    let why = route(&by_meaning, "I am hungry", &[]).hits()[0]
        .explanation()
        .to_string();
    assert!(why.contains("in meaning"), "{why}");
}

#[test]
fn a_working_set_holds_the_tool_that_is_meant() {
    let mut tools = home();
    for number in 0..40 {
        // Parameters cost tokens, and are not embedded.
        let schema = serde_json::json!({"type": "object", "description": "x".repeat(20_000)});
        tools.insert(Tool::with_schema(
            &format!("ledger{number}"),
            "Balances the books",
            schema,
        ));
    }
    let router = with(&Arc::default(), tools).build().unwrap();
    let list = route_within(
        &router,
        "I am hungry",
        &[],
        &Limits::new().working_set(Delivery::List).k(1),
    );
    assert_eq!(list.names(), ["order_pizza"]);
}

#[test]
fn past_requests_are_found_by_meaning_and_embedded_once() {
    let (folder, [model, after_restart]) = (tempfile::tempdir().unwrap(), Watched::with_new_key());
    let learner = builder(home(), "0").store(folder.path()).build().unwrap();
    let tasks = [
        ("I am going to bed", "routine_seven"),
        ("something to eat", "order_pizza"),
        ("some jazz", "play_music"),
    ];
    let runs = (0..60).map(|run| {
        let (request, tool) = tasks[run % tasks.len()];
        Transcript::new([turn(request, &[tool])]).named(run.to_string())
    });
    learner.tracker().learn(runs).unwrap();
    let router = with(&model, home()).store(folder.path()).build().unwrap();
    let shortlist = route(&router, "time for sleep", &[]);
    assert_eq!(shortlist.names()[0], "routine_seven");
    assert!(
        shortlist.hits()[0]
            .explanation()
            .to_string()
            .contains("of like meaning")
    );

    // The fit has seen only routines, and must still go by what descriptions mean.
    assert_eq!(first(&router, "I need a cab").unwrap(), "call_taxi");
    assert_eq!(first(&router, "I need to sleep now").unwrap(), "routine_seven");

    with(&after_restart, home()).store(folder.path()).build().unwrap();
    assert_eq!(after_restart.take_texts(), [""; 0]);
}

#[test]
fn a_forget_removes_its_own_vectors_and_leaves_the_others() {
    let (folder, [model, after_restart]) = (tempfile::tempdir().unwrap(), Watched::with_new_key());
    let tracker = CoOccurrenceTracker::open(&folder).unwrap();
    let sentences = |run| {
        [
            format!("It is evening number {run} in this house."),
            format!("Some jazz would be just right for {run}."),
        ]
    };
    let runs = (0..40).map(|run| {
        Transcript::new([turn(&sentences(run).join(" "), &["play_music"])]).named(run.to_string())
    });
    tracker.learn(runs).unwrap();
    with(&model, home()).store(folder.path()).build().unwrap();
    let before = vector_bytes(folder.path());
    tracker.forget(&Forget::session("3")).unwrap();
    // The request and its two sentences each have a vector of 384 bytes.
    assert_eq!((before - vector_bytes(folder.path())) / 384, 3);

    with(&after_restart, home()).store(folder.path()).build().unwrap();
    // A fit also embeds searches that it makes up from words of the history.
    let mut embedded_again = after_restart.take_texts();
    embedded_again
        .retain(|text| (0..40).any(|run| sentences(run).join(" ") == *text || sentences(run).contains(text)));
    assert_eq!(embedded_again, [""; 0]);
}

fn vector_bytes(store: &Path) -> u64 {
    let files = std::fs::read_dir(store).unwrap().map(Result::unwrap);
    let vectors = files.filter(|file| file.file_name().to_string_lossy().contains("vectors"));
    vectors.map(|file| file.metadata().unwrap().len()).sum()
}

#[test]
fn a_request_that_is_forgotten_during_a_fit_leaves_no_vector() {
    const PRIVATE: &str = "I am going to bed";
    struct ForgetsMeanwhile(CoOccurrenceTracker);

    impl Embedder for ForgetsMeanwhile {
        fn embed(&self, texts: &[&str]) -> EmbedResult {
            if texts.contains(&PRIVATE) {
                self.0.forget(&Forget::session("private"))?;
                assert_eq!(self.0.stats()?.calls, 30);
            }
            ENGLISH.embed(texts)
        }

        fn cache_key(&self) -> Option<&str> {
            Some("forgets meanwhile")
        }
    }

    let folder = tempfile::tempdir().unwrap();
    let tracker = CoOccurrenceTracker::open(&folder).unwrap();
    let private = Transcript::new([turn(PRIVATE, &["routine_seven"])]).named("private");
    let others =
        (0..30).map(|run| Transcript::new([turn("some jazz", &["play_music"])]).named(run.to_string()));
    tracker.learn([private].into_iter().chain(others)).unwrap();
    let model = Arc::new(ForgetsMeanwhile(tracker.clone()));
    builder(home(), "auto")
        .embeddings(model)
        .tracker(tracker.clone())
        .build()
        .unwrap();
    assert_eq!(tracker.stats().unwrap().calls, 30);
    assert_eq!(vector_bytes(folder.path()), 0);
}

#[test]
fn only_new_tools_are_embedded_and_a_request_once_a_turn() {
    let [model, after_restart] = Watched::with_new_key();
    let router = with(&model, home()).build().unwrap();
    assert_eq!(model.take_texts().len(), home().len());
    router.insert(Tool::new("water_plants", "Opens the valve"));
    assert_eq!(model.take_texts(), ["water plants: Opens the valve"]);
    with(&after_restart, router.catalog()).build().unwrap();
    assert_eq!(after_restart.take_texts(), [""; 0]);

    let session = router.session();
    for request in ["I am hungry", "and a cab"] {
        session.ask(request);
        for _ in 0..3 {
            session.route(&Limits::new()).unwrap();
            session.record("order_pizza", Outcome::Ok).unwrap();
        }
        assert_eq!(model.take_texts(), [request]);
    }
}

#[test]
fn a_failure_is_an_error_at_the_start_and_later_costs_only_the_signal() {
    let model = Arc::<Watched>::default();
    let router = with(&model, home()).build().unwrap();
    model.is_down.store(true, Relaxed);
    let error = with(&model, home()).build().unwrap_err();
    assert!(matches!(error, Error::Embeddings { .. }) && error.to_string().contains("the line is dead"));

    router.insert(Tool::new("water_plants", "Irrigates the garden"));
    let by_words = crate::support::router(router.catalog(), "auto");
    assert_eq!(
        scores(&route(&router, "lock up", &[])),
        scores(&route(&by_words, "lock up", &[]))
    );
    route_within(
        &router,
        "lock up",
        &[],
        &Limits::new().working_set(Delivery::List),
    );
    model.is_down.store(false, Relaxed);
    assert_eq!(first(&router, "my roses are dry").unwrap(), "water_plants");
}

#[test]
fn vectors_that_cannot_be_used_are_refused() {
    let answers: [(Answer, &str); 4] = [
        (|_| vec![vec![1.0]], "1 vectors for 6 texts"),
        (|texts| vec![vec![f32::NAN]; texts], "other than numbers"),
        (|texts| vec![Vec::new(); texts], "empty"),
        (
            |texts| (1..=texts).map(|length| vec![1.0; length]).collect(),
            "differ in length",
        ),
    ];
    for (answer, fault) in answers {
        let error = builder(home(), "auto")
            .embeddings(Arc::new(Fixed(answer)))
            .build()
            .unwrap_err();
        assert!(error.to_string().contains(fault), "{error}");
    }
    let zeros = builder(home(), "auto").embeddings(Arc::new(Fixed(|texts| vec![vec![0.0; 4]; texts])));
    assert_eq!(
        first(&zeros.build().unwrap(), "lock the door").unwrap(),
        "lock_door"
    );
}

#[test]
fn the_verdict_doubts_a_tool_that_only_shares_a_word() {
    let router = with(&Arc::default(), home()).build().unwrap();
    let verdict = |request| {
        router
            .route(&Transcript::new([Turn::new(request)]), &Limits::new())
            .unwrap()
            .verdict()
    };
    assert_eq!(
        verdict("what will the weather be in Leeds tomorrow?"),
        Verdict::Good
    );
    assert_eq!(verdict("rotate the API key"), Verdict::Weak);
}

/// The first four values of a vector, as ONNX Runtime gives them for this model with 8-bit weights.
#[test]
fn the_model_agrees_with_another_engine_whatever_else_is_in_the_batch() {
    let text = "make a folder for my holiday photos";
    let alone = ENGLISH.embed(&[text]).unwrap().remove(0);
    for (found, wanted) in alone.iter().zip([0.229, 0.005, -0.078, 0.346]) {
        assert!((found - wanted).abs() < 0.04, "{:?}", &alone[..4]);
    }
    let long = "word ".repeat(5_000);
    assert_eq!(ENGLISH.embed(&["", &long, text, &long, &long]).unwrap()[2], alone);
}

#[test]
fn a_model_that_cannot_be_had_is_named_with_the_cause() {
    let folder = tempfile::tempdir().unwrap();
    let fault = |name: &str| Model::load(name).unwrap_err().to_string();
    assert!(fault("englsh").contains("use english, multilingual"));
    assert!(fault("../no/such/folder").contains("a folder that exists"));
    assert!(fault(folder.path().to_str().unwrap()).contains("config.json"));
    std::fs::write(folder.path().join("config.json"), r#"{"model_type": "mpnet"}"#).unwrap();
    assert!(fault(folder.path().to_str().unwrap()).contains("\"mpnet\""));
}
