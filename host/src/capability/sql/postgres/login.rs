//! From a TCP connection to a session: TLS, the start-up message and the password.

use bytes::BytesMut;
use fallible_iterator::FallibleIterator;
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{
    self, SCRAM_SHA_256, SCRAM_SHA_256_PLUS, ScramSha256,
};
use postgres_protocol::message::backend::{AuthenticationSaslBody, Message};
use postgres_protocol::message::frontend;
use sha2::{Digest, Sha256, Sha384, Sha512};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use x509_cert::der::Decode;
use x509_cert::der::oid::db::rfc5912 as oid;

use super::wire::{Wire, malformed, not_postgres, refusal, unsendable};
use crate::capability::sql::{ChannelBinding, Encryption, Endpoint, Refusal, Trouble};

pub struct Session {
    pub wire: Wire,
    pub version: String,
    /// A pooler makes one up.
    pub process_id: i32,
}

pub async fn connect(
    endpoint: &Endpoint,
    options: &str,
    replicates: bool,
) -> Result<Session, Trouble> {
    let (mut wire, certificate_hash) = open(endpoint).await?;
    let parameters = [
        ("client_encoding", "UTF8"),
        ("user", endpoint.login.user.as_deref().unwrap_or_default()),
        ("database", &endpoint.database),
        ("application_name", &endpoint.application_name),
        ("options", options),
        ("replication", if replicates { "database" } else { "" }),
    ];
    let given = parameters.into_iter().filter(|(_, value)| !value.is_empty());
    frontend::startup_message(given, &mut wire.output).map_err(unsendable)?;
    authenticate(&mut wire, endpoint, certificate_hash).await?;
    let mut session = Session { wire, version: String::new(), process_id: 0 };
    loop {
        match receive(&mut session.wire).await? {
            Message::ReadyForQuery(_) => return Ok(session),
            Message::BackendKeyData(key) => session.process_id = key.process_id(),
            Message::ParameterStatus(status) if matches!(status.name(), Ok("server_version")) => {
                session.version = status.value().map_err(malformed)?.into();
            }
            _ => {}
        }
    }
}

/// With TLS, gives the hash of the server's certificate too, if it has one to bind a login to.
async fn open(endpoint: &Endpoint) -> Result<(Wire, Option<Vec<u8>>), Trouble> {
    let mut stream = endpoint.address.dial().await?;
    if endpoint.encryption != Encryption::Off {
        let mut request = BytesMut::new();
        frontend::ssl_request(&mut request);
        stream.write_all(&request).await?;
        let is_offered = match stream.read_u8().await? {
            b'S' => true,
            b'N' => false,
            // Its text could come from anyone, so it is not shown.
            b'E' => return Err(Trouble::Lost("the server cannot take a connection now".into())),
            _ => return Err(not_postgres()),
        };
        if endpoint.uses_tls(is_offered)? {
            let stream = endpoint.start_tls(stream).await?;
            let chain = stream.get_ref().1.peer_certificates().unwrap_or_default();
            let hash = chain.first().and_then(|certificate| end_point_hash(certificate));
            return Ok((Wire::new(Box::new(stream)), hash));
        }
    }
    Ok((Wire::new(Box::new(stream)), None))
}

/// RFC 5929's `tls-server-end-point`: by the hash of the certificate's signature, or a better one.
fn end_point_hash(certificate: &[u8]) -> Option<Vec<u8>> {
    match x509_cert::Certificate::from_der(certificate).ok()?.signature_algorithm.oid {
        oid::SHA_1_WITH_RSA_ENCRYPTION
        | oid::SHA_256_WITH_RSA_ENCRYPTION
        | oid::ECDSA_WITH_SHA_256 => Some(Sha256::digest(certificate).to_vec()),
        oid::SHA_384_WITH_RSA_ENCRYPTION | oid::ECDSA_WITH_SHA_384 => {
            Some(Sha384::digest(certificate).to_vec())
        }
        oid::SHA_512_WITH_RSA_ENCRYPTION | oid::ECDSA_WITH_SHA_512 => {
            Some(Sha512::digest(certificate).to_vec())
        }
        _ => None,
    }
}

