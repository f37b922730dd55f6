"""Show the services' errors as form errors or as Django messages."""

from collections.abc import Iterator
from contextlib import contextmanager

from django import forms
from django.contrib import messages
from django.http import HttpRequest

from experiments.errors import ActionError
from experiments.spec import SpecError


@contextmanager
def as_form_errors(form: forms.Form) -> Iterator[None]:
    try:
        yield
    except SpecError as error:
        for problem in error.problems:
            form.add_error(problem.field if problem.field in form.fields else None, problem.message)
    except ActionError as error:
        form.add_error(None, str(error))


@contextmanager
def as_messages(request: HttpRequest) -> Iterator[None]:
    try:
        yield
    except SpecError as error:
        messages.error(request, " ".join(problem.message for problem in error.problems))
    except ActionError as error:
        messages.error(request, str(error))
