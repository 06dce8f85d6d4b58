//! `tracing` events as plain lines on standard error.

use std::fmt::{Debug, Write};

use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

use crate::diagnostics::eprint_line;

pub fn init(verbosity: u8) {
    let level = [Level::WARN, Level::INFO, Level::DEBUG][usize::from(verbosity.min(2))];
    tracing_subscriber::registry()
        .with(Targets::new().with_target("rtunnel", level))
        .with(Lines)
        .init();
}

struct Lines;

impl<S: Subscriber> Layer<S> for Lines {
    fn on_event(&self, event: &Event, _: Context<S>) {
        let mut line = match *event.metadata().level() {
            Level::WARN => "warning:".into(),
            level => format!("{}:", level.as_str().to_lowercase()),
        };
        event.record(&mut |_: &Field, value: &dyn Debug| _ = write!(line, " {value:?}"));
        eprint_line(&line);
    }
}
