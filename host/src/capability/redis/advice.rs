//! What to change when a server has refused a command, whichever plugin passes its words on.

const REMEDIES: [(&str, &str); 4] = [
    ("permissions to run", "Allow that command with ACL SETUSER, or log in as another user."),
    ("permissions to access", "Allow those keys with ACL SETUSER, or log in as another user."),
    ("OOM command not allowed", "The server is full: raise its maxmemory, or make room."),
    (
        "ERR unknown command",
        "The server, or a proxy before it, must allow that command under its own name.",
    ),
];

/// A line to follow a message that quotes a server's error.
pub fn remedy(message: &str) -> Option<&'static str> {
    REMEDIES.iter().find(|(words, _)| message.contains(words)).map(|(_, remedy)| *remedy)
}
