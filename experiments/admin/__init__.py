from importlib import import_module

from django.contrib import admin
from django.contrib.auth.models import User
from knox.models import AuthToken

from experiments.admin.jobs import JobAdmin
from experiments.admin.people import ProjectAdmin, TokenAdmin, UserAdmin
from experiments.models import Job, Project

import_module("knox.admin")  # it registers the page that is replaced here
admin.site.unregister([User, AuthToken])
admin.site.register(User, UserAdmin)
admin.site.register(AuthToken, TokenAdmin)
admin.site.register(Project, ProjectAdmin)
admin.site.register(Job, JobAdmin)
