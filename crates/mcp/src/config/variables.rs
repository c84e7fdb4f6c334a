//! Variables in a value, as each client writes them.

use std::collections::BTreeSet;
use std::path::{MAIN_SEPARATOR_STR, Path, PathBuf};

use super::dialect::Dialect;
use super::env_file;
use super::secrets::Secrets;
use super::source::Source;

/// VS Code's inputs reach the gateway in variables whose names start with this.
pub(super) const INPUT_PREFIX: &str = "TOOLCUE_INPUT_";

/// The variables of one file.
pub(super) struct Variables<'a> {
    pub(super) workspace: PathBuf,
    /// Every value that was taken from the environment or a file is added.
    pub(super) secrets: &'a Secrets,
    /// Every file that was read is added.
    pub(super) source: &'a mut Source,
    /// What was looked for in the environment.
    pub(super) used: BTreeSet<UsedVariable>,
    /// A variable that is not set is an error, unless the entries are only being looked at.
    pub(super) must_be_set: bool,
    /// What the entry's own `env` sets.
    pub(super) own: Vec<String>,
    /// A reference such as `${command:pick}` was left as it is, though a client would have replaced it.
    pub(super) has_unknown: bool,
    pub(super) dialect: Dialect,
    folder: PathBuf,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct UsedVariable {
    pub(crate) name: String,
    /// The input of VS Code's that it stands for.
    pub(crate) input: Option<String>,
}

impl<'a> Variables<'a> {
    pub(super) fn new(file: &Path, dialect: Dialect, secrets: &'a Secrets, source: &'a mut Source) -> Self {
        Self {
            workspace: editors_project(file)
                .map_or_else(|| std::env::current_dir().unwrap_or_default(), Path::to_owned),
            secrets,
            source,
            used: BTreeSet::new(),
            must_be_set: true,
            own: Vec::new(),
            has_unknown: false,
            dialect,
            folder: file.parent().unwrap_or(file).to_owned(),
        }
    }

    pub(super) fn expand(&mut self, mut text: &str) -> Result<String, String> {
        let mut expanded = String::new();
        while let Some(start) = text.find(['$', '{']) {
            expanded += &text[..start];
            text = &text[start..];
            let (value, length) = self
                .reference_at(text)?
                .unwrap_or_else(|| (text[..1].to_owned(), 1));
            expanded += &value;
            text = &text[length..];
        }
        Ok(expanded + text)
    }

    /// The value of the reference that `text` starts with, and that reference's length.
    fn reference_at(&mut self, text: &str) -> Result<Option<(String, usize)>, String> {
        let between = |opening: &str| {
            let (inside, _) = text.strip_prefix(opening)?.split_once('}')?;
            Some((inside, opening.len() + inside.len() + 1))
        };
        let (value, length) = match self.dialect {
            Dialect::Opencode if let Some((name, length)) = between("{env:") => {
                (Some(self.optional(name).unwrap_or_default()), length)
            }
            Dialect::Opencode if let Some((file, length)) = between("{file:") => {
                (Some(self.file_content(file)?), length)
            }
            Dialect::Common | Dialect::Gemini if let Some((reference, length)) = between("${") => {
                (self.value_of(reference)?, length)
            }
            Dialect::Gemini if let Some(rest) = text.strip_prefix('$') => {
                let name = rest.split(|c| !is_name_character(c)).next().unwrap_or_default();
                (
                    is_name(name).then(|| self.optional(name)).flatten(),
                    1 + name.len(),
                )
            }
            _ => (None, 0),
        };
        Ok(value.map(|value| (value, length)))
    }

    pub(super) fn required(&mut self, name: &str) -> Result<String, String> {
        match self.optional(name) {
            Some(value) => Ok(value),
            None if !self.must_be_set => Ok("unset".to_owned()),
            None => Err(format!(
                "the variable {name} is not set; set it in the environment of the gateway's own entry"
            )),
        }
    }

    pub(super) fn optional(&mut self, name: &str) -> Option<String> {
        if !self.used.iter().any(|used| used.name == name) {
            self.used.insert(UsedVariable {
                name: name.to_owned(),
                input: None,
            });
        }
        let value = std::env::var(name)
            .ok()
            .or_else(|| self.in_gemini_env_file(name))?;
        self.secrets.add(name, &value);
        Some(value)
    }

