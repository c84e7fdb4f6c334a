//! A server on streamable HTTP: its address, its headers and how to log in to it.

use std::collections::HashMap;

use reqwest::Url;
use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};

use super::entry::Entry;
use super::logins::LoginFile;

#[derive(PartialEq)]
pub(crate) struct Remote {
    pub(crate) url: Url,
    pub(crate) headers: HashMap<HeaderName, HeaderValue>,
    pub(crate) oauth: OAuthSettings,
    /// Tells one login from the next, so that a new one counts as a changed entry.
    pub(crate) login_id: Option<u64>,
}

/// An entry's `oauth` table. Most servers need none of it.
#[derive(Default, Clone, PartialEq)]
pub(crate) struct OAuthSettings {
    /// Of a client that was registered beforehand.
    pub(crate) client_id: Option<String>,
    pub(crate) client_secret: Option<String>,
    /// A client ID metadata document.
    pub(crate) client_metadata_url: Option<String>,
    pub(crate) scopes: Vec<String>,
    pub(crate) redirect_uri: Option<String>,
    /// The client logs in as itself, with no user and no browser.
    pub(crate) uses_client_credentials: bool,
    /// The authorization server may be on a private network.
    pub(crate) allows_private_addresses: bool,
}

impl Remote {
    /// A token in the entry is used in place of a login.
    pub(crate) fn has_token(&self) -> bool {
        self.headers.contains_key(&AUTHORIZATION)
    }
}

impl Entry<'_, '_> {
    pub(super) fn remote(&mut self, url: &str) -> Result<Remote, String> {
        self.variables.secrets.add_url(url);
        let url = Url::parse(url)
            .ok()
            .filter(|url| ["http", "https"].contains(&url.scheme()));
        let url = url.ok_or("url must be a whole address that starts with http:// or https://")?;
        let mut remote = Remote {
            headers: self.headers()?,
            oauth: self.oauth()?,
            login_id: None,
            url,
        };
        if !remote.has_token()
            && let Ok(file) = LoginFile::of(&remote.url)
        {
            self.variables.source.watch(file.path());
            remote.login_id = file.load().ok().flatten().map(|login| login.id);
        }
        Ok(remote)
    }

    fn headers(&mut self) -> Result<HashMap<HeaderName, HeaderValue>, String> {
        let mut texts = [self.table("headers")?, self.table("http_headers")?].concat();
        for (header, variable) in self.table("env_http_headers")? {
            if let Some(value) = self.variables.optional(&variable) {
                texts.push((header, value));
            }
        }
        let token = match self.text("bearer_token_env_var")? {
            Some(variable) => Some(self.variables.required(&variable)?),
            None => self.text("bearer_token")?,
        };
        if let Some(token) = token {
            texts.push((AUTHORIZATION.to_string(), format!("Bearer {token}")));
        }
        let mut headers = HashMap::new();
        for (name, value) in texts {
            self.variables.secrets.add(&name, &value);
            let (Ok(name), Ok(mut value)) =
                (HeaderName::try_from(&name), HeaderValue::try_from(value.trim()))
            else {
                return Err(
                    "a header has a character that HTTP forbids; look for a line break or a colon".into(),
                );
            };
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        Ok(headers)
    }

    /// Cursor calls the table `auth`, and Codex has its `scopes` beside it.
    fn oauth(&mut self) -> Result<OAuthSettings, String> {
        let mut scopes = self.words("scopes")?;
        let fields = self.fields;
        let table = if fields["oauth"].is_object() {
            &fields["oauth"]
        } else {
            &fields["auth"]
        };
        let mut table = Entry {
            fields: table,
            variables: &mut *self.variables,
        };
        scopes.extend([table.words("scopes")?, table.words("scope")?].concat());
        let on_port = |port| format!("http://localhost:{port}/callback");
        let settings = OAuthSettings {
            client_id: table.first_text(&["clientId", "client_id", "CLIENT_ID"])?,
            client_secret: table.first_text(&["clientSecret", "client_secret", "CLIENT_SECRET"])?,
            client_metadata_url: table.text("clientMetadataUrl")?,
            scopes,
            redirect_uri: table
                .first_text(&["redirectUri", "redirect_uri"])?
                .or(table.first_text(&["callbackPort", "callback_port"])?.map(on_port)),
            uses_client_credentials: match table.text("grantType")?.as_deref() {
                None | Some("authorization_code") => false,
                Some("client_credentials") => true,
                Some(_) => {
                    return Err("grantType must be authorization_code or client_credentials".to_owned());
                }
            },
            allows_private_addresses: table.fields["allowPrivateAddresses"] == true,
        };
        if let Some(secret) = &settings.client_secret {
            self.variables.secrets.add("secret", secret);
        }
        Ok(settings)
    }

    /// A list, or words in one string.
    fn words(&mut self, key: &str) -> Result<Vec<String>, String> {
        if !self.fields[key].is_string() {
            return self.list(key);
        }
        Ok(self
            .text(key)?
            .unwrap_or_default()
            .split_whitespace()
            .map(str::to_owned)
            .collect())
    }
}
