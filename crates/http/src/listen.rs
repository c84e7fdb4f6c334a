//! Where does a server listen?

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};

use crate::Error;

/// Where to listen, and under which names.
pub struct Http {
    /// `HOST:PORT`, or a port alone for loopback.
    pub address: String,
    /// The names that it answers to, beside `localhost` and the address that it listens on.
    pub hosts: Vec<String>,
    /// It takes requests that carry one of these as their `Origin`.
    pub origins: Vec<String>,
}

impl Http {
    /// Opens the port, unless strangers could then use it.
    pub fn bind(&self, has_tokens: bool) -> Result<std::net::TcpListener, Error> {
        let refused = |reason: String| Error::Listen {
            address: self.address.clone(),
            reason,
        };
        let addresses: Vec<SocketAddr> = match self.address.trim_start_matches(':').parse::<u16>() {
            Ok(port) => vec![(Ipv4Addr::LOCALHOST, port).into()],
            Err(_) => {
                let resolved = self.address.to_socket_addrs();
                resolved
                    .map_err(|error| refused(format!("{error}; write HOST:PORT, as in 127.0.0.1:8080")))?
                    .collect()
            }
        };
        if !has_tokens
            && !addresses
                .iter()
                .all(|address| address.ip().to_canonical().is_loopback())
        {
            let reason = "other machines could reach it, so it needs bearer tokens; give --tokens FILE, or listen on 127.0.0.1";
            return Err(refused(reason.to_owned()));
        }
        std::net::TcpListener::bind(&addresses[..])
            .and_then(|listener| listener.set_nonblocking(true).map(|()| listener))
            .map_err(|error| refused(error.to_string()))
    }
}
