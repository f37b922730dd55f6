from django.urls import path

from experiments.views import submit

urlpatterns = [
    path("experiments/new/", submit.submit, name="submit"),
    path("experiments/new/preview/", submit.preview, name="submit-preview"),
    path("experiments/new/sift/", submit.sift, name="submit-sift"),
]
