//! What `scripts/demo` shows: the bill of the starter set's tasks with every tool, search alone and toolcue.

use std::error::Error;

use toolcue::serde_json::json;
use toolcue::{CoOccurrenceTracker, Delivery, Limits, Router, Tool, Weight};
use toolcue_eval::{Dataset, Evaluation, Policy};

const REQUEST: &str = "catch me up on my inbox";
const MODEL: &str = "claude-sonnet-5-5";
const NAMES_SHOWN: usize = 4;

/// Invented servers, with what each one manages.
const SERVERS: [(&str, &str); 9] = [
    (
        "billing",
        "plan coupon subscription payout dispute tax_rate quote mandate price meter",
    ),
    (
        "cloud",
        "instance volume snapshot subnet firewall bucket cluster gateway certificate region",
    ),
    (
        "design",
        "frame component palette font icon layer prototype mockup canvas variant",
    ),
    (
        "fleet",
        "vehicle driver trip depot fuel_card inspection trailer permit toll tyre",
    ),
    (
        "hiring",
        "candidate opening interview offer referral scorecard recruiter agency stage pool",
    ),
    (
        "learning",
        "course lesson quiz learner cohort badge syllabus tutor enrolment grade",
    ),
    (
        "monitoring",
        "alert dashboard probe incident silence rota metric trace runbook outage",
    ),
    (
        "shop",
        "product cart discount shipment gift_card collection review supplier bundle storefront",
    ),
    (
        "warehouse",
        "pallet shelf dock picker crate barcode forklift aisle stocktake carrier",
    ),
];
const ACTIONS: [&str; 6] = ["create", "get", "list", "update", "archive", "delete"];

/// Tools that the starter's tasks never call, like most of those that come with a server. Each takes about
/// 140 tokens, as those of real servers do on average.
fn other_tools() -> Vec<Tool> {
    let mut tools = Vec::new();
    for (server, things) in SERVERS {
        for thing in things.split(' ') {
            for action in ACTIONS {
                let schema = json!({"type": "object", "required": ["workspace"], "properties": {
                    "workspace": {"type": "string", "description": format!("Identifier of the {server} workspace")},
                    "id": {"type": "string", "description": format!("Identifier of the {thing}")},
                    "fields": {"type": "object", "description": format!("Attributes of the {thing}")},
                    "include": {"type": "array", "items": {"type": "string"}, "description": "Related records to return as well"},
                    "format": {"type": "string", "enum": ["summary", "full"], "description": "How much detail to return"},
                    "dry_run": {"type": "boolean", "description": "Check the request without carrying it out"},
                }});
                let description = format!("Call the {server} service to {action} a {thing}.");
                tools.push(
                    Tool::with_schema(&format!("{action}_{thing}"), &description, schema).on_server(server),
                );
            }
        }
    }
    tools
}

fn print_bills(dataset: &Dataset) -> Result<(), Box<dyn Error>> {
    let evaluation = Evaluation::new().weights([]).whole_tasks(true).model(MODEL);
    let tasks = evaluation
        .on_dataset(dataset)?
        .whole_tasks
        .ok_or("no task was played")?;
    for (name, policy) in [
        ("every tool", Policy::EveryTool),
        ("search alone", Policy::SearchAlone),
        ("toolcue", Policy::WorkingSetInline),
    ] {
        let costs = tasks.policy(policy).ok_or("a policy was not played")?;
        println!(
            "{:>7}  {name:<12}  {:>18.0}  {:>15.2}  {:>3.0}%",
            dataset.catalog.len(),
            costs.tool_tokens,
            costs.searches,
            100.0 * costs.bill
        );
    }
    Ok(())
}

fn print_working_set(dataset: &Dataset) -> Result<(), Box<dyn Error>> {
    let history = CoOccurrenceTracker::new();
    history.learn(dataset.train.iter().cloned())?;
    let builder = Router::builder(dataset.catalog.clone()).tracker(history);
    let session = builder.co_occurrence_weight(Weight::Auto).build()?.session();
    session.ask(REQUEST);
    let list = session.route(&Limits::new().working_set(Delivery::Inline))?;
    let mut hits = list.hits().to_vec();
    hits.sort_by(|a, b| b.score().total_cmp(&a.score()));
    let likeliest: Vec<_> = hits.iter().take(NAMES_SHOWN).map(|hit| hit.name()).collect();
    println!(
        "For {REQUEST:?}, the model is sent {} of {} tools.",
        hits.len(),
        dataset.catalog.len()
    );
    println!("The likeliest are {}.\n", likeliest.join(", "));
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let starter = Dataset::from_path("datasets/starter")?;
    let mut large = starter.clone();
    large.catalog = starter
        .catalog
        .tools()
        .iter()
        .cloned()
        .chain(other_tools())
        .collect();
    print_working_set(&large)?;

    println!(
        "The bill of {} tasks, after {} others were learned, at the prices and cache rules of {MODEL}:\n",
        starter.test.len(),
        starter.train.len()
    );
    println!("catalog  sending       tool tokens a call  searches a task  bill");
    print_bills(&large)?;
    print_bills(&starter)?;
    println!(
        "\nThe tasks and tools are invented: the starter set's {} tools, and {} more that its tasks never call.",
        starter.catalog.len(),
        large.catalog.len() - starter.catalog.len()
    );
    println!("No model was called.");
    println!("A small catalog is sent whole, as routing would not pay. docs/cut-the-bill.md has real tasks.");
    Ok(())
}
