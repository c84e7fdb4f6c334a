//! Which of a client's servers move behind a gateway, and what is that gateway's entry?

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::clients::{Client, Forwarding};
use super::record::{Record, digest};
use super::text::{add_entry, empty_like, move_entries};
use super::{ALLOW_LISTS, Action, Edit, Setup, json_text};
use crate::config::{Standing, Survey, SurveyedEntry, UsedVariable, at, projects, syntax};
use crate::wire::content::items;

/// The gateway has different names in a user's file and a project's, because a project's entry hides a user's of
/// the same name.
const USER_ENTRY: &str = "toolcue";
const PROJECT_ENTRY: &str = "toolcue-project";
const STORE: &str = ".toolcue";

struct File {
    path: PathBuf,
    /// The path from the project's folder, if it is a project's file.
    in_project: Option<&'static str>,
    text: String,
    document: Value,
    entries: Vec<SurveyedEntry>,
}

/// What all of one client's files have in common.
struct Plan<'a> {
    setup: &'a Setup,
    client: &'a Client,
    program: &'a Path,
    /// The names that stay with the client, and why. Where one entry hides another, both must stay.
    staying: BTreeMap<String, String>,
    flags: Vec<(&'static str, String)>,
}

pub(super) fn plan(setup: &Setup, client: &Client, program: &Path, records: &[Record]) -> Vec<Edit> {
    let mut paths = vec![(client.user_file.clone(), None)];
    paths.extend(
        client
            .project_file
            .map(|file| (setup.project.join(file), Some(file))),
    );
    // In the home folder, a project's file is the user's.
    paths.dedup_by_key(|(path, _)| std::fs::canonicalize(path).ok());
    paths.retain(|(path, _)| path.is_file());
    if paths.is_empty() {
        return Vec::new();
    }
    // A file that cannot be read may switch off what another lists, so none of the client's is changed.
    let (survey, files) = match read_all(client, &setup.project, &paths) {
        Ok(read) => read,
        Err((path, reason)) => return vec![Edit::new(client.name, &path, |_| Err(reason))],
    };
    let entries: Vec<_> = files.iter().flat_map(|file| &file.entries).collect();
    let plan = Plan {
        setup,
        client,
        program,
        staying: entries
            .iter()
            .filter_map(|entry| Some((entry.key.clone(), why_it_stays(entry, &entries)?)))
            .collect(),
        flags: survey.flags(&entries.iter().map(|entry| entry.key.as_str()).collect::<Vec<_>>()),
    };
    let edit = |file: &File| {
        let record = records.iter().find(|record| record.file == file.path);
        Edit::new(client.name, &file.path, |summary| {
            plan.edit(file, record, summary)
        })
    };
    files
        .iter()
        .filter(|file| !file.entries.is_empty())
        .map(edit)
        .collect()
}

