//! Sizes on which the host and the plugins must agree.

/// A batch, commit or allocation of this size is handled so that few copies of it exist at a time.
/// The pages of a smaller one are soon used again, and would only have to be faulted in once more.
pub const LARGE_BYTES: usize = 16 << 20;

/// Of the globs of one scan of Redis. An empty one counts as a byte.
pub const MAX_PATTERN_BYTES: usize = 128 << 10;
