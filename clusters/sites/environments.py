"""The environments that an account can use, and each one as bash."""

import shlex

from django.db import transaction

from clusters.models import Account, BaseEnvironment, PersonalEnvironment
from clusters.shell import path

# `conda activate` needs conda's shell function, which a job's shell does not have.
_WITH_CONDA = """\
conda_hook=$("${{CONDA_EXE:-conda}}" shell.bash hook)
eval "$conda_hook"
conda activate {name} || exit"""

# A prefix needs no conda, which one made by micromamba or unpacked from an archive may not have.
_WITHOUT_CONDA = """\
test -d {name}/bin
export CONDA_PREFIX={name}
export PATH=$CONDA_PREFIX/bin:$PATH
for conda_hook in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do
  [[ ! -e $conda_hook ]] || source "$conda_hook" || :
done"""


def available(account: Account) -> list[BaseEnvironment]:
    """The user's own come first, so their default wins. Each hides the cluster's of its name."""
    own = list(account.environments.all())
    names = {it.name for it in own}
    return [*own, *(it for it in account.cluster.environments.all() if it.name not in names)]


@transaction.atomic
def save_personal(environment: PersonalEnvironment) -> None:
    """Raises `ValidationError`. A new default replaces the user's earlier one."""
    environment.full_clean()
    if environment.is_default:
        environment.account.environments.update(is_default=False)
    environment.save()


def activation(environment: BaseEnvironment) -> str:
    """The commands that activate it, which run after its modules are loaded."""
    steps = []
    if environment.conda:
        steps.append(_conda(environment.conda))
    if environment.venv:
        steps.append(f"source {path(environment.venv.rstrip('/') + '/bin/activate')}")
    if environment.setup.strip():
        steps.append(environment.setup.replace("\r\n", "\n").strip())
    if environment.container and "://" not in environment.container:
        steps.append(f"test -e {path(environment.container)}")
    return "\n".join(steps)


def _conda(name: str) -> str:
    usual, bare = (text.format(name=path(name)) for text in (_WITH_CONDA, _WITHOUT_CONDA))
    if "/" not in name:
        return usual
    return f'if command -v "${{CONDA_EXE:-conda}}" >/dev/null; then\n{usual}\nelse\n{bare}\nfi'


def launcher_args(environment: BaseEnvironment, launcher: str) -> list[str]:
    return shlex.split(environment.launcher_args.get(launcher, ""))
