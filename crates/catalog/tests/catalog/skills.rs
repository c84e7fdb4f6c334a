//! A folder of Agent Skills is a catalog.

use std::fs;

use toolcue_catalog::Catalog;

#[test]
fn each_skill_is_a_tool_and_a_bad_one_costs_only_itself() {
    let folder = tempfile::tempdir().unwrap();
    assert!(
        Catalog::from_path(&folder)
            .unwrap_err()
            .to_string()
            .contains("holds no SKILL.md")
    );
    for (place, text) in [
        (
            "a",
            "\u{feff}---\r\nname: glaze\r\ndescription: >\r\n  Mixes\r\n  glazes\r\n---\r\nThe body",
        ),
        (
            "a/examples/inner",
            "---\nname: inner\ndescription: An example\n---\n",
        ),
        ("broken", "No front matter"),
        (
            "plugin/skills/fire",
            "---\ndescription: Use when: the kiln is full\nmetadata:\n  by: me\n---\n",
        ),
    ] {
        fs::create_dir_all(folder.path().join(place)).unwrap();
        fs::write(folder.path().join(place).join("SKILL.md"), text).unwrap();
    }
    let catalog = Catalog::from_path(&folder).unwrap();
    let tools = Vec::from_iter(
        catalog
            .tools()
            .iter()
            .map(|tool| (tool.name(), tool.description())),
    );
    assert_eq!(
        tools,
        [("fire", "Use when: the kiln is full"), ("glaze", "Mixes glazes")]
    );
    let [notice] = catalog.notices() else {
        panic!("not one notice")
    };
    assert!(notice.to_string().contains("no front matter"));
    let one = Catalog::from_path(folder.path().join("a/SKILL.md")).unwrap();
    assert_eq!(one.tools().len(), 1);
}
