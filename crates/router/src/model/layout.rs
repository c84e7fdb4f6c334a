//! Features are declared by name, in groups. A [`Layout`] says where each stands in a row of values.

use std::ops::Range;

use super::mlp::Mlp;

/// One feature's value for each candidate, mostly between 0 and 1. Zero is no evidence.
pub(crate) type Column = Vec<f32>;

/// Features that are measured together, and that an explanation speaks of as one.
pub(crate) struct FeatureGroup {
    pub(crate) name: &'static str,
    pub(crate) features: &'static [&'static str],
    /// What one candidate's values mean, if they are worth a word.
    pub(crate) describe: fn(&[f32]) -> Option<String>,
}

/// Puts one candidate's values into words. A group that says nothing of a tool keeps the default.
pub(crate) trait Describe {
    fn describe(&self) -> Option<String> {
        None
    }
}

/// Declares a feature group as a struct with a field for each feature.
///
/// `Name<Column>` holds the values of all candidates, and `Name<f32>` those of one, which must implement
/// [`Describe`]. Values are thus written and read by name, and only the struct knows their order.
macro_rules! feature_group {
    ($(#[$doc:meta])* $group:ident as $name:literal { $($(#[$feature_doc:meta])* $feature:ident,)+ }) => {
        $(#[$doc])*
        #[derive(Debug, Default, Clone, PartialEq)]
        pub(crate) struct $group<T = $crate::model::layout::Column> {
            $($(#[$feature_doc])* pub(crate) $feature: T,)+
        }

        impl<T> $group<T> {
            pub(crate) fn into_array(self) -> [T; [$(stringify!($feature)),+].len()] {
                [$(self.$feature),+]
            }
        }

        impl $group<f32> {
            pub(crate) const GROUP: $crate::model::layout::FeatureGroup =
                $crate::model::layout::FeatureGroup {
                    name: $name,
                    features: &[$(stringify!($feature)),+],
                    describe: |values| $crate::model::layout::Describe::describe(&Self::read(values)),
                };

            /// `values` are this group's part of a row.
            pub(crate) fn read(values: &[f32]) -> Self {
                let mut values = values.iter().copied();
                Self { $($feature: values.next().unwrap_or_default(),)+ }
            }
        }
    };
}
pub(crate) use feature_group;

/// A model's two layouts: by words alone, and with some more groups for embeddings at the end.
#[derive(Clone, Copy)]
pub(crate) struct Layouts {
    pub(crate) groups: &'static [FeatureGroup],
    /// How many of the last groups are there only with embeddings.
    pub(crate) embedding_groups: usize,
}

impl Layouts {
    pub(crate) fn get(self, with_embeddings: bool) -> Layout {
        let left_out = if with_embeddings { 0 } else { self.embedding_groups };
        Layout(&self.groups[..self.groups.len() - left_out])
    }
}

/// A model's feature groups, in the order of a row.
#[derive(Clone, Copy)]
pub(crate) struct Layout(pub(crate) &'static [FeatureGroup]);

impl Layout {
    /// The number of features. The user's own signals come after them.
    pub(crate) fn width(&self) -> usize {
        self.0.iter().map(|group| group.features.len()).sum()
    }

    /// Every feature as `group.feature`, in order.
    pub(crate) fn names(&self) -> impl Iterator<Item = String> {
        self.0.iter().flat_map(|group| {
            group
                .features
                .iter()
                .map(|feature| format!("{}.{feature}", group.name))
        })
    }

    /// Where a group's values stand in a row. Empty for a group of another layout.
    pub(crate) fn range(&self, wanted: &FeatureGroup) -> Range<usize> {
        self.ranges()
            .find(|(group, _)| group.name == wanted.name)
            .map_or(0..0, |(_, range)| range)
    }

    /// For each group with something to say of a row, the log-odds that the row would lose without it.
    pub(crate) fn explain(&self, model: &Mlp, values: &[f32]) -> Vec<Part> {
        let mut parts = Vec::new();
        for (group, range) in self.ranges() {
            if let Some(reason) = (group.describe)(&values[range.clone()]) {
                parts.push(Part::new(group.name, model.effect(values, range), reason));
            }
        }
        parts
    }

    fn ranges(&self) -> impl Iterator<Item = (&'static FeatureGroup, Range<usize>)> {
        let mut end = 0;
        self.0.iter().map(move |group| {
            end += group.features.len();
            (group, end - group.features.len()..end)
        })
    }
}

/// One signal's part in a score.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Part {
    /// The signal's name.
    pub signal: String,
    /// With a fixed weight, the parts add up to the score. With `auto`, this is how much the signal
    /// raises the tool's log-odds, and is negative where it lowers them.
    pub value: f32,
    /// What the signal saw, in plain words.
    pub reason: String,
}

impl Part {
    pub(crate) fn new(signal: &str, value: f32, reason: String) -> Self {
        Self {
            signal: signal.to_owned(),
            value,
            reason,
        }
    }
}
