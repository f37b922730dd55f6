"""The Django project, and all that speaks HTTP."""

import os
import pkgutil

# Python prefers this package to a user's folder of the same name that has no __init__.py.
# Search such folders first, so that installing qboard does not hide the user's modules.
__path__[:0] = [
    folder
    for folder in pkgutil.extend_path(list[str](), __name__)
    if not os.path.exists(os.path.join(folder, "__init__.py"))
]