fn read_all(
    client: &Client,
    project: &Path,
    paths: &[(PathBuf, Option<&'static str>)],
) -> Result<(Survey, Vec<File>), (PathBuf, String)> {
    let mut survey = Survey::default();
    let mut read = |path: &PathBuf| {
        let text = syntax::read_text(path).map_err(|error| (path.clone(), error.to_string()))?;
        let document = syntax::parse(&text)
            .and_then(|document| survey.add_restrictions(path, &document).map(|()| document));
        Ok((text, document.map_err(|reason| (path.clone(), reason))?))
    };
    let mut files = Vec::new();
    for (path, in_project) in paths {
        let (text, document) = read(path)?;
        files.push(File {
            path: path.clone(),
            in_project: *in_project,
            text,
            document,
            entries: Vec::new(),
        });
    }
    // The user's gateway runs in every project, so it takes the rules of all that the client knows.
    let known = files
        .iter()
        .flat_map(|file| projects(&file.document))
        .map(|(folder, _)| Path::new(folder));
    let in_folder = |folder: &Path| {
        client
            .project_settings
            .iter()
            .map(|file| folder.join(file))
            .collect::<Vec<_>>()
    };
    let settings = known
        .chain([project])
        .flat_map(in_folder)
        .chain(client.user_settings.clone());
    for path in settings.filter(|path| path.is_file()) {
        read(&path)?;
    }
    for file in &mut files {
        file.entries = survey
            .entries(&file.path, &file.document)
            .map_err(|reason| (file.path.clone(), reason))?;
    }
    Ok((survey, files))
}

fn why_it_stays(entry: &SurveyedEntry, all: &[&SurveyedEntry]) -> Option<String> {
    let is_twin = |other: &&SurveyedEntry| {
        other.key != entry.key && Survey::name_of(&other.key) == Survey::name_of(&entry.key)
    };
    match &entry.standing {
        Standing::Gateway => Some("it is a gateway".to_owned()),
        Standing::Off => Some("it is switched off, here or in some project".to_owned()),
        Standing::Unusable(reason) => Some(reason.clone()),
        _ if all.iter().any(is_twin) => Some("its tools would be named as another server's".to_owned()),
        _ => None,
    }
}

impl Plan<'_> {
    fn edit(
        &self,
        file: &File,
        earlier: Option<&Record>,
        summary: &mut Vec<String>,
    ) -> Result<Option<Action>, String> {
        let moving: Vec<_> = file
            .entries
            .iter()
            .filter(|entry| !self.staying.contains_key(&entry.key))
            .collect();
        let mut record = earlier.cloned().unwrap_or_else(|| self.new_record(file));
        for entry in &file.entries {
            summary.push(match (self.staying.get(&entry.key), &entry.standing) {
                (Some(reason), _) => format!("  {} stays: {reason}", entry.key),
                (None, Standing::Remote { has_token: false }) => {
                    format!(
                        "- {} (if it wants a login, run toolcue login {})",
                        entry.key,
                        Survey::name_of(&entry.key)
                    )
                }
                (None, _) => format!("- {}", entry.key),
            });
        }
        if moving.is_empty() {
            return Ok(None);
        }
        let variables = moving.iter().flat_map(|entry| &entry.variables).collect();
        let (gateway, mut client_text) = (self.gateway_entry(file, &record, &variables), file.text.clone());
        let mut servers_text = empty_like(&file.text);
        let present = at(&file.document, &record.place);
        match present {
            // The user may have added to the entry, so it is not written again.
            Some(present) if earlier.is_some() && covers(present, &gateway) => {
                servers_text = syntax::read_text(&record.servers_file).map_err(|error| error.to_string())?;
            }
            Some(_) if earlier.is_some() => {
                return Err("the gateway's entry lacks a rule or a variable of the new servers; run toolcue init --undo first".into());
            }
            Some(_) => {
                return Err(format!(
                    "it has an entry {} that init did not write",
                    record.place.join(".")
                ));
            }
            None if record.servers_file.exists() => {
                return Err(format!(
                    "{} is in the way; undo an earlier init, or move that file",
                    record.servers_file.display()
                ));
            }
            None => {}
        }
        let places: Vec<_> = moving.iter().map(|entry| entry.place.clone()).collect();
        move_entries(&mut client_text, &mut servers_text, &places)?;
        if present.is_none() {
            let name = &record.place[1];
            let words = std::iter::once(&gateway["command"]).chain(items(&gateway, "args"));
            summary.push(format!(
                "+ {name}: {}",
                words.filter_map(Value::as_str).collect::<Vec<_>>().join(" ")
            ));
            add_entry(&mut client_text, &record.place, gateway)?;
            for list in ALLOW_LISTS {
                if at(&file.document, list)
                    .and_then(Value::as_array)
                    .is_some_and(|names| !names.is_empty())
                {
                    client_text =
                        json_text::set_listed(&client_text, list, name, true).unwrap_or(client_text);
                }
            }
        }
        // After a second `init`, the backup lacks the servers that the first one moved, so it must not be restored.
        record.digest = present.is_none().then(|| digest(&client_text, &servers_text));
        summary.push(format!(
            "The servers move to {}, with any keys that they hold.",
            record.servers_file.display()
        ));
        summary.push(format!(
            "The backup is {}.",
            record.backup().map_err(|error| error.to_string())?.display()
        ));
        Ok(Some(Action::Init {
            record,
            client_text,
            servers_text,
        }))
    }

    fn new_record(&self, file: &File) -> Record {
        let (name, folder) = match file.in_project {
            Some(_) => (PROJECT_ENTRY, &self.setup.project),
            None => (USER_ENTRY, &self.setup.home),
        };
        Record {
            client: self.client.id.to_owned(),
            file: file.path.clone(),
            project: file.in_project.map(|_| self.setup.project.clone()),
            servers_file: servers_file(&file.path),
            store: folder.join(STORE),
            place: vec![self.client.table.to_owned(), name.to_owned()],
            digest: None,
        }
    }

    /// A project's file may be shared by a team, so it gets no path of this machine's where that can be helped.
    fn gateway_entry(&self, file: &File, record: &Record, variables: &BTreeSet<&UsedVariable>) -> Value {
        let (mut command, mut config, mut store) =
            (self.program, record.servers_file.clone(), record.store.clone());
        if let Some(path) = file.in_project {
            config = servers_file(Path::new(&format!("{}{path}", self.client.project_prefix)));
            store = format!("{}{STORE}", self.client.project_prefix).into();
            if is_on_path(self.program) {
                command = Path::new(USER_ENTRY);
            }
        }
        let mut arguments = vec![
            "serve".into(),
            "--config".into(),
            config.to_string_lossy(),
            "--store".into(),
            store.to_string_lossy(),
        ];
        for (flag, pattern) in &self.flags {
            arguments.extend([(*flag).into(), pattern.into()]);
        }
        let mut entry = json!({"command": command.to_string_lossy(), "args": arguments});
        for UsedVariable { name, input } in variables {
            entry["env"][name] = json!(match (self.client.variables, input) {
                (Forwarding::Inherited | Forwarding::Codex, _) => continue,
                (_, Some(input)) => format!("${{input:{input}}}"),
                (Forwarding::Editor, None) => format!("${{env:{name}}}"),
                (Forwarding::Gemini, None) => format!("${name}"),
            });
        }
        if self.client.variables == Forwarding::Codex && !variables.is_empty() {
            entry["env_vars"] = variables.iter().map(|variable| variable.name.as_str()).collect();
        }
        entry
    }
}

/// `mcp.toolcue.json` for `mcp.json`.
fn servers_file(file: &Path) -> PathBuf {
    file.with_extension(format!(
        "toolcue.{}",
        file.extension().unwrap_or_default().display()
    ))
}

fn is_on_path(program: &Path) -> bool {
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
        .any(|folder| program.parent() == Some(&folder))
}

/// Whether a gateway's entry has every rule and variable of another.
fn covers(present: &Value, wanted: &Value) -> bool {
    let has_all = |key| {
        items(wanted, key)
            .iter()
            .all(|item| items(present, key).contains(item))
    };
    let mut variables = wanted["env"].as_object().into_iter().flatten();
    has_all("args") && has_all("env_vars") && variables.all(|(name, _)| !present["env"][name].is_null())
}
