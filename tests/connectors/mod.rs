//! The bundled sources and sinks, and the capabilities that they use.

pub mod cdc;
mod databases;
mod files;
mod http;
mod keyspace;
pub mod redis;