async fn authenticate(
    wire: &mut Wire,
    endpoint: &Endpoint,
    certificate_hash: Option<Vec<u8>>,
) -> Result<(), Trouble> {
    let user = endpoint.login.user.as_deref().unwrap_or_default().as_bytes();
    let password = || {
        let missing = || Trouble::Unusable("the server wants a password; give `password`".into());
        endpoint.login.password.as_deref().map(str::as_bytes).ok_or_else(missing)
    };
    match receive(wire).await? {
        Message::AuthenticationSasl(offer) => {
            let (mechanism, binding) = choose(&offer, endpoint.channel_binding, certificate_hash)?;
            scram(wire, mechanism, ScramSha256::new(password()?, binding)).await?;
        }
        _ if endpoint.channel_binding == ChannelBinding::Required => return Err(unbound()),
        Message::AuthenticationOk => return Ok(()),
        Message::AuthenticationCleartextPassword => {
            frontend::password_message(password()?, &mut wire.output).map_err(unsendable)?;
        }
        Message::AuthenticationMd5Password(challenge) => {
            let hash = md5_hash(user, password()?, challenge.salt());
            frontend::password_message(hash.as_bytes(), &mut wire.output).map_err(unsendable)?;
        }
        _ => return Err(unsupported_login()),
    }
    match receive(wire).await? {
        Message::AuthenticationOk => Ok(()),
        _ => Err(not_postgres()),
    }
}

fn choose(
    offer: &AuthenticationSaslBody,
    wanted: ChannelBinding,
    certificate_hash: Option<Vec<u8>>,
) -> Result<(&'static str, sasl::ChannelBinding), Trouble> {
    let offered: Vec<&str> = offer.mechanisms().collect().map_err(malformed)?;
    match certificate_hash.filter(|_| wanted != ChannelBinding::Off) {
        Some(hash) if offered.contains(&SCRAM_SHA_256_PLUS) => {
            Ok((SCRAM_SHA_256_PLUS, sasl::ChannelBinding::tls_server_end_point(hash)))
        }
        _ if wanted == ChannelBinding::Required => Err(unbound()),
        _ if !offered.contains(&SCRAM_SHA_256) => Err(unsupported_login()),
        // By this a server that did offer binding learns that its offer was removed on the way.
        Some(_) => Ok((SCRAM_SHA_256, sasl::ChannelBinding::unrequested())),
        None => Ok((SCRAM_SHA_256, sasl::ChannelBinding::unsupported())),
    }
}

async fn scram(wire: &mut Wire, mechanism: &str, mut scram: ScramSha256) -> Result<(), Trouble> {
    let failed =
        |error| Trouble::Unusable(format!("the server's part of the login is wrong: {error}"));
    frontend::sasl_initial_response(mechanism, scram.message(), &mut wire.output)
        .map_err(unsendable)?;
    let Message::AuthenticationSaslContinue(challenge) = receive(wire).await? else {
        return Err(not_postgres());
    };
    scram.update(challenge.data()).map_err(failed)?;
    frontend::sasl_response(scram.message(), &mut wire.output).map_err(unsendable)?;
    let Message::AuthenticationSaslFinal(proof) = receive(wire).await? else {
        return Err(not_postgres());
    };
    scram.finish(proof.data()).map_err(failed)
}

fn unbound() -> Trouble {
    Trouble::Unusable(
        "the server offers no login with channel binding, which `channelBinding=require` asks for; \
         it takes TLS and scram-sha-256"
            .into(),
    )
}

fn unsupported_login() -> Trouble {
    Trouble::Unusable(
        "the server wants a kind of login that is not supported, such as Kerberos; let this user \
         log in by password or certificate"
            .into(),
    )
}

async fn receive(wire: &mut Wire) -> Result<Message, Trouble> {
    loop {
        match wire.receive().await? {
            Message::NoticeResponse(_) => {}
            Message::ErrorResponse(error) => return Err(turned_away(refusal(&error))),
            other => return Ok(other),
        }
    }
}

/// A server that is full or starting may recover, but a wrong password or database will stay so.
/// PgBouncer gives one state, a protocol violation, for all of those.
fn turned_away(refusal: Refusal) -> Trouble {
    let says = |words: &[&str]| words.iter().any(|word| refusal.message.contains(word));
    match refusal.state.as_str() {
        "08P01" if says(&["authentication failed", "no such user"]) => {
            Trouble::Refused(Refusal { state: "28P01".into(), ..refusal })
        }
        "08P01" if says(&["no such database", "startup parameter", "SSL required"]) => {
            Trouble::Refused(refusal)
        }
        state if matches!(state.get(..2), Some("08" | "53" | "57")) => {
            Trouble::Lost(refusal.message)
        }
        _ => Trouble::Refused(refusal),
    }
}
