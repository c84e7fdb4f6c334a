//! A bare client and server on loopback, which add almost nothing to what is measured.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

pub(crate) struct Connection(BufReader<TcpStream>);

/// A request or a reply.
pub(crate) struct Message {
    head: String,
    pub(crate) body: Vec<u8>,
}

impl Message {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.head.lines().filter_map(|line| line.split_once(": "));
        headers
            .find(|(own, _)| own.eq_ignore_ascii_case(name))
            .map(|(_, value)| value)
    }
}

impl Connection {
    fn new(stream: TcpStream) -> Self {
        stream.set_nodelay(true).unwrap();
        Self(BufReader::new(stream))
    }

    pub(crate) fn open(address: &str) -> Self {
        Self::new(TcpStream::connect(address).unwrap())
    }

    /// `step` goes in the header `x-step`, so that the server need not parse the body.
    pub(crate) fn post(&mut self, path: &str, step: &str, body: &[u8]) -> Vec<u8> {
        let length = body.len();
        self.write(format!(
            "POST {path} HTTP/1.1\r\nhost: localhost\r\nx-step: {step}\r\ncontent-length: {length}\r\n\r\n"
        ));
        self.write(body);
        let reply = self.read().expect("a reply");
        assert!(
            reply.head.starts_with("HTTP/1.1 200"),
            "{}",
            String::from_utf8_lossy(&reply.body)
        );
        reply.body
    }

    pub(crate) fn write(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.get_mut().write_all(bytes.as_ref()).unwrap();
    }

    pub(crate) fn write_chunk(&mut self, text: &str) {
        self.write(format!("{:x}\r\n{text}\r\n", text.len()));
    }

    fn read(&mut self) -> Option<Message> {
        let (mut head, body) = (String::new(), Vec::new());
        while !head.ends_with("\r\n\r\n") {
            self.0.read_line(&mut head).ok().filter(|&length| length > 0)?;
        }
        let mut message = Message { head, body };
        if let Some(length) = message.header("content-length") {
            message.body = vec![0; length.parse().ok()?];
            return self.0.read_exact(&mut message.body).ok().map(|()| message);
        }
        loop {
            let mut line = String::new();
            self.0.read_line(&mut line).ok()?;
            let length = usize::from_str_radix(line.trim(), 16).ok()?;
            let mut chunk = vec![0; length + "\r\n".len()];
            self.0.read_exact(&mut chunk).ok()?;
            message.body.extend(&chunk[..length]);
            if length == 0 {
                return Some(message);
            }
        }
    }
}

/// Serves for as long as the process lives, and gives its address.
pub(crate) fn serve(answer: impl Fn(&Message, &mut Connection) + Send + Sync + 'static) -> String {
    let (listener, answer) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(answer));
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let (mut connection, answer) = (Connection::new(stream.unwrap()), Arc::clone(&answer));
            std::thread::spawn(move || {
                while let Some(request) = connection.read() {
                    answer(&request, &mut connection);
                }
            });
        }
    });
    address
}
