//! Pins, filters and shares, applied to one version of the catalog.

use std::slice;
use std::sync::OnceLock;

use hashbrown::HashSet;
use toolcue_catalog::internal::{Matching, Pattern, nearest, resolve};
use toolcue_catalog::{Catalog, Tool};

use super::name_lookup::NameLookup;
use super::{Filters, Form, Limits, parse_pattern};
use crate::Error;
use crate::ToolId;

#[derive(Debug)]
pub(crate) struct CompiledFilter {
    /// What it was compiled from.
    limits: Limits,
    /// For each tool, whether it passes the filters. `None` if there are none.
    allowed: Option<Vec<bool>>,
    pub(crate) pins: Vec<ToolId>,
    /// For each tool, which share it spends from. One past the last is what the shares leave.
    pub(crate) groups: Vec<usize>,
    pub(crate) costs: OnceLock<Costs>,
    /// The search tool's directory of the allowed tools.
    pub(crate) directory: OnceLock<String>,
    idle_rules: Vec<IdleRule>,
    /// Worded on first need, since finding the nearest name is slow.
    warnings: OnceLock<Vec<String>>,
}

/// An allow or deny pattern that matches no tool.
#[derive(Debug)]
struct IdleRule {
    key: &'static str,
    pattern: String,
    /// How many tools it denies all the same, since their names start with the server that it names.
    denied_by_prefix: usize,
}

#[derive(Debug)]
pub(crate) struct Costs {
    /// In tokens, for each allowed tool.
    pub(crate) each: Vec<usize>,
    pub(crate) total: usize,
    pub(crate) cheapest_first: Vec<ToolId>,
}

impl CompiledFilter {
    pub(crate) fn new(limits: &Limits, catalog: &Catalog) -> Result<Self, Error> {
        let mut filter = Self {
            limits: limits.clone(),
            allowed: None,
            pins: Vec::new(),
            groups: share_groups(limits, catalog)?,
            costs: OnceLock::new(),
            directory: OnceLock::new(),
            idle_rules: Vec::new(),
            warnings: OnceLock::new(),
        };
        if limits.filters.are_set() {
            filter.allowed = Some(allowed_tools(
                &limits.filters,
                catalog.tools(),
                &mut filter.idle_rules,
            )?);
        }
        let mut pinned = HashSet::new();
        for pin in &limits.size.pins {
            let tools = filter.pinned_by(pin, catalog)?;
            filter
                .pins
                .extend(tools.into_iter().filter(|&tool| pinned.insert(tool)));
        }
        Ok(filter)
    }

    /// Whether compiling these limits would give the same.
    pub(crate) fn is_for(&self, limits: &Limits) -> bool {
        let own = &self.limits;
        own.filters == limits.filters
            && own.form == limits.form
            && estimates_tokens(own) == estimates_tokens(limits)
            && own.size.pins == limits.size.pins
            && own.size.shares == limits.size.shares
    }

    pub(crate) fn form(&self) -> Form {
        self.limits.form
    }

    pub(crate) fn estimates_tokens(&self) -> bool {
        estimates_tokens(&self.limits)
    }

    /// Whether any filter is set.
    pub(crate) fn filters(&self) -> bool {
        self.allowed.is_some()
    }

    #[inline]
    pub(crate) fn admits(&self, tool: ToolId) -> bool {
        self.allowed.as_ref().is_none_or(|allowed| allowed[tool as usize])
    }

