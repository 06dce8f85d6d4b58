//! RESP2, decoded into flat buffers that cross into a plugin with one copy.

use std::ops::Range;

use redis::Value;

/// The codes of `replies.kinds` in the WIT.
pub mod kind {
    pub const NIL: u8 = 0;
    pub const INTEGER: u8 = 1;
    pub const STRING: u8 = 2;
    pub const ERROR: u8 = 3;
    pub const ARRAY: u8 = 4;
    pub const OMITTED: u8 = 5;
}

const MAX_LINE_BYTES: usize = 32 << 10;

/// Elements cost memory even when their bytes are left out.
const MAX_ELEMENTS: usize = 8 << 20;

#[inline]
pub fn encode_header(mark: u8, number: usize, out: &mut Vec<u8>) {
    out.push(mark);
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
    out.extend_from_slice(b"\r\n");
}

pub fn encode<'a>(arguments: impl ExactSizeIterator<Item = &'a [u8]>, out: &mut Vec<u8>) {
    encode_header(b'*', arguments.len(), out);
    for argument in arguments {
        encode_header(b'$', argument.len(), out);
        out.extend_from_slice(argument);
        out.extend_from_slice(b"\r\n");
    }
}

/// Replies, flattened as `wit/redis.wit` describes.
#[derive(Debug, Default, PartialEq)]
pub struct Replies {
    pub kinds: Vec<u8>,
    pub sizes: Vec<u32>,
    pub data: Vec<u8>,
    /// Where each complete reply ends.
    ends: Vec<End>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
struct End {
    elements: usize,
    bytes: usize,
}

/// A scalar, or the start of an array.
#[derive(Clone, Copy, Default)]
pub struct Element<'a> {
    pub kind: u8,
    /// A string's length, or an array's number of items.
    pub size: usize,
    pub bytes: &'a [u8],
}

impl Replies {
    /// The number of complete replies.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    fn ranges(&self, index: usize) -> (Range<usize>, Range<usize>) {
        let start = index.checked_sub(1).map_or(End::default(), |before| self.ends[before]);
        let end = self.ends[index];
        (start.elements..end.elements, start.bytes..end.bytes)
    }

    /// The text of a reply that is an error.
    pub fn error(&self, index: usize) -> Option<&[u8]> {
        let (elements, bytes) = self.ranges(index);
        (self.kinds[elements.start] == kind::ERROR).then(|| &self.data[bytes])
    }

    pub fn errors(&self) -> impl Iterator<Item = &[u8]> {
        let count = if self.kinds.contains(&kind::ERROR) { self.len() } else { 0 };
        (0..count).filter_map(|index| self.error(index))
    }

    /// The bytes of a reply that is a string.
    pub fn string(&self, index: usize) -> Option<&[u8]> {
        let (elements, bytes) = self.ranges(index);
        (self.kinds[elements.start] == kind::STRING).then(|| &self.data[bytes])
    }

    /// A reply's elements in order.
    pub fn elements(&self, index: usize) -> impl Iterator<Item = Element<'_>> {
        let (elements, bytes) = self.ranges(index);
        let mut data = &self.data[bytes];
        elements.map(move |element| {
            let (kind, size) = (self.kinds[element], self.sizes[element] as usize);
            let has_bytes = matches!(kind, kind::INTEGER | kind::STRING | kind::ERROR);
            let bytes = data.split_off(..if has_bytes { size } else { 0 }).unwrap_or_default();
            Element { kind, size, bytes }
        })
    }

    /// A reply as a tree, for the host's own commands.
    pub fn value(&self, index: usize) -> Value {
        fn build<'a>(elements: &mut impl Iterator<Item = Element<'a>>, depth: usize) -> Value {
            let Element { kind, size, bytes } = elements.next().unwrap_or_default();
            match kind {
                kind::ARRAY if depth < 16 => {
                    Value::Array((0..size).map(|_| build(elements, depth + 1)).collect())
                }
                kind::INTEGER => integer(bytes).map_or(Value::Nil, Value::Int),
                kind::STRING => Value::BulkString(bytes.into()),
                _ => Value::Nil,
            }
        }
        build(&mut self.elements(index), 0)
    }

    pub fn push_scalar(&mut self, kind: u8, text: &str) {
        self.push_element(Element { kind, size: text.len(), bytes: text.as_bytes() });
    }

    /// Adds what [`elements`](Self::elements) gave as a reply of its own. It must be no array.
    pub fn push_element(&mut self, Element { kind, size, bytes }: Element) {
        self.kinds.push(kind);
        self.sizes.push(size as u32);
        self.data.extend_from_slice(bytes);
        self.end_reply();
    }

    pub fn push_from(&mut self, other: &Self, index: usize) {
        let (elements, bytes) = other.ranges(index);
        self.kinds.extend_from_slice(&other.kinds[elements.clone()]);
        self.sizes.extend_from_slice(&other.sizes[elements]);
        self.data.extend_from_slice(&other.data[bytes]);
        self.end_reply();
    }

    fn end_reply(&mut self) {
        self.ends.push(End { elements: self.kinds.len(), bytes: self.data.len() });
    }

    /// Keeps the first `len` complete replies.
    pub fn truncate(&mut self, len: usize) {
        self.ends.truncate(len);
        let End { elements, bytes } = self.ends.last().copied().unwrap_or_default();
        self.kinds.truncate(elements);
        self.sizes.truncate(elements);
        self.data.truncate(bytes);
    }
}

