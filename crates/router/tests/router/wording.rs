//! Requests as people type them: other words, other spellings, and text that is not the request.

use serde_json::json;
use toolcue::{Catalog, Tool};

use crate::support::*;

#[track_caller]
fn assert_first(catalog: &Catalog, request: &str, wanted: &str) {
    for weight in ["0", "auto"] {
        let shortlist = route(&router(catalog.clone(), weight), request, &[]);
        assert_eq!(
            shortlist.names().first(),
            Some(&wanted),
            "{request:?} at {weight}: {:?}",
            scores(&shortlist)
        );
    }
}

fn library() -> Catalog {
    catalog(&[
        ("create_loan", "Lends a book to a reader"),
        ("delete_loan", "Strikes a loan from the register"),
        ("get_loan", "Returns one loan"),
        ("update_loan", "Sets a new due date for a loan"),
        (
            "pay_fine",
            "Takes the money that a reader owes for an overdue book",
        ),
        ("print_card", "Prints a reader's card"),
        ("summarize_text", "Shortens a text"),
        ("download_page", "Returns the text at a URL"),
    ])
}

#[test]
fn a_verbs_synonym_finds_its_tool_and_the_verb_itself_wins() {
    assert_first(&library(), "erase that loan", "delete_loan");
    assert_first(&library(), "please amend my loan", "update_loan");
    assert_first(&library(), "show the loan", "get_loan");
    let both = catalog(&[("delete_tag", "For a tag"), ("remove_tag", "For a tag")]);
    assert_first(&both, "remove a tag", "remove_tag");
    assert_first(&both, "delete a tag", "delete_tag");
}

#[test]
fn a_synonym_that_siblings_share_does_not_bring_the_destructive_one_first() {
    let shortlist = route(
        &router(starter_catalog(), "0"),
        "put a meeting in the calendar",
        &[],
    );
    assert!(score_of(&shortlist, "create_event") > score_of(&shortlist, "cancel_event"));
}

#[test]
fn nouns_have_synonyms_and_short_forms() {
    let tools = catalog(&[
        ("list_images", ""),
        ("list_virtual_machines", ""),
        ("list_repos", ""),
        ("list_dms", ""),
        ("list_direct_debits", ""),
    ]);
    assert_first(&tools, "list my photos", "list_images");
    assert_first(&tools, "list VMs", "list_virtual_machines");
    assert_first(&tools, "list repositories", "list_repos");
    assert_first(&tools, "list direct messages", "list_dms");
}

#[test]
fn a_compound_matches_apart_and_together() {
    let tools = catalog(&[
        ("get_time", ""),
        ("get_timesheet", ""),
        ("get_check_list", ""),
        ("get_air", ""),
    ]);
    assert_first(&tools, "get my time sheets", "get_timesheet");
    assert_first(&tools, "get my time-sheet", "get_timesheet");
    assert_first(&tools, "get the checklist", "get_check_list");
}

#[test]
fn british_and_american_spellings_match_in_a_request_of_any_length() {
    let tools = catalog(&[
        ("organize", ""),
        ("favourites", ""),
        ("find_center", ""),
        ("add_row", ""),
    ]);
    let padding =
        "Good morning, before lunch today and ahead of Friday's big quarterly board dinner downtown";
    assert_first(&tools, &format!("{padding}, keep organising"), "organize");
    assert_first(&tools, &format!("{padding}, my favorite"), "favourites");
    assert_first(&tools, &format!("{padding}, the centre"), "find_center");
}

#[test]
fn a_few_words_without_spaces_are_a_short_request_whose_best_match_comes_first() {
    let tools = catalog(&[
        ("a", "显示今天的新闻"),
        ("b", "删除过期的会议记录"),
        ("c", "创建会议"),
    ]);
    assert_first(&tools, "请把今天的会议记录删除", "b");
}

#[test]
fn other_european_languages_match_across_endings() {
    let tools = catalog(&[
        ("a", "Cancela una factura"),
        ("b", "Imprime un documento"),
        ("c", "Prüft eine Rechnung"),
    ]);
    assert_first(&tools, "imprimir", "b");
    assert_first(&tools, "Rechnungen", "c");
}

