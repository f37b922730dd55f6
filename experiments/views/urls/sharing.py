from django.urls import path

from experiments.views.sharing import annotating, deleting, profile, projects

_EXPERIMENT, _PROJECT = "experiments/<int:pk>", "projects/<int:pk>"

urlpatterns = [
    path("profile/", profile.profile_page, name="profile"),
    path("projects/", projects.project_list, name="projects"),
    path(f"{_PROJECT}/", projects.project_page, name="project"),
    path(f"{_PROJECT}/change/", projects.change, name="project-change"),
    path(f"{_PROJECT}/delete/", projects.delete, name="project-delete"),
    path(f"{_PROJECT}/members/add/", projects.add_member, name="project-add-member"),
    path(f"{_PROJECT}/members/role/", projects.set_role, name="project-set-role"),
    path(f"{_PROJECT}/members/remove/", projects.remove_member, name="project-remove-member"),
    path(f"{_EXPERIMENT}/notes/", annotating.experiment_notes, name="experiment-notes"),
    path(f"{_EXPERIMENT}/tags/", annotating.tags, name="experiment-tags"),
    *(
        path(f"{_EXPERIMENT}/{name}/", annotating.archive, {"archived": to}, f"experiment-{name}")
        for name, to in {"archive": True, "unarchive": False}.items()
    ),
    path(f"{_EXPERIMENT}/settings/", annotating.settings_page, name="experiment-settings"),
    path(f"{_EXPERIMENT}/rename/", annotating.rename, name="experiment-rename"),
    path(f"{_EXPERIMENT}/move/", annotating.move, name="experiment-move"),
    path(f"{_EXPERIMENT}/delete/", deleting.delete_page, name="experiment-delete"),
    path("runs/<int:pk>/notes/", annotating.run_notes, name="run-notes"),
]