/// Strings are left out when larger than `value`, or once the replies hold `total` bytes.
#[derive(Debug, Clone, Copy)]
pub struct Budget {
    pub value: usize,
    pub total: usize,
}

/// Decodes a known number of replies from input that arrives in any pieces.
pub struct Decoder {
    pub replies: Replies,
    wanted: usize,
    budget: Budget,
    /// Elements that the current reply still lacks.
    lacking: usize,
    /// Bytes of a string and its line end that are still to come, and whether to keep them.
    string: Option<(usize, bool)>,
}

impl Decoder {
    pub fn new(wanted: usize, budget: Budget) -> Self {
        Self { replies: Replies::default(), wanted, budget, lacking: 1, string: None }
    }

    pub fn is_done(&self) -> bool {
        self.replies.len() == self.wanted
    }

    /// Takes what it can from the front of `input`. What is left is the start of a line, or belongs
    /// to the replies after these.
    pub fn decode(&mut self, input: &mut &[u8]) -> Result<(), DecodeError> {
        while !self.is_done() {
            if self.string.is_none() {
                let Some(length) = input.iter().position(|&byte| byte == b'\n') else {
                    if input.len() > MAX_LINE_BYTES {
                        return Err(DecodeError::NotRedis);
                    }
                    return Ok(());
                };
                self.header(&input[..length])?;
                *input = &input[length + 1..];
            }
            if let Some((left, keep)) = self.string.take() {
                let taken = left.min(input.len());
                if keep {
                    let before_line_end = taken.min(left.saturating_sub(2));
                    self.replies.data.extend_from_slice(&input[..before_line_end]);
                }
                *input = &input[taken..];
                if taken < left {
                    self.string = Some((left - taken, keep));
                    return Ok(());
                }
            }
            self.lacking -= 1;
            if self.lacking == 0 {
                self.replies.end_reply();
                self.lacking = 1;
            }
        }
        Ok(())
    }

    /// Gives its length.
    fn keep_line(&mut self, text: &[u8]) -> usize {
        self.replies.data.extend_from_slice(text);
        text.len()
    }

    fn header(&mut self, line: &[u8]) -> Result<(), DecodeError> {
        let [mark, text @ .., b'\r'] = line else { return Err(DecodeError::NotRedis) };
        let (kind, size) = match mark {
            // The sign is looked at first, so that no length is parsed twice.
            b'$' | b'*' if text.starts_with(b"-") && integer(text) == Some(-1) => (kind::NIL, 0),
            b'*' => {
                let size = length(text)?;
                self.lacking += size;
                (kind::ARRAY, size)
            }
            b'$' => {
                let size = length(text)?;
                let keep = size <= self.budget.value && self.replies.data.len() < self.budget.total;
                self.string = Some((size + 2, keep));
                (if keep { kind::STRING } else { kind::OMITTED }, size)
            }
            b'+' => (kind::STRING, self.keep_line(text)),
            b'-' => (kind::ERROR, self.keep_line(text)),
            b':' => (kind::INTEGER, self.keep_line(text)),
            _ => return Err(DecodeError::NotRedis),
        };
        if self.replies.kinds.len() + self.lacking > MAX_ELEMENTS {
            return Err(DecodeError::TooMany);
        }
        self.replies.kinds.push(kind);
        self.replies.sizes.push(size as u32);
        Ok(())
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum DecodeError {
    NotRedis,
    TooMany,
}

impl std::fmt::Display for DecodeError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::NotRedis => "its answer is not Redis's protocol",
            Self::TooMany => "the replies to one pipeline have more than 8 million elements; large collections must be read in pages",
        })
    }
}

