"""The hash of an upload's content. `remote/code.sh` gives the same for the unpacked files."""

import hashlib
import tarfile
from typing import IO


def content_hash(archive: IO[bytes]) -> str:
    """Of the names, bytes and links in a tar that `bundle` wrote. Dates and modes do not count."""
    lines = []
    with tarfile.open(fileobj=archive, mode="r|gz", encoding="utf-8") as tar:
        for info in tar:
            if info.name.partition("/")[0] == ".qboard":
                continue
            if info.issym():
                lines.append(f"link  ./{info.name}\t{info.linkname}".encode())
            elif file := tar.extractfile(info):
                digest = hashlib.sha256()
                while data := file.read(2**20):
                    digest.update(data)
                name = info.name.replace("\\", "\\\\")  # sha256sum marks a name that it escapes
                mark = "\\" * (name != info.name)
                lines.append(f"{mark}{digest.hexdigest()}  ./{name}".encode())
    return hashlib.sha256(b"".join(line + b"\n" for line in sorted(lines))).hexdigest()
