//! The acts on files, databases, and the parts of Redis that a plan or a block must ask for.

use std::io::{Read, Write};

use rtunnel_sdk::change_log::{CapturedTable, Log};
use rtunnel_sdk::files::{self, FileReader, FileWriter};
use rtunnel_sdk::ledger::Ledger;
use rtunnel_sdk::{Result, redis, sql};

use crate::network;

pub fn attempt(act: &str, with: &[&str]) -> Result<String> {
    match (act, with) {
        ("read-file", [path]) => {
            let mut text = String::new();
            FileReader::open(path)?.read_to_string(&mut text)?;
            return Ok(text);
        }
        ("list-folder", [path]) => {
            return Ok(files::entries(path)?.into_iter().map(|entry| entry.name + ";").collect());
        }
        ("write-file", [path]) => FileWriter::create(path)?.write_all(b"written")?,
        ("move-file", [source, target]) => files::rename(source, target)?,
        ("remove-file", [path]) => _ = files::remove(path)?,
        ("open-databases", [count]) => {
            let connections = (0..count.parse()?).map(|_: u32| sql::Connection::open());
            connections.collect::<Result<Vec<_>>>()?;
        }
        ("execute", [statement]) => {
            sql::Connection::open()?.execute(statement, &sql::Values::default(), 1)?;
        }
        ("open-logs", tables) => {
            let table = |name: &&str| [CapturedTable::new("shop".into(), name.to_string())];
            tables.iter().map(|name| Log::open(&table(name), None)).collect::<Result<Vec<_>>>()?;
        }
        ("apply-once", []) => redis::Connection::open()?.apply_once(&redis::Pipeline::default())?,
        ("clear-once", []) => redis::Connection::open()?.clear_once(&redis::Strings::default())?,
        ("ledgers", [count]) => {
            (0..count.parse()?).map(|_: u32| Ledger::open(None)).collect::<Result<Vec<_>>>()?;
        }
        ("fill-ledger", [count, size]) => return fill_ledger(count.parse()?, size.parse()?),
        ("pop-and-panic", []) => {
            let inbox = redis::Connection::open()?.consume()?;
            panic!("holding {}", inbox.receive(2, std::time::Duration::ZERO)?.len() / 2);
        }
        (act, with) => return network::attempt(act, with),
    }
    Ok("done".into())
}

/// Keeps a ledger and empties it. Gives the numbers of names and bytes that the kept one has.
fn fill_ledger(count: u32, size: usize) -> Result<String> {
    let names: redis::Strings = (0..count).map(u32::to_le_bytes).collect();
    let values = |size: usize| std::iter::repeat_n(vec![1; size], names.len()).collect();
    let ledger = Ledger::open(None)?;
    ledger.put(&names, &values(size))?;
    let kept = ledger.keep()?;
    ledger.put(&names, &values(0))?;
    ledger.keep()?;
    let ledger = Ledger::open(Some(&kept))?;
    Ok(format!("{} {}", ledger.names(&mut 0, u32::MAX)?.len(), ledger.get(&names)?.byte_size()))
}