impl std::error::Error for DecodeError {}

/// Of a string or an array.
fn length(text: &[u8]) -> Result<usize, DecodeError> {
    let length = integer(text).and_then(|length| u32::try_from(length).ok());
    length.map(|length| length as usize).ok_or(DecodeError::NotRedis)
}

fn integer(text: &[u8]) -> Option<i64> {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    let add = |sum: i64, &digit: &u8| {
        sum.checked_mul(10)?.checked_add(i64::from(digit.is_ascii_digit().then(|| digit - b'0')?))
    };
    let magnitude = digits.iter().try_fold(0, add).filter(|_| !digits.is_empty())?;
    Some(if digits.len() < text.len() { -magnitude } else { magnitude })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const AMPLE: Budget = Budget { value: usize::MAX, total: usize::MAX };

    fn decode(
        bytes: &[u8],
        wanted: usize,
        piece: usize,
        budget: Budget,
    ) -> Result<Replies, DecodeError> {
        let (mut decoder, mut buffer) = (Decoder::new(wanted, budget), Vec::new());
        for chunk in bytes.chunks(piece) {
            buffer.extend(chunk);
            let mut input = &buffer[..];
            decoder.decode(&mut input)?;
            buffer = input.to_vec();
        }
        Ok(decoder.replies)
    }

    fn serialize(value: &Value) -> Vec<u8> {
        match value {
            Value::Int(number) => format!(":{number}\r\n").into(),
            Value::BulkString(bytes) => {
                [format!("${}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat()
            }
            Value::Array(items) => format!("*{}\r\n", items.len())
                .bytes()
                .chain(items.iter().flat_map(serialize))
                .collect(),
            _ => b"$-1\r\n".into(),
        }
    }

    fn any_value() -> impl Strategy<Value = Value> {
        let scalar = prop_oneof![
            Just(Value::Nil),
            (-i64::MAX..).prop_map(Value::Int),
            prop::collection::vec(prop::sample::select(&b"\r\n$*a\0\xff"[..]), 0..20)
                .prop_map(Value::BulkString),
        ];
        scalar.prop_recursive(3, 20, 4, |inner| {
            prop::collection::vec(inner, 0..4).prop_map(Value::Array)
        })
    }

    #[test]
    fn strings_over_the_budget_are_left_out() {
        let bytes = b"$4\r\nabcd\r\n*3\r\n$3\r\nabc\r\n$2\r\nde\r\n$1\r\nf\r\n-ERR no\r\n";
        let replies = decode(bytes, 3, 3, Budget { value: 3, total: 5 }).unwrap();
        assert_eq!(
            replies.kinds,
            [kind::OMITTED, kind::ARRAY, kind::STRING, kind::STRING, kind::OMITTED, kind::ERROR]
        );
        assert_eq!(replies.sizes, [4, 3, 3, 2, 1, 6]);
        assert_eq!(replies.errors().collect::<Vec<_>>(), [b"ERR no"]);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn replies_decode_in_any_pieces(values in prop::collection::vec(any_value(), 1..5), piece in 1..40_usize) {
            let bytes: Vec<u8> = values.iter().flat_map(serialize).collect();
            let (replies, mut copy) = (decode(&bytes, values.len(), piece, AMPLE).unwrap(), Replies::default());
            (0..replies.len()).for_each(|index| copy.push_from(&replies, index));
            prop_assert_eq!((0..replies.len()).map(|index| replies.value(index)).collect::<Vec<_>>(), values);
            prop_assert_eq!(copy, replies);
        }

        #[test]
        fn commands_encode_as_the_redis_crate_does(arguments in prop::collection::vec(any::<Vec<u8>>(), 1..5)) {
            let mut encoded = Vec::new();
            encode(arguments.iter().map(Vec::as_slice), &mut encoded);
            prop_assert_eq!(encoded, redis::Cmd::new().arg(&arguments).get_packed_command());
        }

        #[test]
        fn garbage_decodes_alike_in_any_pieces(text in "([$*+:-]|[0-9]{1,11}|\r\n|a){0,20}", piece in 1..8_usize) {
            prop_assert_eq!(decode(text.as_bytes(), 2, piece, AMPLE), decode(text.as_bytes(), 2, 1000, AMPLE));
        }
    }
}
