use crate::{DataType, Fault, Field, Result, fault};

const MAX_DEPTH: usize = 32;

const NAMES: &str = "string, boolean, tinyint, smallint, int, bigint, float, double, \"decimal(p, s)\", bytes, date, \
                     time, timestamp, \"null\", \"array<T>\", \"map<K, V>\" and a block for a nested row";

/// Reads a type such as `int`, `decimal(10, 2)` or `map<string, {a = int}>`, in any letter case.
pub fn parse_type(text: &str) -> Result<DataType> {
    let mut parser = Parser { text, rest: text };
    let data_type = parser.data_type(0)?;
    if parser.rest.trim().is_empty() { Ok(data_type) } else { Err(parser.expected("the end")) }
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn expected(&self, what: &str) -> Fault {
        fault!("cannot read the type `{}`: expected {what}", self.text)
            .at_offset(self.text.len() - self.rest.len())
    }

    fn eat(&mut self, mark: char) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }

    fn require(&mut self, mark: char) -> Result<()> {
        if self.eat(mark) { Ok(()) } else { Err(self.expected(&format!("`{mark}`"))) }
    }

    /// The text up to the next of these marks, trimmed.
    fn until(&mut self, marks: &[char]) -> &'a str {
        let text = self.rest.trim_start();
        let (word, rest) = text.split_at(text.find(marks).unwrap_or(text.len()));
        self.rest = rest;
        word.trim_end()
    }

    fn data_type(&mut self, depth: usize) -> Result<DataType> {
        if depth > MAX_DEPTH {
            return Err(fault!("the type is nested deeper than {MAX_DEPTH} levels"));
        }
        if self.eat('"') {
            let quoted = self.data_type(depth + 1)?;
            return self.require('"').map(|()| quoted);
        }
        if self.eat('{') {
            return self.members(depth).map(DataType::Row);
        }
        let word = self.until(&['<', '>', '(', ',', '}', '"', '\n']);
        Ok(match word.to_ascii_lowercase().replace(' ', "").as_str() {
            "string" => DataType::String,
            "boolean" => DataType::Boolean,
            "tinyint" | "byte" => DataType::TinyInt,
            "smallint" | "short" => DataType::SmallInt,
            "int" => DataType::Int,
            "bigint" | "long" => DataType::BigInt,
            "float" => DataType::Float,
            "double" => DataType::Double,
            "bytes" => DataType::Bytes,
            "date" => DataType::Date,
            "time" => DataType::Time,
            "timestamp" => DataType::Timestamp,
            "timestamp_tz" => DataType::TimestampTz,
            "null" => DataType::Null,
            "float_vector" => DataType::FloatVector,
            "binary_vector" => DataType::BinaryVector,
            "float16_vector" => DataType::Float16Vector,
            "bfloat16_vector" => DataType::BFloat16Vector,
            "sparse_float_vector" => DataType::SparseFloatVector,
            "decimal" => self.decimal().ok_or_else(|| {
                self.expected("a precision and a scale, as in \"decimal(10, 2)\"")
            })?,
            "array" => DataType::array(
                self.argument('<', depth).and_then(|item| self.require('>').map(|()| item))?,
            ),
            "map" => {
                let map = DataType::map(self.argument('<', depth)?, self.argument(',', depth)?);
                self.require('>').map(|()| map)?
            }
            _ => return Err(fault!("unknown type `{word}`; the types are {NAMES}")),
        })
    }

    fn argument(&mut self, after: char, depth: usize) -> Result<DataType> {
        self.require(after)?;
        self.data_type(depth + 1)
    }

    fn decimal(&mut self) -> Option<DataType> {
        let mut number =
            |after: char| self.eat(after).then(|| self.until(&[',', ')']).parse().ok())?;
        let (precision, scale) = (number('(')?, number(',')?);
        self.eat(')').then_some(DataType::Decimal { precision, scale })
    }

    /// The members of a row, after its opening brace, in HOCON or JSON syntax.
    fn members(&mut self, depth: usize) -> Result<Vec<Field>> {
        let mut fields: Vec<Field> = Vec::new();
        while !self.eat('}') {
            let name = if self.eat('"') {
                let name = self.until(&['"']);
                self.require('"').map(|()| name)?
            } else {
                self.until(&['=', ':', '{', '}', ','])
            };
            if name.is_empty() || !(self.eat('=') || self.eat(':') || self.rest.starts_with('{')) {
                return Err(self.expected("`name = type` or `}`"));
            }
            if fields.iter().any(|field| field.name == name) {
                return Err(fault!("the type `{}` has two members named `{name}`", self.text));
            }
            fields.push(Field::new(name, self.data_type(depth + 1)?));
            self.eat(',');
        }
        Ok(fields)
    }
}
