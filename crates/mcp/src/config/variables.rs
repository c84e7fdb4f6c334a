//! `${NAME}`, `${NAME:-default}`, `${env:NAME}` and the editors' own variables.

use std::path::{MAIN_SEPARATOR_STR, PathBuf};

use super::secrets::Secrets;

pub(super) struct Variables {
    pub(super) workspace: PathBuf,
    /// Every value that was taken from the environment is added.
    pub(super) secrets: Secrets,
}

impl Variables {
    pub(super) fn new(workspace: PathBuf) -> Self {
        Self {
            workspace,
            secrets: Secrets::default(),
        }
    }

    pub(super) fn expand(&mut self, mut text: &str) -> Result<String, String> {
        let mut expanded = String::new();
        while let Some((before, after)) = text.split_once("${")
            && let Some((reference, rest)) = after.split_once('}')
        {
            expanded += before;
            expanded += &self
                .value_of(reference)?
                .unwrap_or_else(|| format!("${{{reference}}}"));
            text = rest;
        }
        Ok(expanded + text)
    }

    pub(super) fn required(&mut self, name: &str) -> Result<String, String> {
        self.optional(name).ok_or_else(|| {
            format!("the variable {name} is not set; set it in the environment of the gateway's own entry")
        })
    }

    pub(super) fn optional(&mut self, name: &str) -> Option<String> {
        std::env::var(name)
            .ok()
            .inspect(|value| self.secrets.add(name, value))
    }

    /// `None` for what is no variable of ours, such as a shell's `${1}`.
    fn value_of(&mut self, reference: &str) -> Result<Option<String>, String> {
        let shown = |path: &std::ffi::OsStr| Some(path.to_string_lossy().into_owned());
        if let Some(id) = reference.strip_prefix("input:") {
            // VS Code would ask the user, which a server on stdio cannot.
            let id = id
                .to_uppercase()
                .replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            return self.required(&format!("TOOLCUE_INPUT_{id}")).map(Some);
        }
        let reference = match reference {
            "workspaceFolder" | "workspaceRoot" => return Ok(shown(self.workspace.as_os_str())),
            "workspaceFolderBasename" => return Ok(self.workspace.file_name().and_then(shown)),
            "userHome" => return Ok(std::env::home_dir().and_then(|home| shown(home.as_os_str()))),
            "pathSeparator" | "/" => return Ok(Some(MAIN_SEPARATOR_STR.to_owned())),
            other => other.strip_prefix("env:").unwrap_or(other),
        };
        let (name, default) = match reference.split_once(":-") {
            Some((name, default)) => (name, Some(default)),
            None => (reference, None),
        };
        let is_name = name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_name {
            return Ok(None);
        }
        match default {
            Some(default) => {
                let value = self.optional(name).filter(|value| !value.is_empty());
                Ok(Some(value.unwrap_or_else(|| default.to_owned())))
            }
            None => self.required(name).map(Some),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn defaults_apply_and_a_shells_own_syntax_is_left() {
        let mut variables = Variables::new("/project".into());
        let text = "${workspaceFolder}:${TOOLCUE_TEST_UNSET:-x}:${1}:${a%b}:$HOME:${";
        assert_eq!(variables.expand(text).unwrap(), "/project:x:${1}:${a%b}:$HOME:${");
        assert!(
            variables
                .expand("${env:TOOLCUE_TEST_UNSET}")
                .unwrap_err()
                .contains("TOOLCUE_TEST_UNSET")
        );
    }
}
