//! One test for each kind of request that tool searches get wrong.

use serde_json::json;
use toolcue::{Catalog, Tool, Verdict};

use crate::support::*;

#[track_caller]
fn assert_finds(catalog: Catalog, request: &str, wanted: &[&str]) {
    for weight in ["0", "auto"] {
        let shortlist = route(&router(catalog.clone(), weight), request, &[]);
        let mut first: Vec<_> = shortlist.names().into_iter().take(wanted.len()).collect();
        first.sort_unstable();
        assert_eq!(
            (&first[..], shortlist.verdict()),
            (wanted, Verdict::Good),
            "{request:?} at {weight}: {shortlist:?}"
        );
    }
}

fn bakery() -> Catalog {
    catalog(&[
        (
            "bake_loaf",
            "Runs the oven through a full programme of steam, browning and cooling for one tray",
        ),
        ("bake_loaf_twice", "Calls bake_loaf, and then bake_loaf again"),
        (
            "proof_dough",
            "Do this before bake_loaf: the loaf must rise before you bake it",
        ),
        ("tare", "Zeroes the scales"),
        ("select_flour", "Select the flour for a loaf or dough"),
    ])
}

#[test]
fn an_exact_name_beats_the_tools_that_mention_it() {
    assert_finds(bakery(), "bake_loaf", &["bake_loaf"]);
    assert_finds(bakery(), " `bake_loaf` ", &["bake_loaf"]);
}

#[test]
fn every_listed_name_is_found() {
    for request in [
        "select:tare,bake_loaf,proof_dough",
        "tare, bake_loaf, proof_dough",
        "tare bake_loaf proof_dough",
    ] {
        assert_finds(bakery(), request, &["bake_loaf", "proof_dough", "tare"]);
    }
}

#[test]
fn a_name_is_found_without_its_server() {
    let served = bakery()
        .tools()
        .iter()
        .map(|tool| tool.clone().on_server("mcp__corner-shop"))
        .collect();
    assert_finds(served, "bake_loaf", &["mcp__corner-shop__bake_loaf"]);
}

#[test]
fn camel_case_and_acronyms_are_split() {
    let tools = catalog(&[
        ("exportPDFReport", "Saves"),
        ("exportCSVReport", "Saves"),
        ("mergePDFs", "Joins"),
    ]);
    assert_finds(tools.clone(), "the report as a pdf", &["exportPDFReport"]);
    assert_finds(tools, "merge some pdfs", &["mergePDFs"]);
}

#[test]
fn separators_do_not_matter() {
    let tools = catalog(&[
        ("fleet.van-log.add", "Notes a trip"),
        ("fleet.van-log.add-all", "Add to the fleet van log"),
    ]);
    for request in ["fleet_van_log_add", "fleet/van/log/add", "FleetVanLogAdd"] {
        assert_finds(tools.clone(), request, &["fleet.van-log.add"]);
    }
}

#[test]
fn inflections_match() {
    let tools = catalog(&[
        ("ship_box", "Sends it off"),
        ("weigh_box", "Tells grams"),
        ("ship_tube", "Sends it off"),
    ]);
    assert_finds(tools, "shipping boxes", &["ship_box"]);
}

#[test]
fn text_without_spaces_matches() {
    let tools = catalog(&[
        ("a", "查询航班状态"),
        ("b", "预订机票并选择座位"),
        ("c", "会議室を予約する"),
        ("d", "메일을 보냅니다"),
    ]);
    assert_finds(tools.clone(), "请帮我查一下航班的状态", &["a"]);
    assert_finds(tools.clone(), "明日の会議室を予約して", &["c"]);
    assert_finds(tools, "메일 보내줘", &["d"]);
}

#[test]
fn accents_match_however_they_are_spelt() {
    let tools = catalog(&[
        ("a", "Réserve une chambre d’hôtel"),
        ("b", "Réserve une table"),
        ("c", "Größe ändern"),
    ]);
    for request in ["reserve hotel", "re\u{301}serve ho\u{302}tel", "RÉSERVE HÔTEL"] {
        assert_finds(tools.clone(), request, &["a"]);
    }
    assert_finds(tools, "grosse andern", &["c"]);
}

#[test]
fn other_scripts_match() {
    let tools = catalog(&[
        ("a", "Отправляет письма."),
        ("b", "Δείχνει τον καιρό"),
        ("c", "मौसम बताता है"),
        ("d", "إرسال رسالة"),
    ]);
    for (request, wanted) in [
        ("«ПИСЬМО»?", "a"),
        ("ΚΑΙΡΟΣ", "b"),
        ("मौसम?", "c"),
        ("رسالة،", "d"),
    ] {
        assert_finds(tools.clone(), request, &[wanted]);
    }
}

#[test]
fn a_typo_is_corrected() {
    let tools = catalog(&[
        ("open_window", "Opens it"),
        ("open_greenhouse", "Unlocks the glass shed"),
        ("open_gate", "Opens it"),
    ]);
    for request in [
        "open greenhuose",
        "open grenhouse",
        "open greenhousse",
        "open greenhoyse",
    ] {
        assert_finds(tools.clone(), request, &["open_greenhouse"]);
    }
}

#[test]
fn a_servers_name_does_not_drown_the_task() {
    let tools = catalog(&[
        (
            "north-star-mail-desk__help",
            "About North Star Mail Desk and the north-star-mail-desk plans",
        ),
        ("north-star-mail-desk__snooze", "Hides a thread for a while"),
        ("north-star-mail-desk__pin", "Keeps a thread on top"),
        ("clock__snooze_alarm", "Snooze for nine minutes"),
    ]);
    assert_finds(
        tools,
        "north-star-mail-desk snooze",
        &["north-star-mail-desk__snooze"],
    );
}

