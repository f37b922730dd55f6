"""Readers of growing files: bytes in, points out.

Each is `read(data, state, *, now, final) -> Reading`. `data` starts at the first unconsumed byte
and may end anywhere; the points are the same wherever that is. `state` is `{}` at first, then the
last reading's. `now` is the time of points that carry none. `final` says that the file ends here.
`priority` says which tags are kept beyond the cap on a file's curves.
"""
