from django.contrib import admin

from clusters.admin.account import AccountAdmin, UsageAdmin
from clusters.admin.site import ClusterAdmin, EnvironmentAdmin, QueueAdmin
from clusters.models import Account, Cluster, Environment, Queue, Usage

admin.site.register(Cluster, ClusterAdmin)
admin.site.register(Queue, QueueAdmin)
admin.site.register(Environment, EnvironmentAdmin)
admin.site.register(Account, AccountAdmin)
admin.site.register(Usage, UsageAdmin)
