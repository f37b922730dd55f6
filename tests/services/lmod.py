"""Lmod on the test cluster. Debian's package conflicts with Environment Modules, so it is only
unpacked, and laid over the nodes' own files."""

import os
import shutil
from pathlib import Path

from tests.services import missing, program

UNPACKED = Path(os.environ.get("QBOARD_TEST_LMOD", "/opt/qboard-test/lmod"))


def use_lmod(cluster):
    """Give login shells Lmod in place of Environment Modules. Returns the nodes' /etc/profile.d."""
    program("lua5.3", "lua5.3")
    if not UNPACKED.is_dir():
        missing(f"the Debian package lmod, unpacked in {UNPACKED}")
    for machine in cluster.machines.values():
        machine.admin(f"mount -t overlay -o lowerdir={UNPACKED}/usr:/usr overlay /usr")
    profiles = cluster.cover("/etc/profile.d", "profile.d")
    (profiles / "00-path.sh").write_text(f"export LMOD_SITE_MODULEPATH={cluster.modulefiles}\n")
    shutil.copy(UNPACKED / "etc/profile.d/lmod.sh", profiles)
    return profiles
