from django.urls import path

from portal.web import saved_templates, submit

urlpatterns = [
    path("experiments/new/", submit.submit, name="submit"),
    path("experiments/new/preview/", submit.preview, name="submit-preview"),
    path("experiments/new/table/", submit.table, name="submit-table"),
    path("experiments/new/sift/", submit.select_files, name="submit-sift"),
    path("templates/", saved_templates.listing, name="templates"),
    path("templates/<int:pk>/rename/", saved_templates.rename, name="template-rename"),
    path("templates/<int:pk>/delete/", saved_templates.delete, name="template-delete"),
]
