"""The `code` section of an experiment file."""

import re
from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from clusters.text import shown
from experiments.spec.fields import NUMBER, Line, Section

_GIT_SCHEMES = ("https", "http", "ssh", "git", "file")


class Code(Section):
    upload: Line | None = None
    git: Line | None = None
    ref: Line | None = None
    path: Line | None = None
    # The experiment whose copy of `path` is wanted
    frozen_by: Annotated[int, Field(ge=1, le=10**18), NUMBER] | None = None

    @field_validator("git")
    @classmethod
    def _safe_url(cls, url: str) -> str:
        # No message repeats the URL, which may hold a secret.
        if re.match(r"(\w+://)?([^/@]*@)?-", url):
            raise ValueError("a repository or its host cannot start with a dash")
        scheme = re.match(r"([\w+.-]+)(::|://)", url)
        if scheme and (scheme[2] == "::" or scheme[1].lower() not in _GIT_SCHEMES):
            raise ValueError(f"use a URL of {', '.join(_GIT_SCHEMES)}, or user@host:path")
        token = r"https?://(gh[pousr]_|github_pat_|glpat-|\w{32})[^/]*@"
        if re.match(rf"(\w+://)?[^/@:]*:[^/]*@|{token}", url, re.IGNORECASE):
            raise ValueError(
                "the URL holds a password or token, which everyone in the project would see. "
                "Use an SSH key or a credential helper on the cluster"
            )
        return url

    @field_validator("ref")
    @classmethod
    def _git_ref(cls, ref: str) -> str:
        if re.search(r"^[-+]|[\s:?*\[\\]|\.\.", ref):
            raise ValueError(f"{shown(ref)} is not the name of a branch, tag or commit")
        return ref

    @field_validator("path")
    @classmethod
    def _on_the_cluster(cls, path: str) -> str:
        if not path.startswith(("/", "~/")):
            raise ValueError(
                f"{shown(path)} must start with / or ~/, as it is on the cluster. "
                "For a folder on this machine, use `upload`"
            )
        return path

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(source is not None for source in (self.upload, self.git, self.path)) != 1:
            raise ValueError("give exactly one of upload, git and path")
        if self.ref and not self.git:
            raise ValueError("ref goes with git only")
        if self.frozen_by and not self.path:
            raise ValueError("frozen_by goes with path only")
        return self
