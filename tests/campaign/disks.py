"""Small disks in memory, which can be filled. Only the campaign's mount namespace has them."""

import errno
import os
import subprocess
from contextlib import contextmanager
from itertools import count

_NORMAL_LIMITS = "size=2g,nr_inodes=1m"


class Disk:
    def __init__(self, path):
        self.path = path
        path.mkdir(exist_ok=True)
        subprocess.run(["mount", "-t", "tmpfs", "-o", _NORMAL_LIMITS, "campaign", path], check=True)

    @contextmanager
    def full(self, *, of_files=False):
        """No room for another block, or else for another file, as under a quota of either kind."""
        fillers, use = [], os.statvfs(self.path)
        size, files = (use.f_blocks - use.f_bfree) * use.f_frsize, use.f_files - use.f_ffree
        self._resize(f"nr_inodes={files + 500}" if of_files else f"size={size + 40 * 2**20}")
        try:
            for number in count():
                fillers.append(self.path / f"filler-{number}")
                fillers[-1].write_bytes(b"" if of_files else bytes(2**20))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
        try:
            yield
        finally:
            self._resize(_NORMAL_LIMITS)
            for filler in fillers:
                filler.unlink(missing_ok=True)

    def _resize(self, limits):
        subprocess.run(["mount", "-o", f"remount,{limits}", self.path], check=True)
