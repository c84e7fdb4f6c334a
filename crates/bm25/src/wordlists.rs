//! English words that say little or nothing about which tool is meant.

/// Dropped from tools and requests alike.
pub(crate) const STOP_WORDS: &str = "\
    a about also am an and any are aren as at be because been being both but by can could couldn d did didn \
    do does doesn doing don each either for from further had has hasn have haven having he hello her here \
    hers herself hey hi him himself his how i if in into is isn it its itself just kindly let ll m may me \
    might must my myself nor of oh ok okay once or other our ours ourselves own please pls re really s shall \
    she should shouldn so some such t than thank thanks that the their theirs them themselves then there \
    these they this those to too us ve very was wasn we were weren what which while whom why will with won \
    would wouldn yes you your yours yourself yourselves";

/// Searched, but at a fraction of the weight: `list` picks `list_orders` over `cancel_order`, and must
/// not outvote the one noun that matters.
pub(crate) const LIGHT_WORDS: &str = "\
    able above after again against all before below between down during fetch few find finding get gets \
    getting give help know like list look looking more most need needs no not now off on only out over \
    provide retrieve same see show something tell through tool tools try trying under until up use using \
    want wanted wants when where who";

/// Verbs that tools of every kind have, so that matching one says nothing of the subject.
pub(crate) const ACTION_WORDS: &str = "\
    add change check create delete edit make new open read remove run search send set start stop update write";

/// The weight of a light word. Other words weigh 1.
pub(crate) const LIGHT_WEIGHT: f32 = 0.25;

/// What a file is called in a tool's description, and the extensions of such files. A request seldom has both.
pub(crate) const FILE_KINDS: [(&str, &str); 8] = [
    (
        "file",
        "txt md log json xml yaml yml toml ini html py js ts rs sh zip",
    ),
    ("document", "doc docx odt rtf pdf"),
    ("spreadsheet", "xls xlsx ods csv tsv"),
    ("presentation", "ppt pptx odp"),
    ("image", "png jpg jpeg gif svg webp heic"),
    ("audio", "mp3 wav m4a flac ogg"),
    ("video", "mp4 mov mkv webm avi"),
    ("database", "sqlite db"),
];

/// British word endings, each with its American form.
pub(crate) const BRITISH_ENDINGS: [(&str, &str); 24] = [
    ("our", "or"),
    ("ours", "ors"),
    ("oured", "ored"),
    ("ouring", "oring"),
    ("ourite", "orite"),
    ("ourites", "orites"),
    ("ise", "ize"),
    ("ises", "izes"),
    ("ised", "ized"),
    ("iser", "izer"),
    ("ising", "izing"),
    ("isation", "ization"),
    ("isations", "izations"),
    ("yse", "yze"),
    ("ysed", "yzed"),
    ("ysing", "yzing"),
    ("tre", "ter"),
    ("tres", "ters"),
    ("ogue", "og"),
    ("ogues", "ogs"),
    ("ence", "ense"),
    ("ences", "enses"),
    ("amme", "am"),
    ("ammes", "ams"),
];

/// Common endings of nouns and verbs in German, Dutch, French, Spanish, Portuguese and Italian.
pub(crate) const EUROPEAN_ENDINGS: [&str; 24] = [
    "", "a", "e", "i", "o", "n", "s", "t", "x", "an", "ar", "as", "en", "er", "es", "et", "ez", "ir", "os",
    "te", "ado", "are", "ent", "ung",
];
