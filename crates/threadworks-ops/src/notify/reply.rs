//! What a webhook's answer means.
//!
//! Several services refuse a post with 200 and an error in the body. Those forms are looked for whatever the webhook's
//! format, since a body in the wrong format is one of the things that they refuse.

use std::ops::Range;
use std::time::{Duration, SystemTime};

use serde_json::Value;
use ureq::http::header;

use super::chat::Format;
use crate::client::Reply;
use crate::spelling::quoted;

/// DingTalk and WeCom take 20 posts a minute, and do not say when the next may come.
const RATE_WINDOW: Duration = Duration::from_secs(60);
/// Lark and Teams count posts by the second as well.
const SHORT_RATE_WINDOW: Duration = Duration::from_secs(5);
const LARK_BOT_CODES: Range<i64> = 9000..20_000;
const TEAMS_ERROR: &str = "Microsoft Teams endpoint returned HTTP error ";

#[derive(Debug)]
pub(super) struct Failure {
    pub problem: String,
    pub retry: Retry,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Retry {
    /// The same post would be refused again.
    Never,
    Soon,
    /// The receiver has asked for a pause.
    After(Duration),
}

pub(super) fn judge(reply: &Reply, format: &Format) -> Result<(), Failure> {
    let status = reply.status().as_u16();
    let text = String::from_utf8_lossy(reply.body());
    let in_body = error_code(&text, format).or_else(|| teams_error(&text));
    if reply.status().is_success() && in_body.is_none() {
        return Ok(());
    }
    let detail = in_body.as_ref().map(|failure| failure.problem.clone()).or_else(|| slack_error(&text));
    let problem = format!("it answered {status}{}", detail.map(|detail| format!(" with {detail}")).unwrap_or_default());
    let retry = match (retry_for(status), in_body.map_or(Retry::Never, |failure| failure.retry)) {
        (Retry::Never, Retry::Never) => Retry::Never,
        (by_status, Retry::Never) => retry_after(reply).unwrap_or(by_status),
        (_, by_body) => retry_after(reply).unwrap_or(by_body),
    };
    Err(Failure { problem, retry })
}

fn retry_for(status: u16) -> Retry {
    if matches!(status, 408 | 429 | 500..) { Retry::Soon } else { Retry::Never }
}

/// The header holds seconds or a date.
fn retry_after(reply: &Reply) -> Option<Retry> {
    let text = reply.headers().get(header::RETRY_AFTER)?.to_str().ok()?.trim();
    let until = |date: SystemTime| date.duration_since(SystemTime::now()).unwrap_or_default();
    let pause = text.parse().ok().map(Duration::from_secs).or_else(|| httpdate::parse_http_date(text).ok().map(until));
    pause.map(Retry::After)
}

/// DingTalk and WeCom answer `errcode` and `errmsg`, and Lark `code` and `msg`. Zero is success.
fn error_code(text: &str, format: &Format) -> Option<Failure> {
    let body: Value = serde_json::from_str(text).ok()?;
    let pair = |code: &str, message: &str| Some((body[code].as_i64()?, body[message].as_str().unwrap_or_default()));
    // Other receivers answer `code` too, and may mean success by 200 or 20000.
    let is_larks = |code: &i64| matches!(format, Format::Lark) || LARK_BOT_CODES.contains(code);
    let lark = || pair("code", "msg").filter(|(code, _)| is_larks(code));
    let (code, message) = pair("errcode", "errmsg").or_else(lark).filter(|(code, _)| *code != 0)?;
    let retry = match code {
        // These are DingTalk's three limits by the minute, and WeCom's.
        130_101 | 410_100 | 660_026 | 45_009 => Retry::After(RATE_WINDOW),
        // The first is WeCom's limit on posts at once, and the rest are Lark's limits.
        45_033 | 11_232 | 11_233 | 11_247 | 230_020 | 99_991_400 => Retry::After(SHORT_RATE_WINDOW),
        9499 if message.contains("too many") => Retry::After(SHORT_RATE_WINDOW),
        // The service is busy.
        -1 => Retry::Soon,
        _ => Retry::Never,
    };
    Some(Failure { problem: format!("error {code}, {}", quoted(message)), retry })
}

fn teams_error(text: &str) -> Option<Failure> {
    let status: u16 = text.split_once(TEAMS_ERROR)?.1.get(..3)?.parse().ok()?;
    let retry = if status == 429 { Retry::After(SHORT_RATE_WINDOW) } else { retry_for(status) };
    Some(Failure { problem: format!("error {status} from Teams"), retry })
}

/// Slack's body is one word, such as `channel_is_archived`. Any other body is not repeated: it may quote the URL.
fn slack_error(text: &str) -> Option<String> {
    let is_word = (1..=64).contains(&text.len()) && text.chars().all(|c| c.is_ascii_lowercase() || c == '_');
    is_word.then(|| text.to_owned())
}

#[cfg(test)]
mod tests {
    use ureq::http::Response;

    use super::*;

    fn retry(status: u16, retry_after: Option<&str>, body: &str) -> Option<Retry> {
        let mut reply = Response::builder().status(status);
        if let Some(value) = retry_after {
            reply = reply.header(header::RETRY_AFTER, value);
        }
        judge(&reply.body(body.into()).unwrap(), &Format::Slack).err().map(|failure| failure.retry)
    }

    #[test]
    fn each_services_success_is_success() {
        for body in ["ok", "1", "", r#"{"errcode":0}"#, r#"{"code":0,"msg":"success"}"#, r#"{"code":20000,"msg":"ok"}"#]
        {
            assert_eq!(retry(200, None, body), None, "{body}");
        }
    }

    #[test]
    fn each_services_rate_limit_is_waited_out() {
        for (status, body, pause) in [
            (200, r#"{"errcode":130101,"errmsg":"send too fast"}"#, RATE_WINDOW),
            (200, r#"{"errcode":45009,"errmsg":"api freq out of limit"}"#, RATE_WINDOW),
            (200, r#"{"errcode":660026,"errmsg":"sending too many messages per minute"}"#, RATE_WINDOW),
            (200, r#"{"errcode":45033,"errmsg":"api concurrent out of limit"}"#, SHORT_RATE_WINDOW),
            (200, r#"{"code":11233,"msg":"create message chat trigger rate limit"}"#, SHORT_RATE_WINDOW),
            (200, r#"{"code":11232,"msg":"frequency limited"}"#, SHORT_RATE_WINDOW),
            (400, r#"{"code":9499,"msg":"too many request"}"#, SHORT_RATE_WINDOW),
            (200, "Microsoft Teams endpoint returned HTTP error 429 with ContextId 1", SHORT_RATE_WINDOW),
        ] {
            assert_eq!(retry(status, None, body), Some(Retry::After(pause)), "{body}");
        }
    }

    #[test]
    fn retry_after_is_read_as_seconds_or_as_a_date() {
        assert_eq!(retry(503, Some("8"), ""), Some(Retry::After(Duration::from_secs(8))));
        assert_eq!(retry(429, Some("soon"), ""), Some(Retry::Soon));
        assert_eq!(retry(404, Some("8"), ""), Some(Retry::Never));
        let date = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(600));
        let Some(Retry::After(pause)) = retry(429, Some(&date), "") else { panic!("the date was not read") };
        assert!((300..=600).contains(&pause.as_secs()), "{pause:?}");
    }
}
