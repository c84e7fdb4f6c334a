//! The hook in rig's own agent loop, with its scripted model, over more than a hundred tools.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use rig_agent::agent::{AgentBuilder, stream_to_stdout};
use rig_agent::core::message::{Message, ToolName};
use rig_agent::test_utils::{MockCompletionModel, MockStreamEvent, MockTurn};
use rig_agent::tool::server::{ToolServer, ToolServerHandle};
use rig_agent::tool::{DynamicTool, ToolErrorKind, ToolExecutionError, ToolOutput};
use serde_json::json;
use toolcue::{Call, Catalog, Delivery, Entry, Limits, Placement, Router, Tool, Transcript, Turn, Weight};
use toolcue_rig_example::{Conversation, Toolcue};

const MAIL: &str = "search my emails for the invoice";
const BROKEN: &str = "read_email";

type Ran = Arc<Mutex<Vec<String>>>;

struct Office {
    server: ToolServerHandle,
    router: Router,
    toolcue: Toolcue,
    ran: Ran,
}

fn tool(name: &str, description: &str, ran: &Ran) -> DynamicTool {
    let (own_name, ran) = (name.to_owned(), ran.clone());
    DynamicTool::new(
        ToolName::new(name).unwrap(),
        description,
        json!({"type": "object"}),
        move |_| {
            ran.lock().unwrap().push(own_name.clone());
            let fails = own_name == BROKEN;
            Box::pin(async move {
                // Lets another conversation take a step.
                tokio::task::yield_now().await;
                if fails {
                    Err(ToolExecutionError::new(ToolErrorKind::Other, "it broke"))
                } else {
                    Ok(ToolOutput::text("ok"))
                }
            })
        },
    )
}

impl Office {
    fn new(limits: Limits) -> Self {
        Self::with(limits, toolcue::CoOccurrenceTracker::new())
    }

    fn with(limits: Limits, tracker: toolcue::CoOccurrenceTracker) -> Self {
        let mut catalog = Catalog::from_path("../../datasets/starter/tools.json").unwrap();
        for verb in ["weigh", "inspect", "label", "move", "retire"] {
            for thing in "pallet forklift crate dock shelf barcode carrier manifest gate bay".split(' ') {
                catalog.insert(Tool::new(
                    &format!("{verb}_{thing}"),
                    &format!("{verb} a warehouse {thing}"),
                ));
            }
        }
        assert!(catalog.len() > 100);
        let ran = Ran::default();
        let tools = catalog
            .tools()
            .iter()
            .map(|each| tool(each.name(), each.description(), &ran));
        let server = ToolServer::new().dynamic_tools(tools.collect()).run();
        let router = Router::builder(catalog)
            .tracker(tracker)
            .co_occurrence_weight(Weight::Auto)
            .build()
            .unwrap();
        Self {
            toolcue: Toolcue::new(&server, router.clone(), limits, "gpt-5.5").unwrap(),
            server,
            router,
            ran,
        }
    }

    /// Each step is a tool's name, or `?words` for a search. Returns the tools shown at each step.
    async fn run(&self, request: &str, script: &[&str]) -> Vec<Vec<String>> {
        self.go_on(self.toolcue.conversation(), &mut Vec::new(), request, script)
            .await
    }

    async fn go_on(
        &self,
        conversation: Conversation,
        history: &mut Vec<Message>,
        request: &str,
        script: &[&str],
    ) -> Vec<Vec<String>> {
        let turns = script
            .iter()
            .enumerate()
            .map(|(id, step)| match step.strip_prefix('?') {
                Some(query) => MockTurn::tool_call(id.to_string(), "search_tools", json!({"query": query})),
                None => MockTurn::tool_call(id.to_string(), *step, json!({})),
            });
        let model = MockCompletionModel::from_turns(turns.chain([MockTurn::text("done")]));
        let agent = AgentBuilder::new(model.clone())
            .tool_server_handle(self.server.clone())
            .build();
        let reply = agent
            .prompt(request)
            .max_turns(10)
            .history(history.clone())
            .add_hook(conversation)
            .await
            .unwrap();
        assert_eq!(reply.output(), "done");
        history.extend_from_slice(reply.messages());
        let requests = model.requests().into_iter();
        requests
            .map(|request| {
                request
                    .tools
                    .iter()
                    .map(|tool| tool.name.as_str().to_owned())
                    .collect()
            })
            .collect()
    }

    fn recorded(&self) -> Vec<Call> {
        let mut calls = Vec::new();
        let visit = |entry| {
            if let Entry::Session(session) = entry {
                calls.extend(session.calls().cloned());
            }
            ControlFlow::Continue(())
        };
        self.router.tracker().for_each_entry(visit).unwrap();
        calls
    }
}

