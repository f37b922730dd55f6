from importlib import import_module

from django.contrib import admin
from django.contrib.auth.models import Group, User

from experiments.admin.jobs import JobAdmin
from experiments.admin.people import DeletedExperimentAdmin, GroupAdmin, ProjectAdmin, UserAdmin
from experiments.admin.tokens import TokenAdmin
from experiments.models import Job, Project
from experiments.models.api import Token
from experiments.models.deletion import DeletedExperiment

import_module("experiments.admin.templates")  # it registers itself
admin.site.unregister([Group, User])
admin.site.register(Group, GroupAdmin)
admin.site.register(User, UserAdmin)
admin.site.register(Token, TokenAdmin)
admin.site.register(Project, ProjectAdmin)
admin.site.register(Job, JobAdmin)
admin.site.register(DeletedExperiment, DeletedExperimentAdmin)
