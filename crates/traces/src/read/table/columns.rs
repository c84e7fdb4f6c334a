//! The usual names of a call log's columns, and the usual words for an outcome.

use crate::error::excerpt;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Column {
    Session,
    Tool,
    Server,
    Time,
    Date,
    Status,
    Error,
    Request,
    Turn,
    Step,
    Kind,
    Id,
}

/// For each [`Column`], its names in lower case without separators, the most telling first.
const NAMES: [&str; 12] = [
    "session sessionid caseconceptname conversationid conversation genaiconversationid threadid thread \
     chatid traceid trace runid run caseid case episodeid episode",
    "tool toolname conceptname genaitoolname functionname function toolcall activity activityname action \
     name",
    "server servername mcpserver namespace",
    "timestamp timetimestamp datetime time ts at starttime startedat calledat createdat eventtime \
     timestamputc timeutc timestampms created start",
    "date day",
    "status resultstatus outcome success succeeded successful issuccess ok statuscode result",
    "iserror failed error haserror errortype errormessage",
    "request query prompt userrequest userquery userprompt usermessage question",
    "turn turnid",
    "step",
    "hookeventname lifecycletransition runtype eventtype eventname event spankind spantype recordtype phase type kind",
    "toolcallid tooluseid callid",
];

/// Where each [`Column`] is in a header, and under which of its names.
#[derive(Clone, Copy, Default)]
pub(super) struct Columns([Option<Found>; NAMES.len()]);

#[derive(Clone, Copy)]
struct Found {
    rank: usize,
    position: usize,
    name: &'static str,
}

/// A title in lower case, without separators.
pub(super) fn plain_title(title: &str) -> String {
    // A unit or zone in brackets, as in "Time (UTC)", is no part of the name.
    let title = title.split(['(', '[']).next().unwrap_or_default();
    title.replace(|c: char| !c.is_alphanumeric(), "").to_lowercase()
}

impl Columns {
    pub(super) fn find(header: impl Iterator<Item = impl AsRef<str>>) -> Self {
        let mut columns = Self::default();
        for (position, title) in header.enumerate() {
            let title = plain_title(title.as_ref());
            for (best, names) in columns.0.iter_mut().zip(NAMES) {
                if let Some((rank, name)) = names.split(' ').enumerate().find(|(_, name)| *name == title)
                    && best.is_none_or(|best| rank < best.rank)
                {
                    *best = Some(Found { rank, position, name });
                }
            }
        }
        columns
    }

    pub(super) fn position(&self, column: Column) -> Option<usize> {
        self.0[column as usize].map(|found| found.position)
    }

    /// Whether the tool's column has a title that the tables of any other thing have too.
    pub(super) fn has_vague_tool(&self) -> bool {
        self.0[Column::Tool as usize].is_some_and(|found| found.name == "name")
    }

    /// Whether the column of kinds may just as well sort the tools, as into `read` and `write`.
    pub(super) fn has_vague_kind(&self) -> bool {
        let is_vague = self.0[Column::Kind as usize]
            .is_some_and(|found| ["type", "kind", "phase"].contains(&found.name));
        is_vague && !self.has_vague_tool()
    }

    /// Whether a row records a failure, by its status and error cells.
    pub(super) fn failed(&self, status: &str, error: &str) -> Result<bool, String> {
        const WORKED: &str = "ok okay success succeeded successful completed complete done pass passed true \
            t yes y unset pending running started";
        const FAILED: &str = "err false f no n";
        const FAILED_PARTS: &str = "error fail timeout timedout denied reject block cancel abort exception \
            invalid limit notfound unauthori forbidden unsuccess";
        const BLANK: &str = " null none nan na";
        let plain = |cell: &str| cell.replace([' ', '_', '-', '/', '.', '!'], "").to_lowercase();
        let is_among = |words: &str, cell: &str| words.split(' ').any(|word| word == cell);
        let (word, error) = (plain(status), plain(error));
        let name = self.0[Column::Status as usize].map_or("", |found| found.name);
        let by_status = match status.split(' ').next().unwrap_or_default().parse::<f64>() {
            _ if is_among(BLANK, &word) || is_among(WORKED, &word) => false,
            _ if is_among(FAILED, &word) => true,
            // A column of results holds whatever the tools returned.
            _ if name == "result" => {
                word.starts_with("error") || is_among("fail failed failure timeout", &word)
            }
            _ if FAILED_PARTS.split(' ').any(|part| word.contains(part)) => true,
            Ok(code) if code >= 100.0 => code >= 400.0,
            Ok(flag) if name.contains("succe") || name == "ok" => flag == 0.0,
            Ok(exit_code) => exit_code != 0.0,
            Err(_) => {
                return Err(format!(
                    "the status {:?} is unknown; write ok or error",
                    excerpt(status)
                ));
            }
        };
        Ok(by_status || !(is_among(BLANK, &error) || is_among("false f no n 0 00", &error)))
    }
}
