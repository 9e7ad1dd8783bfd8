//! Users' TOML files, such as board files and prep files.

use serde::de::DeserializeOwned;

use crate::Result;

/// What `text` holds. An error quotes the line at fault.
pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    toml::from_str(text).map_err(|error| {
        let before = &text.as_bytes()[..error.span().map_or(0, |span| span.start)];
        let line = before.iter().filter(|&&byte| byte == b'\n').count();
        error!("{}", error.message())
            .at(format!("line {}", line + 1))
            .quoting(line + 1, text.lines().nth(line).unwrap_or_default())
    })
}
