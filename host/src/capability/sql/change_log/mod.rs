//! The `change-log` interface: the changes to a block's tables, from the server's own log.
//!
//! | Module | Its job |
//! |---|---|
//! | `binding` | The WIT resource. |
//! | `settings`, `selection` | What a block asks for, and which tables that is. |
//! | `subscription` | What all the parts know of the stage, and how they speak to its user. |
//! | `prerequisites` | What the database lacks, with the SQL that mends it. |
//! | `feed` | The task that reads the log ahead of the plugin, and connects again. |
//! | `outbox` | Changes as pages, each with the position behind it. |
//! | `postgres`, `mysql` | The two kinds of log. |

mod binding;
mod feed;
mod mysql;
mod outbox;
mod postgres;
mod prerequisites;
mod selection;
mod settings;
mod subscription;

pub use binding::{Log, close, link};
pub use settings::Settings;
pub use subscription::Followed;