#[test]
fn text_that_the_user_did_not_type_does_not_outvote_the_request() {
    let pasted = "The reader must pay the fine that she owes for an overdue book, and the money is due before \
                  we print a card, set a new due date for the loan or strike it from the register";
    for request in [
        format!("<house_rules kind=\"x\">{pasted}</house_rules> Summarize the thread"),
        format!("Summarize\n```\n{pasted}\n```"),
        format!("Summarize “{pasted}”"),
        format!("> {pasted}\nSummarize"),
        format!("Summarize this letter:\r\n\r\n{pasted}"),
        format!("<notes>{pasted}</notes><user_query>Summarize</user_query>"),
    ] {
        assert_first(&library(), &request, "summarize_text");
    }
    assert_first(
        &library(),
        "look at http://town.example/reader/loan/pay-fine",
        "download_page",
    );
}

#[test]
fn a_request_that_is_all_background_or_a_list_is_read_in_full() {
    assert_first(&library(), "```print a card```", "print_card");
    assert_first(
        &library(),
        "Do this:\n- pay the overdue fine that the reader owes",
        "pay_fine",
    );
}

#[test]
fn a_negative_word_hides_no_tool() {
    assert_first(&library(), "why don't you print the card", "print_card");
    assert_first(&library(), "don't forget to delete the loan", "delete_loan");
    let phone = catalog(&[
        ("never_sleep", "Keeps the screen on"),
        ("dim", "Darkens the screen"),
    ]);
    assert_first(&phone, "set the screen to never sleep", "never_sleep");
}

#[test]
fn a_word_that_every_tool_takes_finds_the_tool_that_is_named_for_it() {
    let scope = json!({"properties": {"branch": {"description": "The branch of the library to use"}}});
    let mut tools = catalog(&[("branch_index", "Gives all branches")]);
    for verb in ["show", "add", "renew", "print", "count", "sort"] {
        for noun in ["loan", "card", "shelf", "reader"] {
            tools.insert(Tool::with_schema(
                &format!("{noun}_{verb}"),
                "For a branch",
                scope.clone(),
            ));
        }
    }
    assert_first(&tools, "show me my branches", "branch_index");
}

#[test]
fn a_files_extension_stands_for_its_kind() {
    let tools = catalog(&[("open_image", ""), ("open_spreadsheet", ""), ("open_door", "")]);
    assert_first(&tools, "open budget.xlsx", "open_spreadsheet");
    assert_first(&tools, "open IMG_22.JPG", "open_image");
}

#[test]
fn a_tool_is_not_found_by_what_it_says_that_it_is_not_for() {
    let tools = catalog(&[
        (
            "read_note",
            "Reads a note. Should NOT be used for .pdf scans or receipts. Fast",
        ),
        ("read_paper", "Reads scans"),
    ]);
    assert_first(&tools, "pdf scans of receipts", "read_paper");
    assert_first(&tools, "fast", "read_note");
}

#[test]
fn signs_tell_tools_apart() {
    let linters = catalog(&[
        ("a", "Lints C"),
        ("b", "Lints C#"),
        ("check_cpp", "Lints"),
        ("d", "Lints F#"),
    ]);
    for (request, wanted) in [
        ("lint c", "a"),
        ("lint csharp", "b"),
        ("lint C++", "check_cpp"),
        ("lint F#", "d"),
    ] {
        assert_first(&linters, request, wanted);
    }
}

#[test]
fn a_large_body_does_not_outvote_the_verb() {
    let field = json!({"description": "A list of the crate's parts. Each crate in the list is a crate"});
    let properties: serde_json::Map<_, _> = (0..30).map(|at| (format!("crate{at}"), field.clone())).collect();
    let body = json!({"type": "object", "properties": properties});
    let mut tools = catalog(&[("listDepotV2Crate", "list or watch objects of kind Crate")]);
    for verb in ["create", "patch", "replace"] {
        tools.insert(Tool::with_schema(
            &format!("{verb}DepotV2Crate"),
            &format!("{verb} a Crate"),
            body.clone(),
        ));
    }
    assert_first(&tools, "list crates", "listDepotV2Crate");
}