    pub(crate) fn allowed<'a>(&self, catalog: &'a Catalog) -> impl Iterator<Item = (ToolId, &'a Tool)> {
        (0..).zip(catalog.tools()).filter(|&(tool, _)| self.admits(tool))
    }

    pub(crate) fn denying_rule(&self, tool: &Tool) -> Option<String> {
        denying_rule(&self.limits.filters, tool)
    }

    /// Filters that are likely to be slips. They are no errors, since a catalog may yet get such tools.
    pub(crate) fn warnings(&self, catalog: &Catalog) -> &[String] {
        self.warnings.get_or_init(|| {
            let mut warnings = Vec::new();
            self.for_each_warning(catalog, |_, message| warnings.push(message()));
            warnings
        })
    }

    /// The same, each as what it is about and a way to word it.
    pub(crate) fn for_each_warning(
        &self,
        catalog: &Catalog,
        mut visit: impl FnMut(&str, &dyn Fn() -> String),
    ) {
        if catalog.is_empty() {
            return;
        }
        for rule in &self.idle_rules {
            visit(&format!("{} {}", rule.key, rule.pattern), &|| {
                rule.warning(catalog)
            });
        }
        let is_meant = self.limits.filters.allow.as_ref().is_some_and(Vec::is_empty)
            || self.limits.filters.only.is_some();
        if self.allowed(catalog).next().is_none() && !is_meant {
            visit("filters", &|| {
                format!("the filters allow none of the {} tools", catalog.len())
            });
        }
    }

    /// The one allowed tool that a pin names, or else all that it matches as a pattern.
    pub(crate) fn pinned_by(&self, pin: &str, catalog: &Catalog) -> Result<Vec<ToolId>, Error> {
        if let Some(at) = resolve(catalog, pin)
            && self.admits(at as ToolId)
            && !names_another_server(pin, &catalog.tools()[at])
        {
            return Ok(vec![at as ToolId]);
        }
        let pattern = parse_pattern("pins", pin, Matching::Exact)?;
        let matching = self.allowed(catalog).filter(|(_, tool)| pattern.matches(tool));
        let tools: Vec<ToolId> = matching.map(|(at, _)| at).collect();
        if tools.is_empty() {
            let nearest = nearest_name(pin, self.allowed(catalog).map(|(_, tool)| tool));
            return Err(Error::UnknownPin {
                pin: pin.to_owned(),
                nearest,
            });
        }
        Ok(tools)
    }
}

impl IdleRule {
    fn warning(&self, catalog: &Catalog) -> String {
        let warning = format!("{}: {:?} matches no tool", self.key, self.pattern);
        if self.denied_by_prefix > 0 {
            let count = self.denied_by_prefix;
            return format!("{warning}'s server, and denies only the {count} whose names start with it");
        }
        if self.pattern.starts_with("server:") && catalog.tools().iter().all(|tool| tool.server().is_none()) {
            return format!(
                "{warning}; no tool's name has a server, as in server__tool, so name the tools instead"
            );
        }
        match nearest_name(&self.pattern, catalog.tools().iter()) {
            Some(name) => format!("{warning}; did you mean {name:?}?"),
            None => warning,
        }
    }
}

/// A budget is a promise and needs true counts. A working set only weighs sizes, which differ by provider anyway.
fn estimates_tokens(limits: &Limits) -> bool {
    limits.working_set.is_some() && limits.size.budget.is_none()
}

/// Which of these filters takes the tool away, in plain words.
pub(crate) fn denying_rule(filters: &Filters, tool: &Tool) -> Option<String> {
    let fails = |allow: &Option<Vec<String>>, deny: &[String]| {
        let alone = Filters {
            allow: allow.clone(),
            deny: deny.to_vec(),
            servers: filters.servers.clone(),
            ..Filters::default()
        };
        allowed_tools(&alone, slice::from_ref(tool), &mut Vec::new()).is_ok_and(|allowed| !allowed[0])
    };
    if let Some(pattern) = filters
        .deny
        .iter()
        .find(|&pattern| fails(&None, slice::from_ref(pattern)))
    {
        Some(format!("deny has {pattern:?}"))
    } else if fails(&filters.allow, &[]) {
        Some("allow has no pattern for it".to_owned())
    } else {
        (filters.read_only && !tool.is_read_only()).then(|| "it is not marked as read-only".to_owned())
    }
}

