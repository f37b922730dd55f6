"""slurmdbd and its MariaDB, on the test cluster's login node."""

from tests.services import program, wait_for

SETTINGS = {
    "AccountingStorageType": "accounting_storage/slurmdbd",
    "AccountingStorageHost": "login",
}

_CONFIG = """\
DbdHost=login
SlurmUser=root
PidFile=/run/slurmdbd.pid
LogFile={directory}/slurmdbd.log
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StorageUser=root
"""
# Its files are in the node's /tmp, and only the node itself can reach its port.
_DATABASE = """
mkdir /tmp/mariadb
server='mariadbd --no-defaults --user=root --datadir=/tmp/mariadb --innodb-log-file-size=8M'
{ printf '%s mysql;\\n' 'CREATE DATABASE' USE; cat /usr/share/mysql/mysql_system_tables.sql; } |
  $server --bootstrap
setsid -f $server --bind-address=127.0.0.1 --socket=/run/mariadb.socket --skip-grant-tables \\
  >/tmp/mariadb.log 2>&1
"""


def check_machine():
    program("slurmdbd", "slurmdbd")
    program("mariadbd", "mariadb-server-core")


def start(cluster, directory):
    """`directory` is the nodes' /etc/slurm."""
    (directory / "slurmdbd.conf").touch(0o600)
    (directory / "slurmdbd.conf").write_text(_CONFIG.format(directory=directory))
    cluster.admin(_DATABASE)

    def succeeds(command):
        return lambda: cluster.admin(command, check=False).returncode == 0

    wait_for(succeeds("test -S /run/mariadb.socket"), "MariaDB")
    cluster.admin("slurmdbd")
    wait_for(succeeds("sacctmgr -n show cluster"), "slurmdbd", pause=0.3)
