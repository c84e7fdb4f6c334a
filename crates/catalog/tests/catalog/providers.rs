use serde_json::json;
use toolcue_catalog::{Catalog, O200k, Provider, TokenCounter, Tool};

use crate::read;

#[test]
fn a_definition_comes_back_with_its_unknown_fields_in_their_order() {
    let text = r#"{"z-vendor":{"b":1,"a":0.1},"inputSchema":{"type":"object"},"name":"fire","_meta":null}"#;
    let catalog: Catalog = text.parse().unwrap();
    let tool = catalog.tools()[0]
        .clone()
        .with_aliases(["bake"])
        .with_tags(["hot"]);
    assert_eq!(tool.definition().to_string(), text);
    assert_eq!(tool.definition_for(Provider::Mcp).to_string(), text);
    assert_eq!(
        (tool.aliases(), tool.tags()),
        (&["bake".to_owned()][..], &["hot".to_owned()][..])
    );
}

#[test]
fn a_definition_converts_to_each_provider() {
    let catalog = read(
        &json!({"functionDeclarations": [{"name": "fire", "description": "Heats",
        "parameters": {"type": "OBJECT", "properties": {"type": {"type": "STRING"}}}}]}),
    );
    let schema = json!({"type": "object", "properties": {"type": {"type": "string"}}});
    for (provider, pointer) in [
        (Provider::Mcp, "/inputSchema"),
        (Provider::OpenAi, "/function/parameters"),
        (Provider::OpenAiResponses, "/parameters"),
        (Provider::Anthropic, "/input_schema"),
    ] {
        assert_eq!(
            catalog.tools()[0].definition_for(provider).pointer(pointer),
            Some(&schema),
            "{provider}"
        );
        assert_eq!(provider.to_string().parse::<Provider>().unwrap(), provider);
    }
    assert_eq!(
        catalog.tools()[0].definition_for(Provider::Gemini),
        catalog.tools()[0].definition()
    );
}

#[test]
fn logged_names_are_matched_exactly_then_without_mcp_then_by_a_unique_tail() {
    let catalog: Catalog = ["git__status", "git__log", "hg__log", "add"]
        .map(|name| Tool::new(name, ""))
        .into_iter()
        .collect();
    let resolved = |name| catalog.resolve(name).map(Tool::name);
    assert_eq!(resolved("mcp__git__status"), Some("git__status"));
    assert_eq!(resolved("status"), Some("git__status"));
    assert_eq!(resolved("mcp__git__add"), Some("add"));
    assert_eq!(resolved("mcp__hg__log"), Some("hg__log"));
    assert_eq!(resolved("log"), None);
}

#[test]
fn tokens_are_counted_even_in_a_very_long_run() {
    assert_eq!(O200k::new().count("hello world"), 2);
    assert!((100_000..=1_200_000).contains(&O200k::new().count(&"7".repeat(1_200_000))));
}

#[test]
fn names_that_a_host_respelt_are_matched_if_only_one_tool_fits() {
    let names = [
        "my-shop__notes.add",
        "other__notes_add",
        "my-shop__refund-order",
        "a.b",
        "a-b",
        "get-weather",
    ];
    let catalog: Catalog = names.map(|name| Tool::new(name, "")).into_iter().collect();
    let resolved = |name| catalog.resolve(name).map(Tool::name);
    for logged in [
        "mcp__my_shop__notes_add",
        "mcp__toolcue__my-shop__notes.add",
        "mcp_my-shop_notes.add",
        "my-shop-notes.add",
    ] {
        assert_eq!(resolved(logged), Some("my-shop__notes.add"), "{logged}");
    }
    assert_eq!(resolved("refund_order"), Some("my-shop__refund-order"));
    assert_eq!(resolved("mcp_sky_get_weather"), Some("get-weather"));
    assert_eq!((resolved("a_b"), resolved("get?weather")), (None, None));
}

#[test]
fn an_estimate_of_tokens_is_near_the_count() {
    use toolcue_catalog::{O200k, TokenCounter};
    let starter = concat!(env!("CARGO_MANIFEST_DIR"), "/../../datasets/starter/tools.json");
    let catalog = toolcue_catalog::Catalog::from_path(starter).unwrap();
    let texts = catalog.tools().iter().map(|tool| tool.definition().to_string());
    for text in texts.chain(["查询明天从北京到上海的航班，并且返回每一班的价格和起飞时间。".to_owned()])
    {
        let ratio = O200k::new().estimate(&text) as f64 / O200k::new().count(&text) as f64;
        assert!((0.8..1.25).contains(&ratio), "{ratio} for {text}");
    }
}
