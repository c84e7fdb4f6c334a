use std::fs;

use toolcue_catalog::internal::from_bytes;
use toolcue_catalog::{Catalog, CatalogError, Source};

use crate::{names, notices, refusal};

#[test]
fn encodings_and_line_ends_change_nothing() {
    for clean in [
        "{\"name\": \"brûler\"}\n\n{\"name\": \"窯\"}\n",
        "- name: brûler\n\n- name: 窯\n",
    ] {
        let crlf = clean.replace('\n', "\r\n");
        let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
        let marked = format!("\u{feff}{crlf}");
        for saved in [
            marked.clone().into_bytes(),
            format!("{crlf}\u{1a}").into_bytes(),
            utf16(&marked, u16::to_le_bytes),
            utf16(&marked, u16::to_be_bytes),
            utf16(&crlf, u16::to_le_bytes),
        ] {
            assert_eq!(names(&from_bytes(&saved).unwrap()), ["brûler", "窯"]);
        }
    }
}

#[test]
fn one_name_in_two_files_stays_two_tools() {
    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str| {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, format!(r#"[{{"name": "fire", "description": "{name}"}}]"#)).unwrap();
        Source::new(path)
    };
    let named = Catalog::from_sources([file("a.json").server("gas"), file("a.json").server("wood")]).unwrap();
    assert_eq!(
        (names(&named), notices(&named)),
        (vec!["gas__fire", "wood__fire"], String::new())
    );
    for files in [["gas.json", "wood.json"], ["gas/tools.json", "wood/tools.json"]] {
        let unnamed = Catalog::from_sources(files.map(file)).unwrap();
        assert_eq!(names(&unnamed), ["gas__fire", "wood__fire"]);
        assert_eq!(unnamed.notices().len(), 2);
    }
}

#[test]
fn faults_name_the_file_and_the_place() {
    assert!(refusal("[\n{\"name\": oops}]").starts_with("catalog:2:10: invalid JSON"));
    assert!(refusal("```json\n[]\n```").contains("Markdown fence"));
    assert!(refusal("// Saved\n[]").contains("comment"));
    assert!(refusal("{\"tools\": [").contains("cut short"));
    assert!(
        from_bytes(b"[\n\"\xe9\"]")
            .unwrap_err()
            .to_string()
            .starts_with("catalog:2:2:")
    );
    assert!(
        Catalog::from_path("absent.json")
            .unwrap_err()
            .to_string()
            .starts_with("absent.json: cannot read")
    );
}

#[test]
fn a_file_past_the_size_limit_is_refused_unread() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(257 << 20).unwrap();
    assert!(matches!(
        Catalog::from_path(file.path()),
        Err(CatalogError::TooLarge { .. })
    ));
}

#[test]
fn deep_nesting_is_refused() {
    assert!(refusal(&"[".repeat(100_000)).contains("limit of 127 levels"));
    assert!(refusal(&format!("a: {}", "[".repeat(100_000))).contains("limit"));
    assert!(refusal(&format!("{}x", "- ".repeat(100_000))).contains("limit"));
}

#[test]
fn yaml_aliases_cannot_multiply_without_end() {
    let levels = (1..12).map(|level| {
        format!(
            "a{level}: &a{level} [{}]\n",
            format!("*a{},", level - 1).repeat(9)
        )
    });
    let message = refusal(&format!("a0: &a0 [x]\n{}", levels.collect::<String>()));
    assert!(
        message.contains("alias") && message.contains("limit"),
        "{message}"
    );
}
