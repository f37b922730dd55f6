from django.urls import path

from portal.web import annotations, deletion, profile, projects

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
    path(f"{_EXPERIMENT}/notes/", annotations.experiment_notes, name="experiment-notes"),
    path(f"{_EXPERIMENT}/tags/", annotations.tags, name="experiment-tags"),
    *(
        path(f"{_EXPERIMENT}/{name}/", annotations.archive, {"archived": to}, f"experiment-{name}")
        for name, to in {"archive": True, "unarchive": False}.items()
    ),
    path(f"{_EXPERIMENT}/settings/", annotations.settings_page, name="experiment-settings"),
    path(f"{_EXPERIMENT}/rename/", annotations.rename, name="experiment-rename"),
    path(f"{_EXPERIMENT}/move/", annotations.move, name="experiment-move"),
    path(f"{_EXPERIMENT}/delete/", deletion.delete_page, name="experiment-delete"),
    path("runs/<int:pk>/notes/", annotations.run_notes, name="run-notes"),
]
