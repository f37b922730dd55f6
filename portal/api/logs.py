"""A run's logs, by offset."""

import codecs
from typing import Any

from django.db.models import QuerySet
from django.http import QueryDict
from django.shortcuts import get_object_or_404
from rest_framework import serializers

from experiments.files import filestore
from experiments.files.logs import of_run
from experiments.files.segments import Gap
from experiments.models import Run, Stream
from portal.api.base import validated
from portal.api.filters import MAX_INTEGER

MAX_BYTES = 8 * 2**20
_MAX_CHARACTER_BYTES = 4  # so that every read returns at least one character


class ByteRangeQuerySerializer(serializers.Serializer[Any]):
    offset = serializers.IntegerField(min_value=0, max_value=MAX_INTEGER, default=0)
    limit = serializers.IntegerField(
        min_value=_MAX_CHARACTER_BYTES, max_value=MAX_BYTES, default=2**20, help_text="In bytes."
    )


class LogListQuerySerializer(serializers.Serializer[Any]):
    kind = serializers.ChoiceField([str(it) for it in Stream.LOGS], required=False)
    rank = serializers.IntegerField(min_value=0, max_value=MAX_INTEGER, required=False)
    attempt = serializers.IntegerField(
        source="attempt__number", min_value=1, max_value=MAX_INTEGER, required=False
    )


class LogSerializer(serializers.ModelSerializer[Stream]):
    attempt = serializers.IntegerField(source="attempt.number", allow_null=True)
    size = serializers.IntegerField(source="stored")
    finished = serializers.BooleanField(source="is_done")

    class Meta:
        model = Stream
        fields = ["id", "kind", "job", "attempt", "rank", "host", "size", "finished"]


class TextSerializer(serializers.Serializer[Any]):
    text = serializers.CharField()
    next_offset = serializers.IntegerField()
    size = serializers.IntegerField()
    finished = serializers.BooleanField(help_text="No more will follow `next_offset`.")
    gap = serializers.IntegerField(
        help_text="The bytes before `next_offset` that are not kept. `text` then only says so."
    )
    tail = serializers.CharField(help_text="The end of a log that passed the cap of version 0.1.")


def filtered(run: Run, query: QueryDict) -> QuerySet[Stream]:
    return of_run(run).filter(**validated(LogListQuerySerializer, query))


def read(run: Run, pk: int, offset: int, limit: int) -> dict[str, Any]:
    stream = get_object_or_404(of_run(run), pk=pk)
    data = filestore.read(stream, offset, limit)
    end, gap = offset + len(data), 0
    if offset < stream.stored and not data:
        end = filestore.gap_at(stream, offset).end
        gap = end - offset
    at_end = end >= stream.stored
    finished = at_end and (stream.is_done or run.finished)
    if gap:
        text, used = filestore.gap_note(stream, Gap(offset, end)), gap
    else:  # a character that is cut in two is left for the next read, unless a gap follows
        is_before_gap = not at_end and len(data) < limit
        text, used = codecs.utf_8_decode(data, "replace", finished or is_before_gap)
    return {
        "text": text,
        "next_offset": offset + used,
        "gap": gap,
        "size": stream.stored,
        "finished": finished,
        "tail": bytes(stream.tail).decode(errors="replace") if at_end else "",
    }
