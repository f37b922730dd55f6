"""The summary of a Horovod timeline, which a job wrote and so cannot be trusted."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from experiments.readers.collector import clean_name

MAX_SUMMARY_BYTES = 2**20

_Name = Annotated[str, AfterValidator(clean_name)]
_Seconds = Annotated[float, Field(ge=0, le=1e15)]
_Count = Annotated[int, Field(ge=0, le=2**53)]
_Times = Annotated[dict[_Name, _Seconds], Field(max_length=100)]
_Rank = Annotated[str, Field(pattern=r"^[0-9]{1,9}$")]


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)


class _Tensor(_Strict):
    name: _Name
    seconds: _Seconds
    negotiation: _Seconds
    count: _Count


class _Summary(_Strict):
    version: Literal[1]
    seconds: _Seconds
    events: _Count
    cycles: _Count
    negotiation: _Times
    operations: _Times
    activities: _Times
    tensors: Annotated[list[_Tensor], Field(max_length=20)]
    last_ranks: Annotated[dict[_Rank, _Count], Field(max_length=4096)]


def parse_summary(data: bytes) -> dict[str, Any] | None:
    """The summary, with only its known keys and fit to store; None if the data is not one."""
    if len(data) > MAX_SUMMARY_BYTES:
        return None
    try:
        return _Summary.model_validate_json(data).model_dump()
    except ValidationError:
        return None
