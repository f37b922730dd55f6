from django.urls import path

from experiments.views import submit, templates

urlpatterns = [
    path("experiments/new/", submit.submit, name="submit"),
    path("experiments/new/preview/", submit.preview, name="submit-preview"),
    path("experiments/new/table/", submit.table, name="submit-table"),
    path("experiments/new/sift/", submit.sift, name="submit-sift"),
    path("templates/", templates.listing, name="templates"),
    path("templates/<int:pk>/rename/", templates.rename, name="template-rename"),
    path("templates/<int:pk>/delete/", templates.delete, name="template-delete"),
]
