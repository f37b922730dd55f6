"""PATCH and DELETE for the routes of experiments and runs."""

from typing import Any

from django.db import transaction
from drf_spectacular.utils import extend_schema
from rest_framework import exceptions, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.reverse import reverse

from experiments.models import Experiment, Run
from experiments.services import (
    annotations,
    deletion,
    grouping,
    moving,
    objective_changes,
    remote_deletion,
)
from experiments.spec.limits import MAX_NAME
from portal.api.base import BaseAPIView, BaseViewSet, StrictSerializer, validated


def _tags(help_text: str) -> serializers.ListField:
    return serializers.ListField(
        child=serializers.CharField(max_length=MAX_NAME),
        max_length=annotations.MAX_TAGS,
        required=False,
        help_text=help_text,
    )


class NotesSerializer(StrictSerializer):
    notes = serializers.CharField(
        max_length=annotations.MAX_NOTES, allow_blank=True, required=False
    )
    previous_notes = serializers.CharField(
        allow_blank=True,
        required=False,
        help_text="The notes that `notes` replace, if there are any. 409 if they have changed.",
    )


class ExperimentChangeSerializer(NotesSerializer):
    name = serializers.CharField(max_length=MAX_NAME, required=False)
    tags = _tags("Replaces all tags.")
    add_tags = _tags("Leaves the other tags as they are.")
    remove_tags = _tags("Leaves the other tags as they are.")
    objective = serializers.DictField(
        required=False,
        help_text="Keys of the file's `objective`. Runs are ranked again from their stored curves.",
    )
    group_over = serializers.ListField(
        child=serializers.CharField(max_length=MAX_NAME),
        required=False,
        help_text="The parameters, beside seeds, in which the runs of one group may differ.",
    )
    group_seeds = serializers.BooleanField(
        required=False, help_text="Whether runs that differ only in their seed are one group."
    )
    archived = serializers.BooleanField(required=False)
    project = serializers.CharField(
        required=False, help_text="A project's name. For the submitter and the project's owners."
    )


class DeletionQuerySerializer(serializers.Serializer[Any]):
    files = serializers.ChoiceField(
        ["keep", "delete"],
        default="keep",
        help_text="What happens to its directory on the cluster. `delete` is for the submitter.",
    )


class DeletionSerializer(serializers.Serializer[remote_deletion.DeletionStatus]):
    status = serializers.ChoiceField(["deleting", "failed", "deleted"], source="state")
    message = serializers.CharField(allow_blank=True)


class RunUpdateMixin(BaseViewSet[Run]):
    @extend_schema(request=NotesSerializer)
    def partial_update(self, request: Request, pk: str) -> Response:
        """Write the run's notes."""
        run, given = self.get_permitted_object("edit"), validated(NotesSerializer, request.data)
        if "notes" in given:
            annotations.write_notes(run, self.user, given["notes"], given.get("previous_notes", ""))
        return self.retrieve(request)


class ExperimentUpdateMixin(BaseViewSet[Experiment]):
    @extend_schema(request=ExperimentChangeSerializer)
    @transaction.atomic
    def partial_update(self, request: Request, pk: str) -> Response:
        """Rename, annotate, tag, rank, archive or move it. If one part is refused, none is done."""
        experiment, user = self.get_permitted_object("edit"), self.user
        given = validated(ExperimentChangeSerializer, request.data)
        if "name" in given:
            annotations.rename(experiment, user, given["name"])
        if "notes" in given:
            previous = given.get("previous_notes", "")
            annotations.write_notes(experiment, user, given["notes"], previous)
        if given.keys() & {"tags", "add_tags", "remove_tags"}:
            add, remove = given.get("add_tags", ()), given.get("remove_tags", ())
            annotations.retag(experiment, user, tags=given.get("tags"), add=add, remove=remove)
        if "objective" in given:
            objective_changes.change(experiment, user, given["objective"])
        if keys := {key: given[key] for key in grouping.KEYS if key in given}:
            grouping.change(experiment, user, keys)
        if "archived" in given:
            annotations.set_archived(experiment, user, given["archived"])
        changed = self.get_object()  # read it first: after a move the user may not see it
        if "project" in given:
            moving.move(experiment, user, given["project"])
            changed.project = experiment.project
        return Response(self.get_serializer(changed).data)

    @extend_schema(
        parameters=[DeletionQuerySerializer], responses={202: DeletionSerializer, 204: None}
    )
    def destroy(self, request: Request, pk: str) -> Response:
        """Delete a finished experiment. For the submitter and the project's owners.

        With `files=delete` a worker does it, and the address in `Location` tells how that went.
        """
        experiment = self.get_object()
        if validated(DeletionQuerySerializer, request.query_params)["files"] == "keep":
            deletion.delete(experiment, self.user)
            return Response(status=204)
        remote_deletion.start(experiment, self.user)
        location = reverse("api:experiment-deletion", [experiment.pk], request=request)
        shown = DeletionSerializer(remote_deletion.DeletionStatus("deleting")).data
        return Response(shown, 202, headers={"Location": location})


class DeletionView(BaseAPIView):
    @extend_schema(responses=DeletionSerializer)
    def get(self, request: Request, pk: str) -> Response:
        """How an experiment's deletion stands. Whoever deleted it can still ask afterwards."""
        status = remote_deletion.status(int(pk), self.user)
        if status is None:
            raise exceptions.NotFound("No deletion of such an experiment has been asked for.")
        return Response(DeletionSerializer(status).data)
