"""The admin panel, for the models of all three apps."""

from django.apps import apps
from django.contrib import admin
from django.contrib.auth.models import Group, User

from clusters.models import Account, Cluster, Environment, Queue, Usage
from experiments.models import Job, Project, Template
from experiments.models.api import Token
from experiments.models.deletion import DeletedExperiment
from portal.admin.access_holds import AccessHoldAdmin
from portal.admin.accounts import AccountAdmin, UsageAdmin
from portal.admin.clusters import ClusterAdmin, EnvironmentAdmin, QueueAdmin
from portal.admin.identities import IdentityAdmin
from portal.admin.jobs import JobAdmin
from portal.admin.saved_templates import TemplateAdmin
from portal.admin.tokens import TokenAdmin
from portal.admin.users import DeletedExperimentAdmin, GroupAdmin, ProjectAdmin, UserAdmin
from portal.models import AccessHold, Identity

apps.get_app_config("axes").verbose_name = "Sign-in attempts"

admin.site.register(Cluster, ClusterAdmin)
admin.site.register(Queue, QueueAdmin)
admin.site.register(Environment, EnvironmentAdmin)
admin.site.register(Account, AccountAdmin)
admin.site.register(Usage, UsageAdmin)
admin.site.unregister([Group, User])
admin.site.register(Group, GroupAdmin)
admin.site.register(User, UserAdmin)
admin.site.register(Token, TokenAdmin)
admin.site.register(Project, ProjectAdmin)
admin.site.register(Job, JobAdmin)
admin.site.register(DeletedExperiment, DeletedExperimentAdmin)
admin.site.register(Template, TemplateAdmin)
admin.site.register(Identity, IdentityAdmin)
admin.site.register(AccessHold, AccessHoldAdmin)