    /// Gemini CLI reads the first env file that it finds, from the current folder upwards and then at home.
    fn in_gemini_env_file(&mut self, name: &str) -> Option<String> {
        if self.dialect != Dialect::Gemini {
            return None;
        }
        let home = std::env::home_dir();
        let folders = self.workspace.ancestors().chain(home.as_deref());
        let mut files = folders.flat_map(|folder| [folder.join(".gemini/.env"), folder.join(".env")]);
        let file = files.find(|file| file.is_file())?;
        self.source.watch(&file);
        let (_, value) = env_file::read(&file)
            .ok()?
            .into_iter()
            .rfind(|(known, _)| known == name)?;
        Some(value)
    }

    fn file_content(&mut self, file: &str) -> Result<String, String> {
        let path = self.folder.join(at_home(file));
        self.source.watch(&path);
        let content = super::syntax::read_text(&path).map_err(|error| error.to_string())?;
        self.secrets.add(file, content.trim());
        Ok(content.trim().to_owned())
    }

    /// `None` for what is no variable of ours, such as a shell's `${1}`.
    fn value_of(&mut self, reference: &str) -> Result<Option<String>, String> {
        let shown = |path: &std::ffi::OsStr| Some(path.to_string_lossy().into_owned());
        if let Some(id) = reference.strip_prefix("input:") {
            // VS Code would ask the user, which a server on stdio cannot.
            let name = format!(
                "{INPUT_PREFIX}{}",
                id.to_uppercase().replace(|c| !is_name_character(c), "_")
            );
            self.used.insert(UsedVariable {
                name: name.clone(),
                input: Some(id.to_owned()),
            });
            return self.required(&name).map(Some);
        }
        let reference = match reference {
            "workspaceFolder" | "workspaceRoot" => return Ok(shown(self.workspace.as_os_str())),
            "workspaceFolderBasename" => return Ok(self.workspace.file_name().and_then(shown)),
            "userHome" => return Ok(std::env::home_dir().and_then(|home| shown(home.as_os_str()))),
            "pathSeparator" | "/" => return Ok(Some(MAIN_SEPARATOR_STR.to_owned())),
            other => other.strip_prefix("env:").unwrap_or(other),
        };
        match reference.split_once(":-") {
            Some((name, default)) if is_name(name) => {
                let value = self.optional(name).filter(|value| !value.is_empty());
                Ok(Some(value.unwrap_or_else(|| default.to_owned())))
            }
            // A bridge such as mcp-remote replaces it by itself, which keeps the secret off the command line.
            None if self.own.iter().any(|own| own == reference) => Ok(self.optional(reference)),
            None if is_name(reference) => self.required(reference).map(Some),
            _ => {
                self.has_unknown |= reference.split_once(':').is_some_and(|(kind, _)| is_name(kind));
                Ok(None)
            }
        }
    }
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(is_name_character)
}

pub(super) fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

pub(super) fn at_home(path: &str) -> PathBuf {
    match (path.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => Path::new(path).to_owned(),
    }
}

/// The project that a file in `.vscode` or `.cursor` belongs to.
pub(super) fn editors_project(file: &Path) -> Option<&Path> {
    let folder = file
        .parent()
        .filter(|folder| folder.ends_with(".vscode") || folder.ends_with(".cursor"))?;
    folder
        .parent()
        .filter(|&project| Some(project) != std::env::home_dir().as_deref())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expand(dialect: Dialect, text: &str) -> Result<String, String> {
        let file = Path::new("/project/.vscode/mcp.json");
        Variables::new(file, dialect, &Secrets::default(), &mut Source::default()).expand(text)
    }

    #[test]
    fn defaults_apply_and_a_shells_own_syntax_is_left() {
        let text = "${workspaceFolder}:${TOOLCUE_TEST_UNSET:-x}:${1}:${a%b}:$HOME:${";
        assert_eq!(
            expand(Dialect::Common, text).unwrap(),
            "/project:x:${1}:${a%b}:$HOME:${"
        );
        let unset = expand(Dialect::Common, "${env:TOOLCUE_TEST_UNSET}");
        assert!(unset.unwrap_err().contains("TOOLCUE_TEST_UNSET"));
    }

    #[test]
    fn each_client_expands_only_its_own_syntax() {
        let (text, path) = ("${PATH} $PATH {env:PATH}", std::env::var("PATH").unwrap());
        for (dialect, expected) in [
            (Dialect::Common, format!("{path} $PATH {{env:PATH}}")),
            (Dialect::Gemini, format!("{path} {path} {{env:PATH}}")),
            (Dialect::Opencode, format!("${{PATH}} $PATH {path}")),
            (Dialect::Zed, text.to_owned()),
        ] {
            assert_eq!(expand(dialect, text).unwrap(), expected);
        }
    }
}