#[test]
fn a_word_that_every_tool_has_still_counts() {
    let tools = catalog(&[
        ("a", "Open a ticket"),
        ("b", "Close a ticket"),
        ("c", "Assign a ticket"),
    ]);
    assert_finds(tools, "ticket", &["a", "b", "c"]);
}

#[test]
fn a_wordy_tool_does_not_beat_the_one_named_for_the_task() {
    let guide =
        "How to renew a permit: to renew the permit, bring the old permit. Renew early, as a permit lapses";
    assert_finds(
        catalog(&[("handbook", guide), ("renew_permit", "Adds a year")]),
        "renew my permit",
        &["renew_permit"],
    );
}

#[test]
fn the_plain_tool_beats_its_longer_siblings() {
    let tools = catalog(&[
        ("project_labels_delete", "Delete a project label"),
        ("project_member_roles_delete", "Delete a project member role"),
        ("deleteProjectHook", "Delete a project hook"),
        (
            "projects_delete",
            "Removes everything for good, with its boards and files",
        ),
        ("projects_list", "Shows them"),
    ]);
    assert_finds(tools.clone(), "delete a project", &["projects_delete"]);
    assert_finds(tools, "delete a project label", &["project_labels_delete"]);
}

#[test]
fn a_word_does_not_match_inside_another() {
    let tools = catalog(&[
        ("scatter_plot", "Locates categories"),
        ("feed_pet", "Gives the cat its dinner"),
    ]);
    assert_eq!(route(&router(tools, "auto"), "cat", &[]).names(), ["feed_pet"]);
}

#[test]
fn filler_does_not_outweigh_the_noun() {
    let tools = catalog(&[
        ("list_rooms", "Get a list of all the rooms you can show"),
        ("hive_register", "Hives and their queens"),
    ]);
    assert_finds(
        tools,
        "could you please show me a list of all the hives",
        &["hive_register"],
    );
}

#[test]
fn a_word_is_found_deep_in_the_parameters() {
    let schema =
        json!({"properties": {"legs": {"items": {"properties": {"meal": {"enum": ["kosher", "vegan"]}}}}}});
    let tools = [
        Tool::with_schema("book_flight", "Buys a seat", schema),
        Tool::new("find_flight", "Lists a flight"),
    ];
    assert_finds(Catalog::new(tools), "vegan flight", &["book_flight"]);
}

#[test]
fn the_request_picks_among_servers() {
    let tools = ["eu", "asia", "brazil"]
        .map(|server| Tool::new("restart_node", "Reboots a machine").on_server(server));
    assert_finds(
        Catalog::new(tools),
        "restart the node in brazil",
        &["brazil__restart_node"],
    );
}

#[test]
fn aliases_and_tags_are_searched() {
    let tools = [
        Tool::new("fs_rm", "Unlinks")
            .with_aliases(["trash"])
            .with_tags(["cleanup"]),
        Tool::new("fs_ls", "Lists"),
    ];
    for request in ["trash", "cleanup job"] {
        assert_finds(Catalog::new(tools.clone()), request, &["fs_rm"]);
    }
}

#[test]
fn function_words_alone_match_nothing() {
    let shortlist = route(
        &router(office(), "auto"),
        "paint the fence of a neighbour in the rain",
        &[],
    );
    assert_eq!((shortlist.verdict(), shortlist.hits().len()), (Verdict::None, 0));
}

#[test]
fn one_incidental_word_is_a_weak_match_and_still_listed() {
    let shortlist = route(
        &router(office(), "auto"),
        "prune oak branch rent chainsaw ladder helmet",
        &[],
    );
    assert_eq!(
        (shortlist.verdict(), shortlist.names()),
        (Verdict::Weak, vec!["git__delete_branch"])
    );
}

#[test]
fn a_null_description_or_schema_does_not_hide_a_tool() {
    let tools = json!([{"name": "wind_clock", "description": null, "inputSchema": null}, {"name": "chime", "description": "The clock"}]);
    assert_finds(
        Catalog::from_value(&tools).unwrap(),
        "wind up the clock",
        &["wind_clock"],
    );
}

#[test]
fn a_word_is_found_behind_a_recursive_reference() {
    let part = json!({"properties": {"child": {"$ref": "#/$defs/Part"}, "torque": {}, "gone": {"$ref": "#/nowhere"}}});
    let schema = json!({"properties": {"root": {"$ref": "#/$defs/Part"}}, "$defs": {"Part": part}});
    assert_finds(
        Catalog::new([Tool::with_schema("assemble", "", schema), Tool::new("paint", "")]),
        "torque",
        &["assemble"],
    );
}

#[test]
fn a_common_verb_alone_is_a_weak_match_for_a_request_with_a_subject() {
    let verdict = |request| route(&router(office(), "auto"), request, &[]).verdict();
    assert_eq!(
        ["send a fax", "Create a playlist"].map(verdict),
        [Verdict::Weak; 2]
    );
    assert_eq!(["send", "send a message"].map(verdict), [Verdict::Good; 2]);
}

#[test]
fn an_exact_name_is_found_even_without_letters_or_at_great_length() {
    let long = "sync_".repeat(40) + "x";
    let tools = catalog(&[("+", "Adds"), (&long, ""), ("sync_x", "")]);
    assert_finds(tools.clone(), "+", &["+"]);
    assert_finds(tools, &long, &[&long]);
}
