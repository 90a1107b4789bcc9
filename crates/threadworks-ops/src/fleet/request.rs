//! The bodies of the requests that change the fleet.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Map, Value};

use crate::settings::{BadRequest, ChangeRequest, Key, Members, Patch};
use crate::spelling::{expected, read_duration};

const SHORTEST_LIFE: Duration = Duration::from_secs(1);
const LONGEST_LIFE: Duration = Duration::from_secs(366 * 24 * 60 * 60);

#[derive(Debug)]
pub struct Request {
    pub(super) action: Action,
    /// The values that the sender saw.
    pub(super) expect: Patch,
    pub(super) reason: String,
}

#[derive(Debug)]
pub(super) enum Action {
    Set(Assignment),
    Revert(u64),
}

#[derive(Debug, Default)]
pub(super) struct Assignment {
    pub pool: String,
    /// `null` gives a key back to the lower layers.
    pub values: Map<String, Value>,
    pub instances: Option<BTreeSet<String>>,
    pub expires_in: Option<Duration>,
}

impl Request {
    pub fn to_change(pool: &str, body: &[u8]) -> Result<Self, BadRequest> {
        let Members { values, expect } = Members::parse(body)?;
        let mut assignment = Assignment { pool: pool.to_owned(), ..Assignment::default() };
        let (mut others, mut unset) = (Vec::new(), Vec::new());
        for (name, value) in values {
            let invalid = |problem| BadRequest::Invalid(format!("{name}: {problem}"));
            match name.as_str() {
                "instances" => assignment.instances = read_instances(&value).map_err(invalid)?,
                "expires_in" => assignment.expires_in = read_life(&value).map_err(invalid)?,
                _ => match Key::meant_by(&name) {
                    Ok(keys) if value.is_null() => unset.extend(keys),
                    _ => others.push((name, value)),
                },
            }
        }
        let ChangeRequest { patch, expect, reason } = ChangeRequest::from_members(Members { values: others, expect })?;
        if let Some(key) = patch.keys().find(|key| unset.contains(key)) {
            return Err(BadRequest::Invalid(format!("{key}: it is both set and unset")));
        }
        assignment.values.extend(unset.iter().map(|key| (key.to_string(), Value::Null)));
        assignment.values.extend(patch.to_json());
        if assignment.values.is_empty() {
            return Err(BadRequest::Invalid("the change has no setting".to_owned()));
        }
        Ok(Self { action: Action::Set(assignment), expect, reason })
    }

    pub fn to_revert(change: u64, body: &[u8]) -> Result<Self, BadRequest> {
        let request = ChangeRequest::parse_revert(body)?;
        Ok(Self { action: Action::Revert(change), expect: request.expect, reason: request.reason })
    }
}

fn read_instances(value: &Value) -> Result<Option<BTreeSet<String>>, String> {
    let names =
        || value.as_array()?.iter().map(|name| name.as_str().map(str::to_owned)).collect::<Option<BTreeSet<_>>>();
    match names() {
        None if value.is_null() => Ok(None),
        None => Err(expected(r#"a list of names such as ["pod-7"]"#, value)),
        Some(names) if names.is_empty() => Err("the list is empty; leave it out to change every replica".to_owned()),
        names => Ok(names),
    }
}

fn read_life(value: &Value) -> Result<Option<Duration>, String> {
    if value.is_null() {
        return Ok(None);
    }
    match read_duration(value)? {
        Duration::MAX => Ok(None),
        life if (SHORTEST_LIFE..=LONGEST_LIFE).contains(&life) => Ok(Some(life)),
        _ => Err(expected("from 1 s to 366 days, or \"never\"", value)),
    }
}
