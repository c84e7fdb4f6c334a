use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use toolcue_catalog::internal::printable;
use toolcue_catalog::{Catalog, Provider, Tool};

const PROVIDERS: [Provider; 5] = [
    Provider::Mcp,
    Provider::OpenAi,
    Provider::OpenAiResponses,
    Provider::Anthropic,
    Provider::Gemini,
];
/// The keys and values that the reader looks for, so that random documents reach its branches.
const WORDS: &str = "name|tools|result|function|type|object|inputSchema|parameters|properties|openapi|\
                     paths|get|schema|content|requestBody|error|json|items|\\$ref|#|#/paths|[a-c]";

fn document() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<i32>().prop_map(Value::from),
        WORDS.prop_map(Value::from)
    ];
    leaf.prop_recursive(6, 80, 6, |inner| {
        prop_oneof![
            1 => prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            3 => prop::collection::vec((WORDS, inner), 0..6).prop_map(Value::from_iter),
        ]
    })
}

fn seeded() -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Default::default()
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_operation_converts_and_reads_back(operation in document(), shared in document()) {
        let get = json!({"parameters": [operation], "requestBody": shared});
        let api = json!({"openapi": "3", "paths": {"/a": {"get": get}}});
        let catalog = Catalog::from_value(&api).unwrap();
        for provider in PROVIDERS {
            let again = Tool::from_definition(&catalog.tools()[0].definition_for(provider)).unwrap();
            prop_assert_eq!(catalog.resolve(again.name()), Some(&catalog.tools()[0]));
        }
    }

    #[test]
    fn unknown_fields_survive(extra in document(), schema in document()) {
        let definition = json!({"x-extra": extra, "name": "fire", "inputSchema": {"properties": schema}});
        let catalog: Catalog = json!([definition, {"name": "glaze"}]).to_string().parse().unwrap();
        prop_assert_eq!(catalog.len(), 2);
        prop_assert_eq!(catalog.tools()[0].definition().to_string(), definition.to_string());
    }

    #[test]
    fn provider_names_are_valid_and_map_back(
        names in prop::collection::btree_set("[ab_./ é1-]{1,6}(x{70})?", 1..12),
    ) {
        let catalog: Catalog = names.iter().map(|name| Tool::new(name, "")).collect();
        let pairs = catalog.tools().iter().flat_map(|tool| PROVIDERS.map(|provider| (tool, provider)));
        for (tool, provider) in pairs {
            let name = tool.name_for(provider);
            prop_assert_eq!(catalog.resolve(&name), Some(tool));
            if matches!(provider, Provider::OpenAi | Provider::Anthropic) {
                let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
                prop_assert!(name.len() <= 64 && name.chars().all(is_allowed));
            }
        }
    }

    #[test]
    fn printable_text_has_no_control_character(text in prop::collection::vec(any::<char>(), 0..30)) {
        prop_assert!(!printable(&String::from_iter(text)).contains(char::is_control));
    }
}
