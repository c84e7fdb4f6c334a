//! The little grammar that a request is read with: what it rules out, and which way it converts.

/// What the small words so far say of the next word that means something.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Cue {
    #[default]
    None,
    /// After `do`, `don` or `no`, which a negation may follow.
    MayNegate,
    /// After `instead` or `rather`.
    MayContrast,
    /// As in "don't X", "without X" and "instead of the X".
    RulesOut,
    /// As in "to X".
    Target,
    /// As in "from X".
    Source,
}

impl Cue {
    /// The cue for the word after this one, which is in lower case.
    pub(super) fn after(self, word: &str, follows_comma: bool) -> Self {
        match (self, word) {
            (Self::MayNegate, "t" | "not" | "need") => Self::RulesOut,
            (_, "not") if follows_comma => Self::RulesOut,
            (_, "dont" | "never" | "without") | (Self::MayContrast, "of" | "than") => Self::RulesOut,
            (_, "instead" | "rather") => Self::MayContrast,
            (Self::RulesOut, "want" | "need" | "you" | "to" | "actually") => self,
            (Self::RulesOut | Self::Target | Self::Source, "the" | "a" | "an" | "my" | "any") => self,
            (_, "do" | "don" | "no") => Self::MayNegate,
            (_, "to" | "into") => Self::Target,
            (_, "from") => Self::Source,
            _ => Self::None,
        }
    }
}
