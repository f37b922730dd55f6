"""What a worker remembers of an account from one cycle to the next.

All of it can be read from the database again. It holds only for the very next epoch of the lease,
so it is dropped if another worker has had the account, or if a cycle did not end properly.
"""

from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any

from clusters.models import Account, Lease
from experiments.engine import lease_row

if TYPE_CHECKING:
    from experiments.engine.ingest.watchlist import Watchlist


@dataclass
class Memory:
    account: Account
    epoch: int = 0
    setup: list[Any] = field(default_factory=list)  # see `lease_row`
    control_at: datetime | None = None  # of the next control pass; None is the next cycle
    has_jobs: bool = False
    is_failing: bool = False
    slot_holders: set[int] | None = None  # its jobs, as other accounts were last woken for them
    watchlist: "Watchlist | None" = None
    unread: set[int] = field(default_factory=set)  # streams that were seen to have more


_kept: dict[int, Memory] = {}  # by account


def peek(account_id: int) -> Memory | None:
    return _kept.get(account_id)


def take(row: Lease, now: datetime) -> Memory:
    """For the cycle that follows `row`. Its `control_at` is None if that is a control pass."""
    memory, setup = _kept.pop(row.pk, None), lease_row.setup(row)
    if memory and memory.epoch != row.epoch:
        memory = None
    is_at_rest = memory and memory.control_at and memory.control_at > now and memory.setup == setup
    if not (memory and is_at_rest and not row.needs_control):
        account = Account.with_uploads.select_related("cluster", "user").get(pk=row.pk)
        memory = memory or Memory(account)
        memory.account, memory.setup, memory.control_at = account, setup, None
    memory.epoch = row.epoch + 1
    return memory


def keep(account_id: int, memory: Memory) -> None:
    _kept[account_id] = memory


def forget_all_but(account_ids: set[int]) -> None:
    for pk in set(_kept) - account_ids:
        _kept.pop(pk, None)