/// For each tool, whether it passes. The patterns that match none are added to `idle`.
fn allowed_tools(filters: &Filters, tools: &[Tool], idle: &mut Vec<IdleRule>) -> Result<Vec<bool>, Error> {
    let mut allowed = vec![filters.allow.is_none(); tools.len()];
    let names = NameLookup::new(filters, tools);
    for (text, pattern) in filters.allow.iter().flatten().zip(filters.allow_patterns()?) {
        if mark(&mut allowed, true, names.candidates(text), |tool| {
            pattern.matches(tool)
        }) == 0
        {
            idle.push(IdleRule {
                key: "allow",
                pattern: text.clone(),
                denied_by_prefix: 0,
            });
        }
    }
    for (text, pattern) in filters.deny.iter().zip(filters.deny_patterns()?) {
        if mark(&mut allowed, false, names.candidates(text), |tool| {
            is_denied_by(&pattern, tool, filters)
        }) > 0
        {
            continue;
        }
        // Some frameworks join server and tool with a single `_`. That is too weak a sign to keep quiet on.
        let mut denied_by_prefix = 0;
        if let Some(server) = text.strip_prefix("server:") {
            let prefix = Pattern::new(&format!("{server}_*"), Matching::Loose);
            let has_prefix = |tool: &Tool| tool.server().is_none() && prefix.matches(tool);
            denied_by_prefix = mark(&mut allowed, false, tools.iter().enumerate(), has_prefix);
        }
        idle.push(IdleRule {
            key: "deny",
            pattern: text.clone(),
            denied_by_prefix,
        });
    }
    if filters.read_only {
        mark(&mut allowed, false, tools.iter().enumerate(), |tool| {
            !tool.is_read_only()
        });
    }
    if let Some(only) = &filters.only {
        for (at, allowed) in allowed.iter_mut().enumerate() {
            *allowed &= only.get(at) == Some(&true);
        }
    }
    Ok(allowed)
}

fn is_denied_by(pattern: &Pattern, tool: &Tool, filters: &Filters) -> bool {
    let server = filters
        .servers
        .as_ref()
        .and_then(|servers| servers.get(tool.name()));
    pattern.matches(tool)
        || server.is_some_and(|server| {
            pattern.matches_server(server) || pattern.matches_name(&format!("{server}__{}", tool.name()))
        })
}

/// Sets the flag of each tool that matches to `value`, and counts those tools.
fn mark<'a>(
    flags: &mut [bool],
    value: bool,
    tools: impl Iterator<Item = (usize, &'a Tool)>,
    matches: impl Fn(&Tool) -> bool,
) -> usize {
    let mut count = 0;
    for (at, tool) in tools {
        if matches(tool) {
            flags[at] = value;
            count += 1;
        }
    }
    count
}

/// A tool spends from the first share that it matches. Empty without shares.
fn share_groups(limits: &Limits, catalog: &Catalog) -> Result<Vec<usize>, Error> {
    let shares = limits.size.share_patterns()?;
    if shares.is_empty() {
        return Ok(Vec::new());
    }
    let group = |tool| {
        shares
            .iter()
            .position(|share| share.matches(tool))
            .unwrap_or(shares.len())
    };
    Ok(catalog.tools().iter().map(group).collect())
}

/// A logged `other__status` may stand for `git__status`, but a pin of that name must not.
fn names_another_server(pin: &str, tool: &Tool) -> bool {
    pin.contains("__") && tool.server().is_some_and(|server| !pin.contains(server))
}

/// The tool or server that a pattern could be a slip for.
fn nearest_name<'a>(pattern: &str, tools: impl Iterator<Item = &'a Tool>) -> Option<String> {
    let names = tools
        .flat_map(|tool| [Some(tool.name()), tool.server()])
        .flatten();
    let wanted = pattern.strip_prefix("server:").unwrap_or(pattern);
    nearest(wanted, names, 1).first().map(|&name| name.to_owned())
}