fn has(shown: &[String], name: &str) -> bool {
    shown.iter().any(|tool| tool == name)
}

#[tokio::test]
async fn the_model_sees_only_the_shortlist() {
    let shown = Office::new(Limits::tools(4)).run(MAIL, &["search_emails"]).await;
    assert_eq!(shown[0][..2], ["search_tools", "search_emails"]);
    assert_eq!((shown[0].len(), shown[1].len()), (5, 5));
}

#[tokio::test]
async fn a_miss_recovers_and_a_later_run_ranks_better() {
    let office = Office::new(Limits::tools(5));
    let earlier = office
        .run(MAIL, &["search_emails", "?weigh a pallet", "weigh_pallet"])
        .await;
    assert!(!has(&earlier[1], "weigh_pallet") && has(&earlier[2], "weigh_pallet"));
    assert_eq!(office.recorded()[1].placement, Placement::Missed);
    assert!(has(
        &office.run(MAIL, &["search_emails"]).await[1],
        "weigh_pallet"
    ));
}

#[tokio::test]
async fn a_failed_call_is_recorded_as_failed() {
    let office = Office::new(Limits::tools(5).pin(BROKEN));
    office.run(MAIL, &["search_emails", BROKEN]).await;
    assert_eq!(
        office.recorded().iter().map(Call::succeeded).collect::<Vec<_>>(),
        [true, false]
    );
}

#[tokio::test]
async fn concurrent_conversations_stay_apart() {
    let office = Office::new(Limits::tools(5).pin("*_pallet").pin("*_email*"));
    tokio::join!(
        office.run("hello", &["search_emails", "send_email"]),
        office.run("hello", &["weigh_pallet", "move_pallet"])
    );
    assert!(
        has(&office.ran.lock().unwrap()[..2], "weigh_pallet"),
        "the runs did not interleave"
    );
    let counts = json!(office.router.tracker().export());
    assert_eq!(
        counts,
        json!({"search_emails": {"send_email": 1}, "weigh_pallet": {"move_pallet": 1}})
    );
}

#[tokio::test]
async fn a_hidden_tool_runs_when_named_and_a_denied_one_never_runs() {
    let office = Office::new(Limits::tools(5).deny("retire_*"));
    office
        .run(MAIL, &["retire_gate", "retire_gate", "move_gate"])
        .await;
    assert_eq!(*office.ran.lock().unwrap(), ["move_gate"]);
    assert_eq!(office.recorded().len(), 1);
}

#[tokio::test]
async fn it_follows_a_tool_list_that_changes() {
    let office = Office::new(Limits::tools(5));
    office
        .server
        .add_dynamic_tool(tool("tune_piano", "Tune a piano", &office.ran));
    assert_eq!(office.run("tune the piano", &[]).await[0][1], "tune_piano");
    office.server.remove_tool("tune_piano");
    assert!(!has(&office.run("tune the piano", &[]).await[0], "tune_piano"));
}

#[tokio::test]
async fn a_working_set_changes_only_after_a_search() {
    let limits = Limits::tools(12).working_set(Delivery::List);
    let office = Office::new(limits.clone());
    let first = office
        .router
        .route(&Transcript::new([Turn::new(MAIL)]), &limits)
        .unwrap();
    let shown = office
        .run(
            MAIL,
            &["search_emails", "?inspect a bay", "inspect_bay", "inspect_bay"],
        )
        .await;
    assert_eq!(shown[0], [vec!["search_tools"], first.names()].concat());
    let is_same: Vec<_> = shown.windows(2).map(|pair| pair[0] == pair[1]).collect();
    assert_eq!(is_same, [true, false, true, true]);
    assert!(has(&shown[2], "inspect_bay"));
}

#[tokio::test]
async fn the_agent_goes_on_when_the_store_cannot_be_written() {
    let folder = tempfile::tempdir().unwrap();
    let store = folder.path().join("store");
    let office = Office::with(
        Limits::tools(5),
        toolcue::CoOccurrenceTracker::open(&store).unwrap(),
    );
    std::fs::write(&store, "a file in the folder's place").unwrap();
    office.run(MAIL, &["search_emails", "search_emails"]).await;
    assert_eq!(office.ran.lock().unwrap().len(), 2);
}

