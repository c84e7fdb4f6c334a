//! Any bytes give a catalog whose tools convert and map back, or a message that is safe to print.

#![no_main]

use toolcue_catalog::{Provider, Tool};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let catalog = match toolcue_catalog::internal::from_bytes(bytes) {
        Ok(catalog) => catalog,
        Err(error) => return assert!(!error.to_string().contains(char::is_control)),
    };
    assert!(
        catalog
            .notices()
            .iter()
            .all(|notice| !notice.to_string().contains(char::is_control))
    );
    for tool in catalog.tools() {
        assert!(tool.brief().is_object());
        for provider in [
            Provider::Mcp,
            Provider::OpenAi,
            Provider::Anthropic,
            Provider::Gemini,
        ] {
            let converted = Tool::from_definition(&tool.definition_for(provider)).unwrap();
            assert!(catalog.resolve(converted.name()).is_some());
        }
    }
});
