//! A connection for reading, and what its server can tell about expiry.

pub use rtunnel_rdb_input::unix_milliseconds;
use rtunnel_sdk::formats::quote;
use rtunnel_sdk::redis::{Connection, Pipeline, Reply, ReplyIter, Strings, Tree};
use rtunnel_sdk::{Fault, Result, fault};

/// The name of the second connection in a block.
pub const TARGET: &str = "target";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum KeyState {
    Gone,
    /// With the Unix millisecond at which it expires.
    Present(Option<i64>),
}

impl KeyState {
    /// Whether both keys are there, and expire at most so many milliseconds apart.
    pub fn is_near(self, other: Self, tolerance: i64) -> bool {
        match (self, other) {
            (Self::Present(Some(one)), Self::Present(Some(other))) => {
                are_near(one, other, tolerance)
            }
            _ => (self, other) == (Self::Present(None), Self::Present(None)),
        }
    }
}

/// Whether two moments are at most so many milliseconds apart.
pub fn are_near(one: i64, other: i64, tolerance: i64) -> bool {
    one.abs_diff(other) <= tolerance as u64
}

pub enum Selection<'k> {
    Keys(Vec<&'k [u8]>),
    /// The user may not send EXISTS.
    Denied(Fault),
}

pub struct Endpoint {
    pub connection: Connection,
    /// None until there has been a key to ask about.
    features: Option<Features>,
}

#[derive(Clone, Copy)]
struct Features {
    /// Before 7.0, the moment of expiry is the time to live added to a clock.
    tells_moments: bool,
    tells_time: bool,
    expires_fields: bool,
    hides_field_expiries: bool,
}

impl Endpoint {
    pub fn open(name: &str) -> Result<Self> {
        Ok(Self { connection: Connection::open_named(name)?, features: None })
    }

    /// Call this before a pipeline is put together, while none is pending.
    pub fn probe(&mut self, key: &[u8]) -> Result<()> {
        if self.features.is_some() {
            return Ok(());
        }
        let mut pipeline = Pipeline::default();
        pipeline.command("PEXPIRETIME").arg(key).command("TIME");
        pipeline.command("HPEXPIRETIME").arg(key).arg("FIELDS").arg("1").arg("");
        let replies = self.connection.run(&pipeline)?;
        let mut replies = replies.iter();
        let [moments, time, fields] = [(); 3].map(|()| match replies.next_tree() {
            Some(Tree::Scalar(reply)) if reply.is_denial() => Err(reply),
            _ => Ok(()),
        });
        let is_forbidden =
            matches!(fields, Err(Reply::Error(error)) if error.starts_with(b"NOPERM"));
        // A server that does not know the command has no such fields, unless it says otherwise.
        let may_have_some = self.connection.facts().has_expiring_fields.unwrap_or(is_forbidden);
        self.features = Some(Features {
            tells_moments: moments.is_ok(),
            tells_time: time.is_ok(),
            expires_fields: fields.is_ok(),
            hides_field_expiries: fields.is_err() && may_have_some,
        });
        Ok(())
    }

    fn can(&self, feature: fn(Features) -> bool) -> bool {
        self.features.is_some_and(feature)
    }

    pub fn tells_moments(&self) -> bool {
        self.can(|can| can.tells_moments)
    }

    pub fn expires_fields(&self) -> bool {
        self.can(|can| can.expires_fields)
    }

    /// Fails if the expiries of this hash's fields would go unseen.
    pub fn check_hash(&self, key: &[u8]) -> Result<()> {
        if !self.can(|can| can.hides_field_expiries) {
            return Ok(());
        }
        Err(fault!(
            "{} denies HPEXPIRETIME, so it is not known when the fields of the hash {} expire; allow that command, as with ACL SETUSER NAME +hpexpiretime",
            self.connection.facts(),
            quote(key)
        ))
    }

    /// A pipeline in which expiries may be asked for.
    pub fn pipeline(&self) -> Pipeline {
        let mut pipeline = Pipeline::default();
        if self.can(|can| !can.tells_moments && can.tells_time) {
            pipeline.command("TIME");
        }
        pipeline
    }

    /// Takes the start of such a pipeline's replies, and gives what to add to its expiries.
    pub fn epoch(&self, replies: &mut ReplyIter) -> Result<i64> {
        if self.tells_moments() {
            return Ok(0);
        } else if !self.can(|can| can.tells_time) {
            return Ok(unix_milliseconds());
        }
        let number = |part: &Tree| str::from_utf8(part.bytes()?).ok()?.parse::<i64>().ok();
        let time = replies.next_tree().and_then(|time| {
            let [seconds, microseconds] = time.items() else { return None };
            Some(number(seconds)? * 1000 + number(microseconds)? / 1000)
        });
        time.ok_or_else(|| fault!("{} did not tell its time", self.connection.facts()))
    }

    pub fn ask_state(&self, key: &[u8], pipeline: &mut Pipeline) {
        pipeline.command(if self.tells_moments() { "PEXPIRETIME" } else { "PTTL" }).arg(key);
    }

    pub fn state(&self, key: &[u8], reply: Option<Reply>, epoch: i64) -> Result<KeyState> {
        match reply {
            Some(Reply::Integer(-2)) => Ok(KeyState::Gone),
            Some(Reply::Integer(-1)) => Ok(KeyState::Present(None)),
            Some(Reply::Integer(time @ 0..)) => {
                Ok(KeyState::Present(Some(time.saturating_add(epoch))))
            }
            other => Err(self.refusal(key, other)),
        }
    }

    pub fn refusal(&self, key: &[u8], reply: Option<Reply>) -> Fault {
        let said = match reply {
            Some(Reply::Error(error)) => String::from_utf8_lossy(error),
            _ => "its reply has an unknown form".into(),
        };
        fault!("{} refused to read the key {}: {said}", self.connection.facts(), quote(key))
    }

    /// Those of the keys that exist, or those that do not.
    pub fn select<'k>(&self, keys: &'k Strings, existing: bool) -> Result<Vec<&'k [u8]>> {
        match self.try_select(keys, existing)? {
            Selection::Keys(selected) => Ok(selected),
            Selection::Denied(fault) => Err(fault),
        }
    }

    pub fn try_select<'k>(&self, keys: &'k Strings, existing: bool) -> Result<Selection<'k>> {
        let mut pipeline = Pipeline::default();
        // Mostly all exist or none does, and one command tells that for a fraction of the cost.
        if !self.connection.facts().cluster {
            keys.iter().fold(pipeline.command("EXISTS"), Pipeline::arg);
            if let Some(Reply::Integer(count)) = self.connection.run(&pipeline)?.iter().next()
                && (count == 0 || count as usize == keys.len())
            {
                let selected = keys.iter().filter(|_| (count > 0) == existing);
                return Ok(Selection::Keys(selected.collect()));
            }
            pipeline.clear();
        }
        keys.iter().for_each(|key| _ = pipeline.command("EXISTS").arg(key));
        let mut selected = Vec::new();
        for (key, reply) in keys.iter().zip(self.connection.run(&pipeline)?.iter()) {
            match reply {
                Reply::Integer(count) => selected.extend(((count > 0) == existing).then_some(key)),
                denial if denial.is_denial() => {
                    return Ok(Selection::Denied(self.refusal(key, Some(denial))));
                }
                other => return Err(self.refusal(key, Some(other))),
            }
        }
        Ok(Selection::Keys(selected))
    }
}
