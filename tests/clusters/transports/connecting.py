"""Reaching a test server through either SSH transport."""

from clusters.transports.keys import generate_key
from clusters.transports.openssh import OpenSshTransport
from clusters.transports.ssh import Credentials, Hop, SshTransport

PRIVATE, PUBLIC = generate_key()
CREDENTIALS = Credentials(PRIVATE)


def hop(server):
    return Hop("127.0.0.1", server.port, server.user, tuple(server.host_keys))


def over_ssh(server, credentials=CREDENTIALS, **options):
    return SshTransport.connect(hop(server), credentials, **options)


def ssh_config(server, *lines):
    key, known, config = (server.directory / name for name in ("id", "known_hosts", "config"))
    key.touch(0o600)
    key.write_text(PRIVATE)
    known.write_text(f"[127.0.0.1]:{server.port} {server.host_keys[0]}\n")
    files = [f"IdentityFile {key}", f"UserKnownHostsFile {known}", "GlobalKnownHostsFile none"]
    config.write_text("\n".join([*lines, *files, "IdentityAgent none"]) + "\n")
    return config


def over_openssh(server, config=None):
    config = config or ssh_config(server)
    return OpenSshTransport("127.0.0.1", server.port, server.user, config=config)