#[tokio::test]
async fn two_tenants_on_one_server_stay_apart() {
    let ann = Office::new(Limits::tools(5).allow(["*email*"]));
    let router = Router::builder(Catalog::default()).build().unwrap();
    let bob = Office {
        toolcue: Toolcue::new(
            &ann.server,
            router.clone(),
            Limits::tools(5).deny("*email*").pin("move_gate"),
            "gpt-5.5",
        )
        .unwrap(),
        server: ann.server.clone(),
        ran: ann.ran.clone(),
        router,
    };
    let script = ["search_emails", "move_gate"];
    tokio::join!(ann.run(MAIL, &script), bob.run(MAIL, &script));
    assert_eq!(*ann.ran.lock().unwrap(), script);
    let tools = |office: &Office| {
        office
            .recorded()
            .into_iter()
            .map(|call| call.tool)
            .collect::<Vec<_>>()
    };
    assert_eq!([tools(&ann), tools(&bob)], [["search_emails"], ["move_gate"]]);
}

#[tokio::test]
async fn a_restart_keeps_the_list_and_stores_no_request_twice() {
    let (limits, tracker) = (
        Limits::new().working_set(Delivery::List),
        toolcue::CoOccurrenceTracker::new(),
    );
    let (before, after) = (
        Office::with(limits.clone(), tracker.clone()),
        Office::with(limits, tracker.clone()),
    );
    let (conversation, mut history) = (before.toolcue.conversation(), Vec::new());
    let script = ["?inspect a bay", "inspect_bay"];
    let earlier = before
        .go_on(conversation.clone(), &mut history, MAIL, &script)
        .await;
    let resumed = after
        .toolcue
        .resume(toolcue::Scope::default(), conversation.state());
    let later = after
        .go_on(resumed, &mut history, "thanks", &["inspect_bay"])
        .await;
    assert!(later[0].starts_with(&earlier[2]), "{earlier:?} {later:?}");
    assert!(has(&later[0], "inspect_bay"));
    assert_eq!(tracker.stats().unwrap().turns, 2);
}

#[tokio::test]
async fn a_streamed_run_is_narrowed_and_recorded() {
    let office = Office::new(Limits::tools(4));
    let events = [
        MockStreamEvent::tool_call("1", "search_emails", json!({})),
        MockStreamEvent::text("done"),
    ];
    let turns = events.map(|event| [event, MockStreamEvent::final_response_with_default_usage()]);
    let model = MockCompletionModel::from_stream_turns(turns);
    let agent = AgentBuilder::new(model.clone())
        .tool_server_handle(office.server.clone())
        .build();
    let mut stream = agent
        .prompt(MAIL)
        .max_turns(10)
        .add_hook(office.toolcue.conversation())
        .stream();
    assert_eq!(stream_to_stdout(&mut stream).await.unwrap().output(), "done");
    assert_eq!(model.requests()[0].tools.len(), 5);
    assert_eq!(office.recorded()[0].placement, Placement::Rank(1));
}

/// Two runs of one conversation with a restart between them, the second of them streamed.
#[tokio::test]
async fn with_no_options_every_request_begins_with_the_one_before() {
    let mut prices = toolcue::Prices::default();
    prices.miss = 100.0;
    let [before, after] = [(); 2].map(|()| Office::new(Limits::new().prices(prices)));
    let wrapped = |name: &str| json!({"name": name, "arguments": {}});
    let first = MockCompletionModel::from_turns([
        MockTurn::tool_call("1", "search_tools", json!({"query": "inspect_bay"})),
        MockTurn::tool_call("2", "call_tool", wrapped("inspect_bay")),
        MockTurn::text("done"),
    ]);
    let agent = AgentBuilder::new(first.clone())
        .tool_server_handle(before.server.clone())
        .build();
    let conversation = before.toolcue.conversation();
    let reply = agent
        .prompt(MAIL)
        .max_turns(5)
        .add_hook(conversation.clone())
        .await
        .unwrap();

    let end = MockStreamEvent::final_response_with_default_usage;
    let second = MockCompletionModel::from_stream_turns([
        [
            MockStreamEvent::tool_call("3", "call_tool", wrapped("inspect_bay")),
            end(),
        ],
        [MockStreamEvent::text("done"), end()],
    ]);
    let agent = AgentBuilder::new(second.clone())
        .tool_server_handle(after.server.clone())
        .build();
    let resumed = after
        .toolcue
        .resume(toolcue::Scope::default(), conversation.state());
    let prompt = agent
        .prompt("again")
        .max_turns(5)
        .history(reply.messages().to_vec())
        .add_hook(resumed);
    stream_to_stdout(&mut prompt.stream()).await.unwrap();

    let requests = [first.requests(), second.requests()].concat();
    assert!(requests.len() == 5 && requests[0].tools.len() < 20);
    for pair in requests.windows(2) {
        assert_eq!(pair[0].tools, pair[1].tools);
        assert!(pair[1].chat_history.starts_with(&pair[0].chat_history));
    }
    for office in [before, after] {
        assert_eq!(*office.ran.lock().unwrap(), ["inspect_bay"]);
    }
}
